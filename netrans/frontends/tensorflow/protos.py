"""TensorFlow's protobuf messages, without TensorFlow, and the values that they hold."""

import math
import struct
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from google.protobuf import descriptor_pb2, message_factory

from netrans.datalog.values import plain
from netrans.ir.dtypes import DTYPE_CODES, dtype_name
from netrans.ir.graph import Array, Shape
from netrans.support import limits

Message: TypeAlias = Any

_SCHEMA = Path(__file__).with_name("schema.pb").read_bytes()
_MESSAGES: Mapping[str, Any] = message_factory.GetMessages(
    [descriptor_pb2.FileDescriptorProto.FromString(_SCHEMA)]
)
GraphDef = _MESSAGES["tensorflow.GraphDef"]
NodeDef = _MESSAGES["tensorflow.NodeDef"]
TensorProto = _MESSAGES["tensorflow.TensorProto"]
MetaGraphDef = _MESSAGES["tensorflow.MetaGraphDef"]
SavedModel = _MESSAGES["tensorflow.SavedModel"]

SPAN = struct.Struct("<QQ")
"""A tensor's `content_span`: where in the file its content starts and ends."""

# How each dtype is laid out in `tensor_content`, and the field that lists its values otherwise.
_STORAGE = {
    "float32": ("<f4", "float_val"),
    "float64": ("<f8", "double_val"),
    "float16": ("<u2", "half_val"),
    "bfloat16": ("<u2", "half_val"),
    "complex64": ("<c8", "scomplex_val"),
    "complex128": ("<c16", "dcomplex_val"),
    "int8": ("i1", "int_val"),
    "int16": ("<i2", "int_val"),
    "int32": ("<i4", "int_val"),
    "int64": ("<i8", "int64_val"),
    "uint8": ("u1", "int_val"),
    "uint16": ("<u2", "int_val"),
    "uint32": ("<u4", "uint32_val"),
    "uint64": ("<u8", "uint64_val"),
    "qint8": ("i1", "int_val"),
    "qint16": ("<i2", "int_val"),
    "qint32": ("<i4", "int_val"),
    "quint8": ("u1", "int_val"),
    "quint16": ("<u2", "int_val"),
    "bool": ("?", "bool_val"),
    "string": ("O", "string_val"),
}


class TensorError(Exception):
    """A stored tensor contradicts itself, or is past a limit."""


def shape_of(shape: Message) -> Shape | None:
    return None if shape.unknown_rank else tuple([dim.size for dim in shape.dim])


@lru_cache(maxsize=1024)
def _float(value: float) -> Hashable:
    return plain(np.float32(value))


_DECODERS: Mapping[str, Callable[[Any], Hashable]] = {
    "i": int,
    "b": bool,
    "f": lambda value: _float(value) if value else value,  # a cache cannot tell 0.0 from -0.0
    "s": lambda raw: raw.decode(errors="replace"),
    "type": dtype_name,
    "shape": shape_of,
    "func": lambda function: function.name,
}
ATTR_FIELDS = {"int": "i", "bool": "b", "float": "f", "string": "s"} | {
    kind: kind for kind in ("type", "shape", "func", "tensor")
}
"""The field of an AttrValue for each kind of attribute."""


def attr_value(attr: Message) -> Hashable:
    """What an AttrValue holds, as `Node.attrs` does. Tensors are not attributes: they give None."""
    field = attr.WhichOneof("value")
    if field in _DECODERS:
        return _DECODERS[field](getattr(attr, field))
    if field != "list":
        return None
    for member, items in attr.list.ListFields():
        if member.name in _DECODERS:
            return tuple(map(_DECODERS[member.name], items))
    return ()


def attr_fits(attr: Message, kind: str) -> bool:
    """Whether an AttrValue is of a kind such as `int` or `list(int)`."""
    field = attr.WhichOneof("value")
    if not kind.startswith("list("):
        return bool(field == ATTR_FIELDS.get(kind))
    wanted = ATTR_FIELDS.get(kind[5:-1])
    members = attr.list.ListFields()
    return field in ("list", None) and all(member.name == wanted for member, _ in members)


