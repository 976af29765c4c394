"""Parse a GraphDef, a MetaGraphDef or a SavedModel, in binary or in text."""

import io
import re
from collections.abc import Callable

from google.protobuf.message import DecodeError

from netrans.frontends import wire
from netrans.frontends.formats import check_size, is_protobuf_text
from netrans.frontends.tensorflow import protos
from netrans.frontends.tensorflow.protos import Message
from netrans.support import limits
from netrans.support.errors import NetransError

_PIECE = 4096


def _span(start: int, end: int) -> bytes:
    return bytes(protos.TensorProto(content_span=protos.SPAN.pack(start, end)).SerializeToString())


_NODE: wire.Route = {5: {2: {8: {4: _span}}}}  # attr, value, tensor, tensor_content
_GRAPH: wire.Route = {1: _NODE, 2: {1: {3: _NODE}}}  # node; library, function, node_def
_ROUTES: dict[str, wire.Route] = {
    "GraphDef": _GRAPH,
    "MetaGraphDef": {2: _GRAPH},
    "SavedModel": {2: {2: _GRAPH}},
}


def parse(message_type: Message, file: memoryview) -> tuple[Message, Callable[[], bytes]]:
    """The message in a binary or a text file, and a way to get all of it in binary."""
    is_graph = message_type.DESCRIPTOR.name == "GraphDef"
    if is_protobuf_text(file):
        message = _parse_text(message_type(), file, complete_schema=is_graph)
        return message, message.SerializeToString
    try:
        return wire.parse(message_type, file, _ROUTES[message_type.DESCRIPTOR.name]), file.tobytes
    except (DecodeError, UnicodeDecodeError) as error:
        raise NetransError(
            f"it is damaged, cut short, or not a TensorFlow or Keras model ({error})"
        ) from None


def _parse_text(message: Message, file: memoryview, complete_schema: bool) -> Message:
    from google.protobuf import text_format

    check_size(len(file), limits.TEXT_FILE_BYTES)
    wire.check_node_count(len(re.findall(rb"node(?:_def)?\s*[:{]", file)))
    try:
        lines = map(_with_short_strings, io.TextIOWrapper(io.BytesIO(file), encoding="utf-8-sig"))
        return text_format.ParseLines(  # type: ignore[attr-defined]  # missing from the stubs
            lines, message, allow_unknown_field=not complete_schema
        )
    except (text_format.ParseError, ValueError, RecursionError) as error:
        raise NetransError(f"it is not valid protobuf text: {str(error)[:300]}") from None


def _with_short_strings(line: str) -> str:
    """The line with its long strings in adjacent pieces, which protobuf joins again.

    protobuf's tokenizer takes a hundred times a string's size in memory. A backslash that follows
    no other begins an escape, so it lies in a string, and a piece may end before it.
    """
    line = line.rstrip("\n")
    if len(line) <= _PIECE or re.search(r"(?<!\\)'", line):
        return line
    return '" "'.join(re.findall(rf".{{1,{_PIECE}}}.*?(?:(?<!\\)(?=\\)|$)", line))
