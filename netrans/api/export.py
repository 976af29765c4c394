"""Export an ACU model with the vendor's toolchain, and run what it built."""

import logging
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from netrans.acu import files, runtime
from netrans.acu.state import run_steps, steps_in
from netrans.api.model import feeds_for
from netrans.check.compare import Comparison
from netrans.check.precision import first_overflow
from netrans.check.samples import model_samples
from netrans.ir.counterpart import Counterpart
from netrans.ir.graph import Graph, Node
from netrans.ir.source import Feeds
from netrans.ir.traversal import downstream
from netrans.optimize.cost import cost
from netrans.options import PathLike
from netrans.rulebook.targets import ILLEGAL, ask, complaint, find_chip
from netrans.support import text
from netrans.support.errors import NetransError, listed
from netrans.toolchain import faults, manifest
from netrans.toolchain.estimates import LayerCost, by_layer
from netrans.toolchain.ports import Buffer
from netrans.toolchain.session import FORMATS, NeedsCpu, Request, Toolchain

log = logging.getLogger(__name__)

_SIMULATED_MACS_PER_MINUTE = 4e8
_COSTLIEST_SHOWN = 5


class ExportError(NetransError):
    """The toolchain failed, or what it built gives other numbers than the model."""

    def __init__(self, message: str, layers: Sequence[str], log: Path) -> None:
        super().__init__(f"{message}\nNothing was exported. The toolchain's log is {log}")
        self.layers, self.log = tuple(layers), log
        """The ids of the layers at fault, if they were found."""


@dataclass(frozen=True)
class Export:
    path: Path
    """The binary, the TFLite file, or the main source of the C project."""
    manifest: Path
    inputs: tuple[Buffer, ...]
    outputs: tuple[Buffer, ...]
    """Both in the export's order."""
    state: tuple[tuple[Buffer, Buffer], ...]
    """Each output that holds state, with the input that takes it in the next run."""
    checked: tuple[Comparison, ...]
    """Each output of the export against that of `Model.run`; empty if it was not run."""
    cycles: int
    """The driver's estimate for one run; 0 for TFLite."""
    costs: tuple[LayerCost, ...]
    """The costliest layer first."""

    def __str__(self) -> str:
        lines = [
            f"{role:6} {x.place}  {x.name or '(added by the exporter)'}  {x.dtype}{list(x.shape)}"
            + (f"  scale {x.scale:.6g}  zero point {x.zero_point}" if x.scale else "")
            for role, side in (("input", self.inputs), ("output", self.outputs))
            for x in side
        ]
        lines += [f"state: output {new.place} feeds input {old.place}" for new, old in self.state]
        if self.cycles:
            lines.append(f"{self.cycles:,} cycles by the driver's estimate; the costliest layers:")
            for x in self.costs[:_COSTLIEST_SHOWN]:
                share = f"{x.cycles:12,} {x.cycles / self.cycles:4.0%}"
                lines.append(f"{share}  {x.layer_id} ({x.kind}) on the {', '.join(x.units)}")
        where = "in the interpreter" if self.path.suffix == ".tflite" else "on the simulator"
        lines += [f"{where}, {x.name} agrees: {x.detail}" for x in self.checked]
        lines.append(f"wrote {self.path} and {self.manifest}")
        return text.lines(lines)


def export(
    converted: PathLike,
    folder: PathLike,
    *,
    chip: str | None = None,
    format: str = "nbg",
    toolchain: PathLike | None = None,
    sdk: PathLike | None = None,
    arrays: Mapping[str, ArrayLike] | None = None,
    check: bool = True,
) -> Export:
    """Build PREFIX.json as an NPU binary, a C project or a TFLite file, and write it in `folder`.

    It is first run on `arrays`, or on seeded inputs. Raises ExportError, and writes nothing, if
    the build fails or its results differ from those of `Model.run`.
    """
    graph = files.load(Path(converted))
    request = Request(graph, _feeds(graph, arrays), format, _chip_for(graph, format, chip))
    with Toolchain(toolchain, sdk) as session:
        return export_layers(session, request, Path(folder), check)