def set_attr(attr: Message, kind: str, value: Any) -> None:
    """The inverse of `attr_value`."""
    listed = kind.startswith("list(")
    field = ATTR_FIELDS[kind[5:-1] if listed else kind]
    if listed:
        attr.list.SetInParent()
    for item in value if listed else [value]:
        if field in ("shape", "func"):
            target = getattr(attr.list, field).add() if listed else getattr(attr, field)
            if field == "shape":
                _set_shape(target, item)
            else:
                target.name = item
            continue
        stored = DTYPE_CODES[item] if field == "type" else item.encode() if field == "s" else item
        if listed:
            getattr(attr.list, field).append(stored)
        else:
            setattr(attr, field, stored)


def _set_shape(target: Message, shape: Shape | None) -> None:
    target.SetInParent()
    target.unknown_rank = shape is None
    for size in shape or ():
        target.dim.add(size=size)


def array_of(tensor: Message, file: memoryview, reserve: Callable[[int], None]) -> Array | None:
    """A TensorProto's value, or None for a dtype that NumPy cannot hold.

    Large content is a view of `file`. bfloat16 widens to float32, quint8 and its kin are plain
    integers, and strings are `bytes` objects. `reserve` is told of padding before it is made.
    """
    dtype, shape = dtype_name(tensor.dtype), shape_of(tensor.tensor_shape)
    if dtype not in _STORAGE:
        return None
    layout, field = np.dtype(_STORAGE[dtype][0]), _STORAGE[dtype][1]
    if shape is None or min(shape, default=0) < 0 or len(shape) > limits.TENSOR_RANK:
        raise TensorError("has no valid shape")
    if math.prod(filter(None, shape)) * layout.itemsize > limits.CONSTANT_BYTES:
        raise TensorError(
            f"claims the shape {list(shape)}, which is past the limit of "
            f"{limits.CONSTANT_BYTES:,} bytes for one constant"
        )
    size, content = math.prod(shape), tensor.tensor_content
    if len(tensor.content_span) == SPAN.size:
        content = file[slice(*SPAN.unpack(tensor.content_span))]
    if content and dtype != "string":
        if len(content) != size * layout.itemsize:
            raise TensorError(f"claims to be {dtype}{list(shape)}, but holds {len(content)} bytes")
        values: Array = np.frombuffer(content, layout)
    else:
        values = _listed(getattr(tensor, field), layout)[:size]
    if dtype == "bfloat16":
        values = (values.astype(np.uint32) << np.uint32(16)).view(np.float32)
    elif dtype == "float16":
        values = values.view(np.float16)
    # The last value listed fills the rest of the tensor.
    if len(values) == 1 < size:
        values = np.broadcast_to(values, (size,))
    elif len(values) < size:
        reserve((size - len(values)) * values.itemsize)
        values = np.pad(values, (0, size - len(values)), mode="edge")
    return values.reshape(shape)


def _listed(values: Any, layout: np.dtype[Any]) -> Array:
    """An empty list stands for a zero."""
    listed: Array = np.array(values[:] or [b"" if layout.kind == "O" else 0], _wide(layout))
    if layout.kind == "c":
        listed = listed[0::2] + 1j * np.resize(listed[1::2], len(listed[0::2]))
    return listed.astype(layout, copy=False)


def _wide(layout: np.dtype[Any]) -> Any:
    """A dtype for listed values. Small integers are listed as int32, and wrap around."""
    if layout.kind == "c":
        return np.float64
    return np.int32 if layout.kind in "iu" and layout.itemsize < 4 else layout


def set_tensor(tensor: Message, array: Array, dtype: str) -> None:
    """The inverse of `array_of`."""
    tensor.dtype = DTYPE_CODES[dtype]
    _set_shape(tensor.tensor_shape, array.shape)
    if dtype == "string":
        tensor.string_val.extend(s.encode() if isinstance(s, str) else s for s in array.flat)
    elif dtype == "bfloat16":
        bits = array.astype(np.float32).view(np.uint32) >> np.uint32(16)
        tensor.tensor_content = bits.astype("<u2").tobytes()
    else:
        layout = "<f2" if dtype == "float16" else _STORAGE[dtype][0]
        tensor.tensor_content = array.astype(layout, copy=False).tobytes()
