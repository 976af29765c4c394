"""Random operands and attributes for every op of the op table."""

from scripts.fuzzing.draws import elementwise, image, index, network, reduce, shape  # noqa: F401
from scripts.fuzzing.draws.table import DRAWS

__all__ = ["DRAWS"]
