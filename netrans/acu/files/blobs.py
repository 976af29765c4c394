"""PREFIX.data: a pickle of `{layer id: {blob name: {"data": array}}}` in a 0-d object array.

Neither direction goes through NumPy's own pickling. Its pickles copy each array and depend on its
version, and loading one runs whatever the file names.
"""

import pickle
import re
import struct
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

from netrans.graph.model import Array

_NUMBER_DTYPE = re.compile(r"[<>|=]?[biuf][1248]")


def write(file: BinaryIO, blobs: Mapping[str, Mapping[str, Array]]) -> None:
    file.write(pickle.PROTO + b"\x05" + _global("array") + pickle.EMPTY_DICT)
    for layer_id, arrays in blobs.items():
        file.write(_string(layer_id) + pickle.EMPTY_DICT)
        for name, array in arrays.items():
            file.write(_string(name) + pickle.EMPTY_DICT + _string("data"))
            _write_array(file, array)
            file.write(pickle.SETITEM * 2)
        file.write(pickle.SETITEM)
    file.write(pickle.TUPLE1 + pickle.REDUCE + pickle.STOP)


def _write_array(file: BinaryIO, array: Array) -> None:
    """As the call `numpy.ndarray(shape, dtype, buffer)`."""
    sizes = [pickle.BININT + struct.pack("<i", size) for size in array.shape]
    file.write(b"".join([_global("ndarray"), pickle.MARK, *sizes, pickle.TUPLE]))
    file.write(_string(array.dtype.str) + pickle.BYTEARRAY8 + struct.pack("<Q", array.nbytes))
    file.write(array.ravel().data)
    file.write(pickle.TUPLE3 + pickle.REDUCE)


def _global(name: str) -> bytes:
    return pickle.GLOBAL + f"numpy\n{name}\n".encode()


def _string(text: str) -> bytes:
    return pickle.BINUNICODE + struct.pack("<I", len(text.encode())) + text.encode()


class _Dtype:
    """Stands in for `numpy.dtype`."""

    def __init__(self, code: str, *flags: object) -> None:
        self.code = code

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.code = str(state[1])[:1] + self.code


class _Boxed:
    """Stands in for `numpy.ndarray`, which would make pointers out of a file's bytes."""

    def __init__(self, content: Any = None) -> None:
        self.content = content

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, dtype, fortran, buffer = state
        holds_objects = dtype.code == "|O8"
        self.content = buffer[0] if holds_objects else _array(shape, dtype, buffer, fortran).content


def _array(shape: Any, dtype: _Dtype | str, buffer: bytes, fortran: bool = False) -> _Boxed:
    code = dtype.code if isinstance(dtype, _Dtype) else dtype
    if not _NUMBER_DTYPE.fullmatch(code):
        raise ValueError("a blob does not hold numbers")
    return _Boxed(np.frombuffer(buffer, code).reshape(shape, order="F" if fortran else "C"))


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        # Fresh functions: a pickle can set attributes on whatever it is handed.
        stand_ins: dict[str, Any] = {
            "collections.OrderedDict": lambda *_: {},
            "numpy.array": lambda content: _Boxed(content),
            "numpy.dtype": lambda *arguments: _Dtype(*arguments),
            "numpy.ndarray": lambda shape, dtype, buffer: _array(shape, dtype, buffer),
            "numpy.core.multiarray._reconstruct": lambda *_: _Boxed(),
            "numpy.core.multiarray.scalar": lambda dtype, buffer: _array((), dtype, buffer),
        }
        wanted = f"{module.replace('._core.', '.core.')}.{name}"
        if wanted not in stand_ins:
            raise ValueError(f"it asks to run {wanted}, and a .data file may only hold arrays")
        return stand_ins[wanted]


def read(file: BinaryIO) -> dict[str, dict[str, Array]]:
    _check_opcodes(file)
    file.seek(0)
    try:
        layers = _unbox(_Unpickler(file).load())
        return {
            layer_id: {name: _blob(blob) for name, blob in blobs.items()}
            for layer_id, blobs in layers.items()
        }
    except (pickle.PickleError, TypeError, AttributeError, LookupError, OverflowError) as error:
        raise ValueError(f"it is damaged ({error})") from None


def _unbox(value: Any) -> Any:
    return value.content if isinstance(value, _Boxed) else value


def _blob(entry: Any) -> Array:
    array = _unbox(entry["data"] if isinstance(entry, dict) else entry)
    if not isinstance(array, np.ndarray):
        raise ValueError("a blob is not an array")
    return array


def _check_opcodes(file: BinaryIO) -> None:
    """Refuse sizes and memo slots that the unpickler would allocate before it checks them."""
    import pickletools

    size = file.seek(0, 2)
    file.seek(0)

    class Bounded:
        readline = file.readline

        def read(self, count: int) -> bytes:
            return file.read(min(count, size))

    try:
        opcodes = pickletools.genops(Bounded())  # type: ignore[arg-type]
        for count, (opcode, argument, _) in enumerate(opcodes):
            limit = count if opcode.name.endswith("PUT") else size
            if opcode.name.endswith(("PUT", "FRAME")) and not 0 <= int(argument or 0) <= limit:
                raise ValueError(f"{opcode.name} is out of range")
    except ValueError as error:
        raise ValueError(f"it is cut short, or is not a pickle ({error})") from None
