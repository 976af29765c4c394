"""The cost model of the optimizer. docs/optimization.md explains it."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from netrans.acu.kinds import lookup
from netrans.ir.graph import Node, Tensor, TensorType

REARRANGING = frozenset({"reshape", "permute"})
_PIECEWISE = ("concat", "split", "stack", "unstack")


class Cost(NamedTuple):
    """Compared item by item, so nothing later makes up for something earlier."""

    macs: int
    products: int
    """The layers that do those multiply-accumulates."""
    layers: int
    """One that joins or cuts counts once for each piece."""
    permutes: int
    """A permute moves every element, where a reshape moves none."""
    weight_bytes: int


def cost(layers: Iterable[Node], type_of: Callable[[Tensor], TensorType | None]) -> Cost:
    macs = products = count = permutes = weight_bytes = 0
    for layer in layers:
        if (kind := lookup(layer.op)) and kind.cost:
            macs += kind.macs(layer, [found for found in map(type_of, layer.inputs) if found])
            products += 1
        if layer.inputs:
            count += max(len(layer.inputs), len(layer.types)) if layer.op in _PIECEWISE else 1
        permutes += layer.op == "permute"
        for blob in layer.blobs.values():
            weight_bytes += blob.nbytes
    return Cost(macs, products, count, permutes, weight_bytes)
