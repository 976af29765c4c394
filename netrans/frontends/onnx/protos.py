"""ONNX's protobuf messages, and the arrays and attributes that they hold."""

import math
import mmap
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from google.protobuf.message import DecodeError

from netrans.frontends import wire
from netrans.ir.graph import Array, Shape
from netrans.support import limits
from netrans.support.errors import NetransError

Message: TypeAlias = Any

INSTALL = "in the folder that netrans was installed from, run: pip install '.[onnx]'"
EXTERNAL = 1  # a tensor's data_location
_SPAN = "netrans.span"  # the key in `external_data` of a tensor that was left in the model's file
_DTYPES = (
    "undefined", "float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "string", "bool",
    "float16", "float64", "uint32", "uint64", "complex64", "complex128", "bfloat16",
    "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "uint4", "int4",
)  # fmt: skip
# Where a tensor lists its elements if it has no raw data, and the dtype of each as it is listed.
_LISTS = {
    **{x: ("int32_data", x) for x in ("bool", "int8", "uint8", "int16", "uint16", "int32")},
    **{x: ("uint64_data", x) for x in ("uint32", "uint64")},
    "int64": ("int64_data", "int64"),
    "float16": ("int32_data", "uint16"),
    "float32": ("float_data", "float32"),
    "float64": ("double_data", "float64"),
}
PLAIN_DTYPES = _LISTS.keys()
_ATTRIBUTES: dict[int, Callable[[Message], Any]] = {
    1: lambda attribute: attribute.f,
    2: lambda attribute: attribute.i,
    3: lambda attribute: text(attribute.s),
    6: lambda attribute: tuple(attribute.floats),
    7: lambda attribute: tuple(attribute.ints),
    8: lambda attribute: tuple(map(text, attribute.strings)),
}


@cache
def schema() -> Any:
    """The `onnx` package's messages alone: all of it takes longer to import than a conversion."""
    package = find_spec("onnx")
    if package is None or package.origin is None:
        raise NetransError(f"an ONNX model needs the onnx package; {INSTALL}")
    spec = spec_from_file_location("onnx_ml_pb2", Path(package.origin).with_name("onnx_ml_pb2.py"))
    assert spec and spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _span(start: int, end: int) -> bytes:
    entry = {"key": _SPAN, "value": f"{start} {end}"}
    return bytes(schema().TensorProto(external_data=[entry]).SerializeToString())


_TENSOR: wire.Route = {9: _span}  # raw_data
_GRAPH: wire.Route = {5: _TENSOR, 1: {5: {5: _TENSOR}}}  # initializer; node, attribute, t
_MODEL: wire.Route = {7: _GRAPH}


def parse_model(content: memoryview, whole: bool = False) -> Message:
    """Unless it is wanted `whole`, large tensors stay in the file, where `Tensors` finds them."""
    try:
        model = wire.parse(schema().ModelProto, content, {} if whole else _MODEL)
    except DecodeError:
        raise NetransError("it is an ONNX model that is damaged or cut short") from None
    if not (model.HasField("graph") and model.opset_import):
        raise NetransError("it is an ONNX model with no graph or no opset; it may be cut short")
    return model


def text(stored: str | bytes) -> str:
    """Protobuf gives bytes for a name that is not UTF-8."""
    return stored if isinstance(stored, str) else stored.decode(errors="backslashreplace")


def dtype_name(code: int) -> str:
    return _DTYPES[code] if 0 <= code < len(_DTYPES) else f"ONNX's type {code}"


def declared(value_info: Message) -> dict[str, Any]:
    """The attributes of the Placeholder for a graph's input. An open size is -1."""
    if not value_info.type.HasField("tensor_type"):
        kind = (value_info.type.WhichOneof("value") or "undefined").removesuffix("_type")
        return {"dtype": kind, "shape": None}
    tensor = value_info.type.tensor_type
    sizes = [max(x.dim_value, -1) if x.HasField("dim_value") else -1 for x in tensor.shape.dim]
    shape = tuple(sizes) if tensor.HasField("shape") else None
    return {"dtype": dtype_name(tensor.elem_type), "shape": shape}


