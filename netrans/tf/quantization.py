"""The grids that TensorFlow's FakeQuant ops round to."""

from collections.abc import Sequence

import numpy as np

from netrans.graph.model import Array, Node, Quantization

FAKE_QUANT_OPS = (
    "FakeQuantWithMinMaxArgs",
    "FakeQuantWithMinMaxVars",
    "FakeQuantWithMinMaxVarsPerChannel",
)
_MIDDLE_CODE = 128


def grid_of(node: Node, operands: Sequence[Array | None]) -> Quantization | None:
    """An 8-bit grid that holds every result of a FakeQuant node, if there is one.

    `operands` has the value of each of the node's inputs that is constant, and None for the others.
    """
    if node.op not in FAKE_QUANT_OPS or not 2 <= node.attrs["num_bits"] <= 8:
        return None
    low, high = operands[1:] or (node.attrs["min"], node.attrs["max"])
    if low is None or high is None:
        return None
    low, high = np.asarray(low, np.float32).ravel(), np.asarray(high, np.float32).ravel()
    narrow, bits = node.attrs["narrow_range"], node.attrs["num_bits"]
    lowest, highest = np.float32(narrow), np.float32(2**bits - 1)
    with np.errstate(all="ignore"):
        scale = (high - low) / (highest - lowest)
        zero_point = np.clip(np.floor(lowest - low / scale + np.float32(0.5)), lowest, highest)
    if not (scale.size and np.all(np.isfinite(scale) & (scale > 0))):
        return None
    if scale.size == 1:
        return Quantization("u8", tuple(scale.tolist()), int(zero_point[0]), narrow)
    if bits < 8 or np.all(zero_point == _MIDDLE_CODE):
        return Quantization("i8", tuple(scale.tolist()), 0, narrow, channel_dim=-1)
    return None
