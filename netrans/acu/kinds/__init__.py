"""The one table of ACU layer kinds: parameters, blobs, shape functions and meanings."""

from netrans.acu.kinds.build import make_layer, read_layer
from netrans.acu.kinds.kind import Kind, LayerError
from netrans.acu.kinds.table import kind_names, lookup, signature

__all__ = ["Kind", "LayerError", "kind_names", "lookup", "make_layer", "read_layer", "signature"]