def attribute_value(attribute: Message) -> Any:
    """None for a tensor or a graph."""
    decode = _ATTRIBUTES.get(attribute.type)
    return decode and decode(attribute)


class Tensors:
    """Decodes the tensors of the model with this path and content."""

    def __init__(self, model: Path, content: memoryview) -> None:
        self._model, self._content = model, content
        self._files: dict[str, mmap.mmap] = {}
        self._sparse_bytes_left = limits.CONSTANT_BYTES

    def array(self, tensor: Message) -> Array | None:
        """None if NumPy has no such dtype."""
        if hasattr(tensor, "indices"):
            return self._dense(tensor)
        dtype = dtype_name(tensor.data_type)
        if dtype not in PLAIN_DTYPES:
            return None
        shape = _checked_shape(tensor.name, tensor.dims, dtype)
        try:
            if tensor.data_location == EXTERNAL:
                size = math.prod(shape) * np.dtype(dtype).itemsize
                return np.frombuffer(self.external(tensor)[:size], dtype).reshape(shape)
            if span := _entries(tensor).get(_SPAN):
                start, end = map(int, span.split())
                return np.frombuffer(self._content[start:end], dtype).reshape(shape)
            if tensor.HasField("raw_data"):
                return np.frombuffer(tensor.raw_data, dtype).reshape(shape)
            field, listed = _LISTS[dtype]
            return np.array(getattr(tensor, field)).astype(listed).view(dtype).reshape(shape)
        except ValueError:
            raise NetransError(
                f"the data of the constant {text(tensor.name)} does not fit {dtype}{list(shape)}"
            ) from None

    def external(self, tensor: Message) -> memoryview:
        """The bytes of a tensor that lies in another file. Raises ValueError for a bad range."""
        entries = _entries(tensor)
        location, offset = entries.get("location", ""), int(entries.get("offset") or 0)
        if location not in self._files:
            self._files[location] = self._mapped(location)
        if offset < 0:
            raise ValueError(offset)
        rest = memoryview(self._files[location])[offset:]
        return rest[: int(entries["length"])] if "length" in entries else rest

    def _mapped(self, location: str) -> mmap.mmap:
        """A download cache links a model and its data to one other folder, so that counts too."""
        folders = self._model.parent.resolve(), self._model.resolve().parent
        try:
            path = (folders[0] / location.replace("\\", "/")).resolve()
            if not any(map(path.is_relative_to, folders)):
                raise NetransError(f"its weights are in {location}, outside the model's folder")
            if not path.is_file():
                raise NetransError(f"its weights are in {location}, which is not beside it")
            with path.open("rb") as file:
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except (OSError, RuntimeError, ValueError) as error:
            raise NetransError(f"its weights in {location} cannot be read: {error}") from None

    def _dense(self, sparse: Message) -> Array | None:
        name, values = text(sparse.values.name), self.array(sparse.values)
        indices = self.array(sparse.indices)
        if values is None or indices is None:
            return None
        dense = np.zeros(_checked_shape(name, sparse.dims, values.dtype.name), values.dtype)
        self._sparse_bytes_left -= dense.nbytes
        if self._sparse_bytes_left < 0:
            raise NetransError(f"its sparse constants are over {limits.CONSTANT_BYTES:,} bytes")
        try:
            (dense if indices.ndim > 1 else dense.reshape(-1))[(*np.atleast_2d(indices.T),)] = (
                values
            )
        except (IndexError, ValueError):
            raise NetransError(f"the indices of the sparse constant {name} do not fit it") from None
        return dense


def _entries(tensor: Message) -> dict[str, str]:
    return {entry.key: text(entry.value) for entry in tensor.external_data}


def _checked_shape(name: str | bytes, dims: Message, dtype: str) -> Shape:
    shape = tuple(dims)
    if len(shape) > limits.TENSOR_RANK or min(shape, default=0) < 0:
        raise NetransError(f"the constant {text(name)} has an invalid shape")
    if math.prod(filter(None, shape)) * np.dtype(dtype).itemsize > limits.CONSTANT_BYTES:
        raise NetransError(
            f"the constant {text(name)} is past the limit of {limits.CONSTANT_BYTES:,} bytes"
        )
    return shape
