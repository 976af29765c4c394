"""Parse a binary protobuf while its large tensors stay where they are, in the mapped file."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from google.protobuf.message import DecodeError

from netrans.support import limits
from netrans.support.errors import NetransError

LARGE_BYTES = 4096
_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_WIDTHS = {1: 8, 5: 4}

Route: TypeAlias = Mapping[int, "Route | Callable[[int, int], bytes]"]
"""The field numbers that lead to a tensor's content. A function there takes where the content
starts and ends in the file, and gives the fields that stand in for it."""


def parse(message_type: Any, file: memoryview, route: Route) -> Any:
    return message_type.FromString(_without_content(file, 0, len(file), route))


def check_node_count(count: int) -> None:
    if count > limits.NODES:
        raise NetransError(f"its nodes are past the limit of {limits.NODES:,}")


def _without_content(file: memoryview, position: int, end: int, route: Route) -> bytes:
    pieces: list[bytes | memoryview] = []
    copied, routed = position, 0
    while position < end:
        field_start = position
        key, position = _read_varint(file, position)
        number, wire_type = key >> 3, key & 7
        if number == 0 or wire_type not in (_VARINT, _LENGTH_DELIMITED, *_FIXED_WIDTHS):
            raise DecodeError(f"invalid field at byte {field_start}")
        if wire_type in _FIXED_WIDTHS:
            position += _FIXED_WIDTHS[wire_type]
            continue
        size, position = _read_varint(file, position)
        if wire_type == _VARINT:
            continue
        start, position = position, position + size
        routed += number in route
        check_node_count(routed)
        if size >= LARGE_BYTES and number in route and position <= end:
            if callable(inner := route[number]):
                field = inner(start, position)
            else:
                field = _field(number, _without_content(file, start, position, inner))
            pieces += file[copied:field_start], field
            copied = position
    if position > end:
        raise DecodeError("it ends in the middle of a field")
    return b"".join([*pieces, file[copied:end]])


def _read_varint(file: memoryview, position: int) -> tuple[int, int]:
    if position < len(file) and (value := file[position]) < 0x80:
        return value, position + 1
    value = 0
    for index, byte in enumerate(file[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise DecodeError(f"invalid number at byte {position}")


def _varint(value: int) -> bytes:
    groups = [value >> shift & 0x7F for shift in range(0, value.bit_length() or 1, 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


def _field(number: int, payload: bytes) -> bytes:
    return _varint(number << 3 | _LENGTH_DELIMITED) + _varint(len(payload)) + payload
