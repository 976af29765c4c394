"""Regenerate the op signatures and the protobuf schema from the installed TensorFlow.

These two files let netrans read a frozen graph without importing TensorFlow:

    schema.pb       the protobuf messages of a GraphDef, and those of a SavedModel that are read
    signatures.tsv  one line for each registered op: its name, a tab, and its definition in JSON
"""

import json
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2
from tensorflow.core.framework import op_def_pb2
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.client import pywrap_tf_session

from netrans.ir.dtypes import dtype_name

PACKAGE = Path(__file__).parents[1] / "netrans"
UNREAD_FIELDS = {
    "MetaGraphDef": {"asset_file_def", "object_graph_def"},
    "MetaInfoDef": {"any_info"},
    "CollectionDef": {"bytes_list", "int64_list", "float_list", "any_list"},
    "TensorInfo": {"coo_sparse", "composite_tensor"},
}
FieldProto = descriptor_pb2.FieldDescriptorProto


def schema() -> descriptor_pb2.FileDescriptorProto:
    """One file with every type that a SavedModel reaches through the fields that are read."""
    file = descriptor_pb2.FileDescriptorProto(
        name="netrans/schema.proto", package="tensorflow", syntax="proto3"
    )
    pool = saved_model_pb2.DESCRIPTOR.pool
    pending, seen = ["SavedModel"], {"SavedModel"}
    while pending:
        name = f"tensorflow.{pending.pop()}"
        try:
            pool.FindEnumTypeByName(name).CopyToProto(file.enum_type.add())
        except KeyError:
            message = file.message_type.add()
            pool.FindMessageTypeByName(name).CopyToProto(message)
            reached = prune(message) - seen
            pending += sorted(reached)
            seen |= reached
    tensor = next(message for message in file.message_type if message.name == "TensorProto")
    # The reader puts this in the place of a large tensor_content.
    tensor.field.add(
        name="content_span",
        number=2047,
        type=FieldProto.TYPE_BYTES,
        label=FieldProto.LABEL_OPTIONAL,
    )
    return file


def prune(message: descriptor_pb2.DescriptorProto) -> set[str]:
    """Remove what is not read, and name the top-level types that the rest refers to."""
    for field in list(message.field):
        if field.name in UNREAD_FIELDS.get(message.name, ()):
            message.field.remove(field)
    used = {field.type_name for field in message.field if field.type_name}
    for nested in list(message.nested_type):
        if message.name in UNREAD_FIELDS and not any(name.endswith(nested.name) for name in used):
            message.nested_type.remove(nested)
    return {name.split(".")[2] for name in used}.union(*map(prune, message.nested_type))


def op_lines() -> list[str]:
    from netrans.frontends.tensorflow.protos import attr_value  # it loads the schema just written

    def argument(arg: Any) -> list[str]:
        dtype = arg.type_attr or arg.type_list_attr or dtype_name(arg.type)
        return [arg.name, dtype, arg.number_attr or arg.type_list_attr]

    def definition(op: Any) -> list[Any]:
        defaulted = [a for a in op.attr if a.HasField("default_value") and a.type != "tensor"]
        return [
            [argument(arg) for arg in op.input_arg],
            [argument(arg) for arg in op.output_arg],
            {attr.name: attr.type for attr in op.attr},
            {attr.name: attr_value(attr.default_value) for attr in defaulted},
            op.is_stateful,
        ]

    registered = pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList())
    return sorted(
        f"{op.name}\t{json.dumps(definition(op), separators=(',', ':'))}\n"
        for op in op_def_pb2.OpList.FromString(registered).op
    )


if __name__ == "__main__":
    (PACKAGE / "frontends/tensorflow/schema.pb").write_bytes(
        schema().SerializeToString(deterministic=True)
    )
    (PACKAGE / "ops/signatures.tsv").write_text("".join(op_lines()), encoding="utf-8")
