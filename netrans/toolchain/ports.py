"""The inputs and outputs of an export, as an application sees them."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from netrans.ir.graph import Array, Shape

# OpenVX's numbers for dtypes. A bool takes one byte.
_VX_TYPES = {"int8": 2, "uint8": 3, "int16": 4, "uint16": 5, "int32": 6, "uint32": 7, "int64": 8}
_VX_TYPES |= {"float32": 10, "float64": 11, "float16": 15, "bool": 17}
_VX_FIXED_POINT, _VX_AFFINE = 1, 2
_DECLARATION = re.compile(
    r"/\* @(\S+):out\d+ \*/([^@]*?)"
    r"NEW_NORM_TENSOR\w*\(norm_tensor\[(\d+)\], attr, VSI_NN_TYPE_(\w+)"
)


@dataclass(frozen=True)
class Buffer:
    """An input or output of an export. Its values lie in row-major order."""

    place: int
    """Its index among the export's inputs, or among its outputs."""
    name: str | None
    """None for an output that the exporter added, which an application must still provide for."""
    shape: Shape
    dtype: str
    scale: float | None = None
    """If given, the buffer holds codes, and a value is `(code - zero_point) * scale`."""
    zero_point: int | None = None
    fraction_length: int | None = None
    """Given for dynamic fixed point, whose scale is 2 to the power of minus this."""

    def encode(self, values: Array) -> bytes:
        if self.scale:
            codes = np.iinfo(self.dtype)
            values = np.rint(values / self.scale) + (self.zero_point or 0)
            values = np.clip(values, codes.min, codes.max)
        with np.errstate(all="ignore"):
            return np.asarray(values).astype(self.dtype).tobytes()

    def decode(self, content: bytes) -> Array:
        """Raises ValueError if the content is not of this buffer's size."""
        stored = np.frombuffer(content, "uint8" if self.dtype == "bool" else self.dtype)
        values = (stored - np.float64(self.zero_point or 0)) * self.scale if self.scale else stored
        return values.reshape(self.shape)


class Ports(NamedTuple):
    """Buffers by the id of their `input` or `output` layer. Two outputs may share a place."""

    inputs: Mapping[str, Buffer]
    outputs: Mapping[str, Buffer]

    def in_order(self) -> list[tuple[Buffer, ...]]:
        """The inputs and the outputs, each by place."""
        return [tuple(sorted(side.values(), key=lambda x: x.place)) for side in self]

    def for_simulator(self) -> str:
        """The text of ports.txt."""
        inputs, outputs = self.in_order()
        lines = [f"{len(inputs)} {len(outputs)}"]
        for x in (*inputs, *outputs):
            quantization = (_VX_AFFINE, x.scale, x.zero_point) if x.scale else (0, 0, 0)
            if x.fraction_length is not None:
                quantization = _VX_FIXED_POINT, 0, x.fraction_length
            numbers = (_VX_TYPES[x.dtype], *quantization, len(x.shape), *reversed(x.shape))
            lines.append(" ".join(map(str, numbers)))
        return "\n".join(lines)


def of_project(project: Path) -> Ports:
    """Reads the exporter's C sources, which hold the order that the binary will have."""
    declared = {}
    for layer_id, text, number, dtype in _DECLARATION.findall(
        (project / "vnn_model_tensor.c").read_text()
    ):
        shape = tuple(map(int, re.findall(r"attr.size\[\d+\] = (\d+)", text)))[::-1]
        buffer = Buffer(0, None, shape, dtype.lower().replace("bool8", "bool"))
        stated = dict(re.findall(r"attr.dtype.(\w+) = (.*);", text))
        if "scale" in stated:
            zero_point = int(stated.get("zero_point", 0))
            buffer = replace(buffer, scale=float(stated["scale"]), zero_point=zero_point)
        elif "fl" in stated:
            length = int(stated["fl"])
            buffer = replace(buffer, scale=2.0**-length, zero_point=0, fraction_length=length)
        declared[number] = layer_id, buffer
    wiring = (project / "vnn_model.c").read_text()

    def side(name: str) -> Iterator[tuple[str, Buffer]]:
        pattern = rf"graph->{name}.tensors\[(\d+)\] = norm_tensor\[(\d+)\]"
        for place, number in re.findall(pattern, wiring):
            layer_id, buffer = declared[number]
            yield layer_id, replace(buffer, place=int(place))

    return Ports(dict(side("input")), dict(side("output")))


def of_tflite(folder: Path) -> Ports:
    """Matches the tensors that the interpreter lists with the layers that they are named after."""
    layers = json.loads((folder / "model.json").read_text())["Layers"]

    def place_of(tensor: str, names: Sequence[str]) -> int | None:
        layer_id = tensor.partition(":")[0]
        for place, name in enumerate(names):
            # A layer that the exporter spells out leaves its id in front of the last step's name.
            is_step = name.startswith(f"{layer_id}_") and name.partition(":")[0] not in layers
            if name == tensor or is_step:
                return place
        # An activation that it fuses leaves the name of the layer before.
        earlier = layers[layer_id]["inputs"]
        return place_of(earlier[0].removeprefix("@"), names) if earlier else None

    sides = []
    for op, listed in zip(
        ("input", "output"), json.loads((folder / "ports.json").read_text()), strict=True
    ):
        names, buffers = [entry[0] for entry in listed], {}
        for layer_id in (key for key, layer in layers.items() if layer["op"] == op):
            if (place := place_of(f"{layer_id}:out0", names)) is not None:
                _, shape, dtype, *quantization = listed[place]
                codes = quantization if quantization[0] else ()
                buffers[layer_id] = Buffer(place, None, tuple(shape), dtype, *codes)
        sides.append(buffers)
    return Ports(*sides)
