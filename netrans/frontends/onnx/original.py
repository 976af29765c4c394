"""An ONNX file as an `Original`, which ONNX Runtime runs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from netrans.frontends.onnx import protos
from netrans.frontends.onnx.protos import Message
from netrans.frontends.onnx.reader import reads
from netrans.ir.graph import Array, Tensor
from netrans.ir.source import Feeds, Original
from netrans.support.errors import NetransError
from netrans.support.streams import framework_output

_FATAL = 4  # ONNX Runtime raises its errors, so it need not log them too


@dataclass(frozen=True)
class StoredModel(Original):
    path: Path

    tensors: Mapping[str, Tensor]
    """By ONNX's names."""
    framework = "ONNX Runtime"

    @cached_property
    def _names(self) -> dict[Tensor, str]:
        return {tensor: name for name, tensor in self.tensors.items()}

    def import_framework(self) -> None:
        _runtime()

    def exposes(self, tensor: Tensor) -> bool:
        return tensor in self._names

    def run_steps(self, steps: Sequence[Feeds], wanted: Sequence[Tensor]) -> list[list[Array]]:
        runtime, outputs = _runtime(), [self._names[tensor] for tensor in wanted]
        feeds = [{self._names[t]: np.asarray(x, order="C") for t, x in s.items()} for s in steps]
        content = memoryview(self.path.read_bytes())
        model = protos.parse_model(content, whole=True)
        _cut(model.graph, feeds[0], outputs)
        _inline(model, protos.Tensors(self.path, content))
        options = runtime.SessionOptions()
        options.log_severity_level = _FATAL
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        try:
            with framework_output():
                session = runtime.InferenceSession(
                    model.SerializeToString(), options, providers=["CPUExecutionProvider"]
                )
                return [session.run(outputs, step) for step in feeds]
        except Exception as error:  # its errors share no other base
            gist = " ".join(str(error).split())
            raise NetransError(f"ONNX Runtime cannot run the model: {gist}") from None


def _runtime() -> Any:
    try:
        with framework_output():
            import onnxruntime
    except ImportError as error:
        raise NetransError(
            f"verifying an ONNX model needs ONNX Runtime ({error}); {protos.INSTALL}"
        ) from None
    return onnxruntime


def _cut(graph: Message, feeds: Mapping[str, Array], outputs: Sequence[str]) -> None:
    """Makes these the graph's inputs and outputs, and drops what does not lie between them."""
    from onnx import helper

    producers = {name: i for i, node in enumerate(graph.node) for name in node.output if name}
    needed, pending = set(), list(outputs)
    while pending:
        name = pending.pop()
        if name in producers and name not in feeds and producers[name] not in needed:
            needed.add(producers[name])
            pending += reads(graph.node[producers[name]])
    for index in reversed(range(len(graph.node))):
        results = graph.node[index].output
        results[:] = [f"{name} (fed)" if name in feeds else name for name in results]
        if index not in needed:
            del graph.node[index]
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name in feeds:
            del graph.initializer[index]
    stored = {tensor.name for tensor in graph.initializer}
    inputs = [x for x in graph.input if x.name in stored] + [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds.items()
    ]
    del graph.input[:], graph.output[:], graph.value_info[:]
    graph.input.extend(inputs)
    graph.output.extend(map(helper.make_empty_tensor_value_info, dict.fromkeys(outputs)))


def _inline(model: Message, tensors: protos.Tensors) -> None:
    """Brings external data in by netrans's own checks, so that the runtime opens no file."""
    for tensor in _tensors_in(model):
        if tensor.data_location == protos.EXTERNAL:
            array = tensors.array(tensor)
            tensor.raw_data = b"" if array is None else array.tobytes()
            tensor.ClearField("data_location")
            tensor.ClearField("external_data")


def _tensors_in(message: Message) -> Iterator[Message]:
    if message.DESCRIPTOR.name == "TensorProto":
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if hasattr(value, "DESCRIPTOR") else value:
                yield from _tensors_in(part)
