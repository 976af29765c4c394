"""The tensor of the source graph that a layer's result equals, perhaps in another layout."""

from typing import NamedTuple

from netrans.ir.graph import Array, Node, Shape, Tensor

_PERMUTED = " permuted by "


class Counterpart(NamedTuple):
    tensor: Tensor
    perm: Shape = ()
    """Empty for the tensor as it is."""

    @classmethod
    def of(cls, text: str) -> "Counterpart":
        """From an item of `Node.computes`."""
        tensor, _, axes = text.rpartition(_PERMUTED)
        if tensor and all(axis.isdecimal() and len(axis) < 3 for axis in axes.split(",")):
            return cls(tensor, tuple(map(int, axes.split(","))))
        return cls(text)

    def __str__(self) -> str:
        return self.tensor + (_PERMUTED + ",".join(map(str, self.perm))) * bool(self.perm)

    def before(self, perm: Shape) -> "Counterpart":
        """That of what a permute reads, if this is that of its result."""
        axes = self.perm or range(len(perm))
        moved = tuple(axis for _, axis in sorted(zip(perm, axes, strict=False)))
        return Counterpart(self.tensor, () if list(moved) == sorted(moved) else moved)

    def arranged(self, value: Array) -> Array:
        """The tensor's value in the layer's layout."""
        return value.transpose(self.perm) if sorted(self.perm) == [*range(value.ndim)] else value


def source_tensors(layer: Node) -> set[Tensor]:
    """Those that the layer's results equal, in any layout."""
    return {Counterpart.of(text).tensor for text in layer.computes if text}
