"""A TFLite file as an `Original`, which LiteRT runs."""

import copy
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from netrans.frontends.tflite.flatbuffer import Model
from netrans.ir.graph import Array, Tensor
from netrans.ir.source import Feeds, Original
from netrans.support.errors import NetransError
from netrans.support.streams import framework_output

_INSTALL = "in the folder that netrans was installed from, run: pip install '.[tflite]'"


@dataclass(frozen=True)
class StoredModel(Original):
    path: Path
    model: Model
    subgraph: int
    indices: Mapping[Tensor, int]
    is_reset: bool
    rounds: bool = False
    framework = "LiteRT"

    def import_framework(self) -> None:
        _litert()

    def exposes(self, tensor: Tensor) -> bool:
        return tensor in self.indices

    def run_steps(self, steps: Sequence[Feeds], wanted: Sequence[Tensor]) -> list[list[Array]]:
        litert, content = _litert(), self.path.read_bytes()
        inputs, outputs = ([self.indices[x] for x in side] for side in (steps[0], wanted))
        whole = self.model.subgraph(self.subgraph)
        try:
            if self.subgraph or {*inputs} != {*whole.inputs} or not {*outputs} <= {*whole.outputs}:
                content = _cut(content, self.subgraph, inputs, outputs)
            feeds = [dict(zip(inputs, step.values(), strict=True)) for step in steps]
            load = partial(litert.Interpreter, model_content=content)
            with framework_output():
                # XNNPACK has some custom ops, but fails on some forms of the builtin ones.
                with suppress(RuntimeError):
                    return run(load(), feeds, outputs, self.is_reset)
                builtin = litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
                return run(
                    load(experimental_op_resolver_type=builtin), feeds, outputs, self.is_reset
                )
        except (RuntimeError, ValueError) as error:
            gist = " ".join(str(error).split())
            raise NetransError(f"LiteRT cannot run the model: {gist}") from None


def _litert() -> Any:
    try:
        with framework_output():
            from ai_edge_litert import interpreter
    except ImportError as error:
        raise NetransError(f"verifying a TFLite model needs LiteRT ({error}); {_INSTALL}") from None
    return interpreter


def run(
    interpreter: Any,
    steps: Sequence[Mapping[int, Array]],
    outputs: Sequence[int],
    reset: bool = False,
) -> list[list[Array]]:
    """The outputs of each step. Tensors go by index, and quantized ones take and give reals."""
    for end in interpreter.get_input_details():
        if end["index"] in steps[0] and steps[0][end["index"]].shape != tuple(end["shape"]):
            interpreter.resize_tensor_input(end["index"], steps[0][end["index"]].shape)
    interpreter.allocate_tensors()
    ends = {x["index"]: x for x in interpreter.get_input_details()}
    ends |= {x["index"]: x for x in interpreter.get_output_details()}
    results = []
    for step in steps:
        for index, value in step.items():
            interpreter.set_tensor(index, _codes(value, ends[index]))
        interpreter.invoke()
        results.append([_reals(interpreter.get_tensor(index), ends[index]) for index in outputs])
        if reset:
            interpreter.reset_all_variables()
    return results


def _is_coded(end: Mapping[str, Any]) -> bool:
    return bool(end["quantization"][0]) and end["dtype"] in (np.uint8, np.int8, np.int16)


def _codes(reals: Array, end: Mapping[str, Any]) -> Array:
    if _is_coded(end):
        (scale, zero_point), codes = end["quantization"], np.iinfo(end["dtype"])
        reals = np.clip(np.rint(reals / np.float32(scale)) + zero_point, codes.min, codes.max)
    return np.asarray(reals, end["dtype"])


def _reals(codes: Array, end: Mapping[str, Any]) -> Array:
    scale, zero_point = end["quantization"]
    return np.asarray((codes.astype("float32") - zero_point) * scale if _is_coded(end) else codes)


def _cut(content: bytes, subgraph: int, inputs: Sequence[int], outputs: Sequence[int]) -> bytes:
    """The model whose first subgraph has these ends, and only the ops that they need."""
    from ai_edge_litert.tools import flatbuffer_utils

    model = flatbuffer_utils.read_model_from_bytearray(bytearray(content))
    graph = model.subgraphs[0] = model.subgraphs[subgraph]
    needed, kept = set(outputs), []
    for operator in reversed(graph.operators or []):
        results = [] if operator.outputs is None else list(operator.outputs)
        if not results or needed.intersection(results).difference(inputs):
            kept.append(operator)
            needed.update([] if operator.inputs is None else operator.inputs)
            for position, index in enumerate(results):
                if index in inputs:  # it is fed, so the op writes to a spare tensor
                    results[position] = len(graph.tensors)
                    graph.tensors.append(copy.copy(graph.tensors[index]))
            operator.outputs = results
    graph.inputs = list(dict.fromkeys([*inputs, *needed.intersection(graph.inputs)]))
    graph.outputs, graph.operators = list(dict.fromkeys(outputs)), kept[::-1]
    model.signatureDefs = []
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))