def export_layers(toolchain: Toolchain, request: Request, folder: Path, run: bool = True) -> Export:
    minutes = cost(request.graph, request.graph.type).macs / _SIMULATED_MACS_PER_MINUTE
    if request.format == "nbg" and minutes >= 1:
        log.info("the driver simulates the model as it builds it, for about %.0f min", minutes)
    if run and request.format != "tflite" and minutes >= 1:
        log.info("checking it takes about %.0f min; --no-check skips that", minutes)
    outcome = faults.attempt(toolchain, request, run)
    if outcome.problem or (build := outcome.build) is None:
        raise _explained(outcome, faults.layers_at_fault(toolchain, outcome))
    if not run:
        log.warning("the export was not run, so its numbers may be wrong")
    described = manifest.write(build, folder, outcome.log, run)
    inputs, outputs = build.ports.in_order()
    return Export(
        path=described.with_suffix(""),
        manifest=described,
        inputs=inputs,
        outputs=outputs,
        state=tuple(manifest.state_links(build)),
        checked=tuple(outcome.checked),
        cycles=build.cycles,
        costs=tuple(by_layer(build.operations)),
    )


def _chip_for(graph: Graph, format: str, name: str | None) -> str:
    if format not in FORMATS:
        raise NetransError(f"the format is one of {', '.join(FORMATS)}, not {format}")
    if name is None and format != "tflite":
        raise NetransError("name the chip or the board with --chip; `netrans chips` lists them")
    if name is None or format == "tflite":
        return ""
    chip = find_chip(name)
    if graph.is_quantized_per_channel and "int8" not in chip.schemes:
        raise NetransError(
            f"{chip.name} cannot run weights with a scale for each channel; "
            "give samples to quantize or to build, with --scheme uint8"
        )
    if graph.is_quantized_per_channel and "int8" not in chip.core_schemes:
        log.warning(
            "%s multiplies by weights with a scale for each channel on its shader, which is far "
            "slower than its cores; give samples to quantize or to build, with --scheme uint8",
            chip.name,
        )
    return chip.name


def _feeds(graph: Graph, arrays: Mapping[str, ArrayLike] | None) -> Feeds:
    if arrays is not None:
        given = feeds_for(graph, arrays)
        *_, (feeds, _) = run_steps(graph, steps_in(graph, given) or [given])
        return runtime.accepted(graph, feeds)
    reason = "its results are not finite"
    for feeds in model_samples(graph):
        try:
            results = runtime.run(graph, feeds, [port.tensor for port in graph.outputs])
        except NetransError as error:
            reason = str(error)
            continue
        if not any(np.isnan(result).any() for result in results):
            return runtime.accepted(graph, feeds)
    raise NetransError(f"random inputs do not suit the model ({reason}); give export real ones")


def _explained(outcome: faults.Outcome, layers: Sequence[Node]) -> ExportError:
    with tempfile.NamedTemporaryFile("wb", prefix="netrans-", suffix=".log", delete=False) as saved:
        saved.write(outcome.log.encode())
    (graph, feeds, format, chip), lines = outcome.request, [outcome.problem]
    lines += [f"  at the layer {x.name} ({x.op}), from {listed(x.sources)}" for x in layers]
    if isinstance(outcome.failure, NeedsCpu):
        lines.append("To keep it, export the C project, which may use the CPU: --format c")
        if cut := _cut_before(graph, layers):
            cut = "--before-nms" if any(layer.op == "nms" for layer in layers) else cut
            lines.append(f"To leave it to your application, convert with: {cut}")
    elif rejected := ask(ILLEGAL, graph, chip or format):
        tensor, what = rejected[0]
        option = f"--chip {chip}" if chip else "--target tflite"
        lines.append(f"At {graph.producer(tensor).name}, {complaint(chip or format, what)}.")
        lines.append(f"With {option}, convert writes another form wherever there is one.")
    elif chip and (overflow := first_overflow(graph, feeds)):
        layer, value = overflow
        lines.append(f"On these inputs, {layer.name} reaches {value:.3g}; float16 ends at 65504.")
        lines.append("Give export real inputs, or quantize the model.")
    return ExportError(text.lines(lines), [layer.name for layer in layers], Path(saved.name))


def _cut_before(graph: Graph, layers: Sequence[Node]) -> str:
    """The options of `convert` that end the model just before these layers, if there are any."""
    left_out = downstream(graph, [tensor for layer in layers for tensor in layer.outputs])
    names, seen = [], set()
    pending = [port.tensor for port in reversed(graph.outputs)]
    while pending:
        if (tensor := pending.pop()) not in seen and (layer := graph.producer(tensor)).inputs:
            seen.add(tensor)
            original = dict(zip(layer.outputs, layer.computes, strict=False)).get(tensor)
            if original and tensor not in left_out:
                names.append(Counterpart.of(original).tensor)
            else:
                pending += reversed(layer.inputs)
    return shlex.join(word for name in names for word in ("--output", name))
