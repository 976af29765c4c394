"""Convert many models, export them, and run them on the NPU's simulator or in TFLite's interpreter.

    python -m scripts.check_exports --fuzz 2000
    python -m scripts.check_exports --rules '*' --every
    python -m scripts.check_exports --on tflite --scheme uint8 --cases tests/corpus/*

Chips and schemes take turns. A float model must give TensorFlow's numbers. A quantized one is
calibrated on its own inputs, and must give those of `netrans run`.
The exit status is 1 if any model is wrong or fails to export, and convert gave no warning.
"""

import argparse
import logging
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, product
from pathlib import Path

import numpy as np

from netrans.acu import files, runtime
from netrans.api.quantization import quantize
from netrans.ir.graph import Array, Graph, Node
from netrans.optimize.legalize import illegal_layers
from netrans.options import ModelOptions
from netrans.rulebook.targets import find_chip
from netrans.support.errors import NetransError
from netrans.toolchain.session import Toolchain
from scripts.exporting import subjects
from scripts.exporting.batches import Fault, Member, Setting, export_all
from scripts.exporting.subjects import Subject

CHIPS = ("VIP9000NANOS_PID0XC5", "VIP8000NANOSI_PLUS_PID0X9F", "VIPNANOQI_PID0X88")
SCHEMES = ("float", "uint8")
FAULTS = ("WRONG", "FAILS")
SECONDS_PER_STEP = 900


class Sweep:
    def __init__(self, toolchain: Toolchain, batch: int, cache: Path | None) -> None:
        self._toolchain, self._batch, self._cache = toolchain, batch, cache
        self._known = set(cache.read_text().split() if cache and cache.exists() else ())
        self.verdicts: Counter[str] = Counter()

    def check(self, given: Iterable[Subject], setting: Setting) -> None:
        batch: list[Member] = []
        arrives_quantized = setting.scheme != "float" and not setting.by_vendor
        for subject in given:
            if isinstance(found := _converted(subject, setting), str):
                self.verdicts[found] += 1
            elif found.digest(setting) in self._known:
                self.verdicts["right"] += 1
            elif found.graph.is_quantized != arrives_quantized:
                # The exporters treat a quantized graph differently, so a batch is of one sort.
                self._export([found], setting)
            else:
                batch.append(found)
            if sum(len(member.graph.nodes) for member in batch) >= self._batch:
                self._export(batch, setting)
                batch = []
        if batch:
            self._export(batch, setting)

    def _export(self, members: Sequence[Member], setting: Setting) -> None:
        for member, fault in export_all(self._toolchain, members, setting):
            verdict = FAULTS[bool(fault.outcome.failure)] if fault else "right"
            self.verdicts[verdict] += 1
            if fault:
                print(f"{verdict} {member.name}, {setting}: {_described(fault)}", flush=True)
            elif self._cache:
                with self._cache.open("a") as file:
                    print(member.digest(setting), file=file)


def _converted(subject: Subject, setting: Setting) -> Member | str:
    """The model, or the reason for which it is not exported."""
    target: ModelOptions = {"chip": setting.chip} if setting.chip else {"target": "tflite"}
    try:
        layers = subject.layers(target)
        if illegal_layers(layers, setting.chip or "tflite"):
            return "warned of"
        if not (layers.inputs and any(layer.inputs for layer in layers)):
            return "constant"
        if setting.scheme != "float" and not setting.by_vendor:
            layers = _quantized(layers, subject.inputs, setting.scheme)
    except NetransError:
        return "refused"
    member = Member.of(subject.name, layers, subject.inputs, subject.expected)
    largest = np.finfo("float16" if setting.chip else "float32").max
    values = (x for _, x in runtime.trace(member.graph, member.feeds) if x.dtype.kind == "f")
    return member if all(np.all(np.abs(x) <= largest) for x in values) else "out of range"


def _quantized(layers: Graph, inputs: Sequence[Array], scheme: str) -> Graph:
    with tempfile.TemporaryDirectory() as folder:
        sample = {f"in{place}": x[None] for place, x in enumerate(inputs)}
        quantize(files.save(layers, Path(folder, "float"))[0], sample, scheme=scheme)
        return files.load(Path(folder, f"float_{scheme}.json"))


def _described(fault: Fault) -> str:
    graph = fault.outcome.request.graph
    lines = [_layer_text(graph, layer) for layer in fault.layers]
    return "\n    ".join([fault.outcome.problem, *lines])


def _layer_text(graph: Graph, layer: Node) -> str:
    operands = [f"{graph.producer(x).op} {graph.type(x)}" for x in layer.inputs]
    parameters = [f"{name}: {value}" for name, value in layer.attrs.items()]
    return f"{layer.op}({', '.join(operands + parameters)}) -> {', '.join(map(str, layer.types))}"


def _subjects(args: argparse.Namespace) -> Iterator[tuple[int, Subject]]:
    return chain(
        subjects.examples(args.rules) if args.rules else (),
        subjects.fuzzed(range(args.seed, args.seed + args.fuzz)),
        subjects.cases(args.cases),
    )


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--fuzz", type=int, default=0, metavar="COUNT")
    parser.add_argument("--seed", type=int, default=0, help="the number of the first graph")
    parser.add_argument("--rules", nargs="+", metavar="GLOB", help="names of rules or rule files")
    parser.add_argument("--cases", nargs="+", default=[], type=Path, metavar="FOLDER")
    parser.add_argument("--on", nargs="+", default=CHIPS, metavar="CHIP", help="or tflite")
    parser.add_argument("--scheme", nargs="+", default=SCHEMES, choices=(*SCHEMES, "int8", "int16"))
    parser.add_argument("--by-vendor", action="store_true", help="use the vendor's quantizer")
    parser.add_argument("--every", action="store_true", help="each model on each chip and scheme")
    parser.add_argument("--batch", type=int, default=50, help="layers in one export")
    parser.add_argument("--cache", type=Path, help="a file that remembers the right ones")
    args = parser.parse_args()

    logging.disable(logging.WARNING)
    chips = ["" if name == "tflite" else find_chip(name).name for name in args.on]
    settings = [Setting(*pair, args.by_vendor) for pair in product(chips, args.scheme)]
    with Toolchain(timeout=SECONDS_PER_STEP) as toolchain:
        sweep, numbered = Sweep(toolchain, args.batch, args.cache), list(_subjects(args))
        for turn, setting in enumerate(settings):
            # The turns slip, or they would keep step with the fuzzer's kinds of graph and levels.
            own = (x for n, x in numbered if args.every or (n + n // 18) % len(settings) == turn)
            sweep.check(own, setting)
    print(", ".join(f"{count} {verdict}" for verdict, count in sweep.verdicts.most_common()))
    return int(any(verdict in sweep.verdicts for verdict in FAULTS))


if __name__ == "__main__":
    sys.exit(main())
