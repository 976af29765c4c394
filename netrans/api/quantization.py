"""Quantize an ACU model on samples, and tell what that costs in accuracy."""

import logging
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Unpack

from netrans.acu import files
from netrans.acu.files import inputmeta
from netrans.acu.files.inputmeta import InputMeta
from netrans.api.model import ends_in_slash, feeds_for
from netrans.ir.graph import Graph, node_name
from netrans.options import PathLike
from netrans.quantizer import page
from netrans.quantizer.calibration import Split, calibrate
from netrans.quantizer.parameters import Scheme
from netrans.quantizer.partial import without_float16
from netrans.quantizer.precision import Pins
from netrans.quantizer.report import QuantizationReport, describe
from netrans.quantizer.samples import Samples, from_arrays, from_path
from netrans.quantizer.search import search
from netrans.rulebook.targets import find_chip
from netrans.support.atomic import write_files
from netrans.support.errors import NetransError, UsageError, did_you_mean
from netrans.support.progress import stage
from netrans.support.text import counted, short_name

log = logging.getLogger(__name__)

MIN_SQNR = 20.0
_FEW_SAMPLES = 10

AnySamples: TypeAlias = PathLike | Mapping[str, ArrayLike]


class QuantizeOptions(TypedDict, total=False):
    """The keyword arguments that `quantize` and `build` share."""

    scheme: str | None
    """`uint8`, `int8` or `int16`. By default the chip's best, or else `uint8`, which all run."""
    min_sqnr: float
    """The budget: the least SQNR of each output, in dB."""
    mixed: bool
    """Whether layers may go to 16 bits to meet the budget; by default they may."""
    wide: Sequence[str]
    narrow: Sequence[str]
    """Layers to keep in 16 bits, and in 8: by id or by source node, with `*` and `?`."""
    html: PathLike | None
    """Where to write the report as a page. It is written even if the budget is missed."""


class AccuracyError(NetransError):
    """No quantized model is within the budget. `report` is that of the widest one allowed."""

    def __init__(self, report: QuantizationReport) -> None:
        super().__init__(f"{report.verdict}; no model was written\n{report}\n{report.advice}")
        self.report = report


def quantize(
    converted: PathLike,
    samples: AnySamples,
    prefix: PathLike | None = None,
    *,
    chip: str | None = None,
    **options: Unpack[QuantizeOptions],
) -> QuantizationReport:
    """Quantize PREFIX.json, and write it under `prefix`: by default PREFIX_SCHEME.

    `samples` is a folder of pictures or .npy files, a list of such files, a .npz file, or arrays
    by input. Raises AccuracyError, and writes no model, if the budget cannot be met.
    """
    source = Path(converted)
    graph = without_float16(_quantizable(files.load(source), source))
    scheme = scheme_for(options.get("scheme"), chip, graph.is_quantized_per_channel)
    target, pins = _target(source, prefix, scheme), _pins(graph, scheme, options)
    if not math.isfinite(min_sqnr := options.get("min_sqnr", MIN_SQNR)):
        raise UsageError(f"the least SQNR must be a number of dB, not {min_sqnr}")
    _check_scheme(graph, source, scheme)
    # A sum that overflows shows in the report, as an error past the budget.
    with opened_samples(graph, source, samples) as opened, np.errstate(all="ignore"):
        if len(opened) < _FEW_SAMPLES:
            few = counted(len(opened), "sample")
            log.warning("with %s, the ranges and the report are rough; give about 100", few)
        split = Split(opened, is_sequence=bool(graph.state))
        calibration = calibrate(graph, split, scheme, pins, min_sqnr)
        chosen = search(graph, calibration, split, pins, min_sqnr)
        report = describe(calibration, chosen, split, pins, min_sqnr)
    html = options.get("html")
    drawn = [page.output(Path(html), source.stem, report)] if html else []
    with stage("writing"):
        if not report.is_within_budget:
            write_files(drawn)
            raise AccuracyError(report.written_to([x.path for x in drawn]))
        beside = [inputmeta.copy(_meta_path(source), Path(f"{target}_inputmeta.yml")), *drawn]
        return report.written_to(files.save(chosen.graph, target, beside=beside))


