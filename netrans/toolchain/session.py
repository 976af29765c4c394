"""Builds and runs exports. One session serves many models, since the toolchain is slow to start."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from netrans.acu import files
from netrans.acu.files.ids import layer_ids, output_ids
from netrans.ir.graph import Array, Graph, Node, node_name
from netrans.ir.source import Feeds
from netrans.options import PathLike
from netrans.support.errors import NetransError
from netrans.support.progress import stage
from netrans.toolchain import estimates, ports, tflite
from netrans.toolchain.estimates import Operation
from netrans.toolchain.ports import Buffer, Ports
from netrans.toolchain.sdk import PROGRAMS, Sdk, find_toolchain
from netrans.toolchain.worker import Worker

FORMATS = {"nbg": "network_binary.nb", "c": "vnn_model.c", "tflite": "model.tflite"}
"""With the main file of each."""


class Step(Enum):
    """Each value is what the progress line says, and who is at fault if the step fails."""

    CALIBRATE = "calibrating", "the vendor's quantizer"
    INFER = "running the vendor's runtime", "the vendor's runtime"
    EXPORT = "exporting", "the vendor's exporter"
    COMPILE = "compiling", "gcc"
    PACK = "building the binary", "the NPU's driver"
    SIMULATE = "running on the simulator", "the simulator"
    INTERPRET = "running in the TFLite interpreter", "the TFLite interpreter"


class StepFailed(NetransError):
    def __init__(self, step: Step, reason: str, timed_out: bool = False) -> None:
        super().__init__(f"{step.value[1]} fails: {reason}")
        self.step, self.timed_out = step, timed_out


class NeedsCpu(StepFailed):
    """Some layers would run on the CPU, so no binary can hold them."""

    def __init__(self, layers: Sequence[Node | None]) -> None:
        super().__init__(Step.PACK, "it would run on the CPU, which a binary cannot use")
        self.layers = tuple(filter(None, layers))


class Request(NamedTuple):
    """A model to export, with inputs to run it on. The driver needs those to build it, too."""

    graph: Graph
    feeds: Feeds
    format: str
    chip: str
    """The vendor's name; TFLite needs none."""


class Build(NamedTuple):
    """An export in the session's scratch folder. Its files last until the next build."""

    request: Request
    files: list[Path]
    ports: Ports
    operations: list[Operation]

    @property
    def cycles(self) -> int:
        return sum(operation.cycles for operation in self.operations)