def scheme_for(name: str | None, chip: str | None, is_per_channel: bool = False) -> Scheme:
    runs = find_chip(chip).schemes if chip else [scheme.value for scheme in Scheme]
    if name is None:
        is_fast = chip and "int8" in find_chip(chip).core_schemes
        return Scheme.INT8 if is_fast or (is_per_channel and "int8" in runs) else Scheme.UINT8
    if name not in runs:
        where = f"for {chip} " * bool(chip)
        raise NetransError(f"{where}the scheme is {' or '.join(runs)}, not {name}")
    return Scheme(name)


@contextmanager
def opened_samples(graph: Graph, source: Path, samples: AnySamples) -> Iterator[Samples]:
    if isinstance(samples, Mapping):
        yield from_arrays(graph, feeds_for(graph, samples))
    else:
        with from_path(graph, Path(samples), _input_metas(graph, source)) as opened:
            yield opened


def _meta_path(source: Path) -> Path:
    return source.with_name(f"{source.stem}_inputmeta.yml")


def _input_metas(graph: Graph, source: Path) -> list[InputMeta]:
    """How the files of each input are prepared; with no input meta, not at all."""
    path, metas = _meta_path(source), []
    stated = files.read_input_meta(path) if path.exists() else None
    for _, tensor in graph.own_inputs:
        known, layer_id = graph.type(tensor), node_name(tensor)
        assert known is not None
        if stated is not None and layer_id not in stated:
            raise NetransError(f"{path} says nothing of the input {layer_id}")
        try:
            metas.append(inputmeta.fitted(stated[layer_id] if stated else None, known))
        except NetransError as error:
            raise NetransError(f"{path}, {layer_id}: {error}") from None
    return metas


def _target(source: Path, prefix: PathLike | None, scheme: Scheme) -> Path:
    name = f"{source.stem}_{scheme.value}"
    target = source.with_name(name) if prefix is None else Path(prefix)
    if prefix is not None and (ends_in_slash(prefix) or target.is_dir()):
        target /= name
    elif target.suffix == ".json":
        target = target.with_suffix("")
    if os.path.realpath(f"{target}.data") == os.path.realpath(source.with_suffix(".data")):
        raise NetransError(f"that would replace the float model {source}; choose another prefix")
    return target


def _quantizable(graph: Graph, source: Path) -> Graph:
    if not graph.own_inputs:
        raise NetransError(f"{source} has no inputs to give samples to")
    if any(entry.qtype == "i16" for layer in graph for entry in layer.quantization.values()):
        raise NetransError(f"{source} is already quantized to 16 bits; give the float model")
    return graph


def _check_scheme(graph: Graph, source: Path, scheme: Scheme) -> None:
    if graph.is_quantized and scheme is Scheme.INT16:
        raise NetransError(f"{source} has its own 8-bit ranges, so its scheme is uint8 or int8")
    if graph.is_quantized_per_channel and scheme is Scheme.UINT8:
        log.warning("uint8 has one scale for a layer's weights, so trained ones are rounded anew")


def _pins(graph: Graph, scheme: Scheme, options: QuantizeOptions) -> Pins:
    narrow, wide = (_named(graph, x) for x in (options.get("narrow", ()), options.get("wide", ())))
    trained = frozenset(layer.name for layer in graph if layer.quantization)
    if both := sorted(wide & narrow):
        raise UsageError(f"{both[0]} cannot be both wide and narrow")
    if both := sorted(wide & trained):
        raise NetransError(f"{both[0]} was trained in 8 bits, so it cannot be wide")
    if scheme is Scheme.INT16:
        if narrow:
            raise UsageError("in the scheme int16, no layer is narrow")
        return Pins(frozenset(), frozenset(graph.nodes), is_mixed=True)
    return Pins(narrow | trained, wide, options.get("mixed", True))


def _named(graph: Graph, patterns: Sequence[str]) -> frozenset[str]:
    """The layers with these ids, or else those that come from these nodes."""
    found: set[str] = set()
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        matching = {pattern} & graph.nodes.keys() or {
            layer.name
            for layer in graph
            for name in (layer.name, *layer.sources)
            if any(x == pattern or fnmatchcase(x, pattern) for x in (name, short_name(name)))
        }
        if not matching:
            names = [name for layer in graph for name in (layer.name, *layer.sources)]
            raise NetransError(f"no layer is named {pattern}{did_you_mean(pattern, names)}")
        found |= matching
    return frozenset(found)