class Toolchain:
    """Use it in a `with` statement. `timeout` is in seconds for each step."""

    def __init__(
        self,
        python: PathLike | None = None,
        sdk: PathLike | None = None,
        timeout: float | None = None,
    ) -> None:
        executable, archive = find_toolchain(python)
        self._sdk_source, self._timeout = Path(sdk or archive), timeout
        self._cleanup = ExitStack()
        scratch = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="netrans-"))
        self._folder = Path(scratch, "model").absolute()
        self._vendor = Worker(
            [executable, "-u", PROGRAMS / "vendor.py"], os.environ, self._folder.parent, forks=True
        )
        self._cleanup.callback(self._vendor.stop)
        self._drivers: dict[str, Worker] = {}
        self.log = ""
        """All that the tools have said since the last model was handed over."""

    def __enter__(self) -> "Toolchain":
        self._vendor.start()  # it takes seconds, during which we can do other work
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def build(self, request: Request) -> Build:
        """Raises StepFailed."""
        graph, feeds, format, chip = request
        if format == "tflite":
            request = request._replace(graph=(graph := tflite.prepared(graph)))
            self._hand_over(graph)
            self._ask(self._vendor, "export_tflite", Step.EXPORT)
            found = _named(ports.of_tflite(self._folder), graph)
            self._feed(found, graph, feeds)
            return Build(request, [self._folder / FORMATS[format]], found, [])
        project, layers = self._compile(graph, chip)
        found = _named(ports.of_project(project), graph)
        self._feed(found, graph, feeds)
        try:
            log = self._ask(
                self._driver(chip), "pack" if format == "nbg" else "estimate", Step.PACK
            )
        except StepFailed:
            if on_cpu := estimates.on_cpu(self.log, layers):
                raise NeedsCpu(on_cpu) from None
            raise
        made = [self._folder / FORMATS[format]] if format == "nbg" else sorted(project.iterdir())
        return Build(request, made, found, estimates.operations(log, layers, graph))

    def run(self, build: Build) -> list[Array]:
        """The model's outputs as the latest build gives them, dequantized. Raises StepFailed."""
        graph, _, format, chip = build.request
        step = Step.INTERPRET if format == "tflite" else Step.SIMULATE
        if format == "nbg":
            # A new simulator, which knows no more of the binary than an application would.
            (self._folder / "ports.txt").write_text(build.ports.for_simulator())
            with self._simulator(chip) as simulator:
                self._ask(simulator, "binary", step)
        elif format == "c":
            self._ask(self._driver(chip), "run", step)
        else:
            self._ask(self._vendor, "interpret", step)
        results = []
        for layer_id, (name, tensor) in zip(output_ids(graph), graph.outputs, strict=True):
            buffer, known = build.ports.outputs[layer_id], graph.type(tensor)
            assert known is not None
            content = (self._folder / f"out{buffer.place}").read_bytes()
            try:
                results.append(buffer.decode(content).reshape(known.shape))
            except ValueError:
                raise StepFailed(step, f"its {name} is not of the shape {known.shape}") from None
        return results

    def estimate(self, graph: Graph, chip: str) -> list[Operation]:
        """The driver's estimates. Nothing is simulated, so this is quick for large models too."""
        _, layers = self._compile(graph, chip)
        log = self._ask(self._driver(chip), "estimate", Step.PACK)
        return estimates.operations(log, layers, graph)

    def calibrate(self, graph: Graph, feeds: Feeds, scheme: str = "uint8") -> Graph:
        """The model as the vendor's quantizer leaves it after this one sample."""
        self._hand_over(graph, feeds)
        self._ask(self._vendor, f"calibrate,{scheme}", Step.CALIBRATE)
        ids, ranged = layer_ids(graph), files.load(self._folder / "model.json").nodes
        layers = {x.name: replace(x, quantization=ranged[ids[x.name]].quantization) for x in graph}
        return replace(graph, nodes=layers)

    def infer(self, graph: Graph, feeds: Feeds) -> list[Array]:
        """The model's outputs in the vendor's runtime."""
        self._hand_over(graph, feeds)
        self._ask(self._vendor, "infer", Step.INFER)
        with np.load(self._folder / "results.npz") as results:
            return list(results.values())

    @cached_property
    def _sdk(self) -> Sdk:
        return Sdk(self._sdk_source)

    @contextmanager
    def _simulator(self, chip: str) -> Iterator[Worker]:
        simulator = Worker([self._sdk.simulator], self._sdk.environment(chip), self._folder.parent)
        try:
            yield simulator
        finally:
            simulator.stop()

    def _driver(self, chip: str) -> Worker:
        """The one simulator for this chip that stays, with the shaders that it has compiled."""
        if chip not in self._drivers:
            self._drivers[chip] = self._cleanup.enter_context(self._simulator(chip))
        return self._drivers[chip]

    def _hand_over(self, graph: Graph, feeds: Feeds | None = None) -> None:
        """Writes the model anew, with ids for names.

        The vendor's loader runs what a .data file asks for, and its exporters paste names into C.
        """
        self.log = ""
        shutil.rmtree(self._folder, ignore_errors=True)
        described = files.save(graph, self._folder / "model")[0]
        model = json.loads(described.read_text())
        for layer_id, layer in model["Layers"].items():
            layer["name"] = layer_id
            layer.pop("netrans", None)
        described.write_text(json.dumps(model))
        if feeds is not None:
            ids = layer_ids(graph)
            arrays: dict[str, Any] = {ids[node_name(x)]: feeds[x] for _, x in graph.inputs}
            np.savez(self._folder / "feeds.npz", **arrays)

    def _compile(self, graph: Graph, chip: str) -> tuple[Path, dict[str, Node]]:
        """Returns the folder of the C sources, and the layer behind each of their uids."""
        sdk, project = self._sdk, self._folder / "project"
        self._hand_over(graph)
        self._ask(self._vendor, f"export_c,{chip}", Step.EXPORT)
        with stage(Step.COMPILE.value[0]):
            errors = sdk.compile(project, self._folder / "model.so")
        self.log += errors
        if errors:
            raise StepFailed(Step.COMPILE, re.findall(r"error: (.*)|\Z", errors)[0] or errors)
        shutil.copyfile(project / "model.export.data", self._folder / "model.export.data")
        layers = {layer_id: graph.nodes[name] for name, layer_id in layer_ids(graph).items()}
        for layer_id, port in zip(output_ids(graph), graph.outputs, strict=True):
            layers[layer_id] = graph.producer(port.tensor)
        return project, estimates.layers_by_uid(project, layers)

    def _feed(self, found: Ports, graph: Graph, feeds: Feeds) -> None:
        ids = layer_ids(graph)
        for _, tensor in graph.inputs:
            if buffer := found.inputs.get(ids[node_name(tensor)]):
                (self._folder / f"in{buffer.place}").write_bytes(buffer.encode(feeds[tensor]))

    def _ask(self, worker: Worker, command: str, step: Step) -> str:
        with stage(step.value[0]):
            reply = worker.ask(command, self._folder, self._timeout)
        self.log += f"{reply.log}\n{reply.failure}\n"
        if "not found GPU configuration" in reply.log:  # and it goes on as another chip
            worker.stop()
            raise NetransError("this SDK does not know the chip")
        if reply.failure:
            raise StepFailed(step, reply.reason, reply.timed_out)
        return reply.log


def _named(found: Ports, graph: Graph) -> Ports:
    """The buffers under the model's own names. Raises StepFailed unless they are the model's."""
    ids = layer_ids(graph)
    inputs = {ids[node_name(port.tensor)]: port for port in graph.inputs}
    outputs = dict(zip(output_ids(graph), graph.outputs, strict=True))
    if added := found.inputs.keys() - inputs.keys():
        raise StepFailed(Step.EXPORT, f"it adds the input {min(added)}")
    if lost := outputs.keys() - found.outputs.keys():
        raise StepFailed(Step.EXPORT, f"it loses the output {outputs[min(lost)].name}")

    def named(layer_id: str, buffer: Buffer) -> Buffer:
        if (port := inputs.get(layer_id) or outputs.get(layer_id)) is None:
            return buffer
        known = graph.type(port.tensor)
        assert known is not None
        if [n for n in buffer.shape if n != 1] != [n for n in known.shape if n != 1]:
            sizes = f"{list(buffer.shape)}, not {list(known.shape)}"
            raise StepFailed(Step.EXPORT, f"it gives {port.name} the shape {sizes}")
        return replace(buffer, name=port.name)

    return Ports(*({key: named(key, x) for key, x in side.items()} for side in found))
