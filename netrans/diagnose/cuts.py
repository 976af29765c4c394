"""Proposes options that leave out a head or a tail which does not convert, once it tried them."""

import json
import os
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from netrans.acu.assemble import assemble
from netrans.diagnose.ends import Divider, is_open, weights
from netrans.ir.graph import Node
from netrans.ir.source import Source
from netrans.lower.lowering import Lowering
from netrans.matcher.match import LEAF_OPS
from netrans.options import AnyModel, Options
from netrans.prepare.calls import Library
from netrans.prepare.cut import tensor_names
from netrans.prepare.frontier import post_processing
from netrans.prepare.inputs import spelt
from netrans.support.errors import NetransError
from netrans.support.log import muted

_SHARE_KEPT = 0.75  # of the weights; a cut that keeps less leaves out the network, not an end
_TRIALS = 5  # a trial may show blockers that an unknown shape had hidden


@dataclass(frozen=True)
class ProposedCut:
    """Values for `inputs` and `outputs` with which the model converts."""

    inputs: tuple[str, ...]
    """A size that the model does not tell is a `?`, and a whole shape `[...]`."""
    outputs: tuple[str, ...]
    left_out: str
    """`head`, `tail` or `NMS`, or two joined by `and`. For `NMS`, convert with `before_nms`."""
    command: str

    def __str__(self) -> str:
        lacks_sizes = any("?" in name or name.endswith("[...]") for name in self.inputs)
        fill = " (fill in the sizes; without them this could not be tried)" * lacks_sizes
        return f"To leave out the model's {self.left_out}{fill}:\n  {self.command}"


class CutSearch:
    """`lower` gives the lowering for some options, and the nodes that block it."""

    def __init__(
        self,
        model: AnyModel | Source,
        source: Source,
        whole: Lowering,
        lower: Callable[[Options], tuple[Lowering, Collection[Node]]],
    ) -> None:
        self._model, self._aliases, self._whole, self._lower = model, source.aliases, whole, lower
        self._inlined = Library(source.functions).inline(source.graph)
        self._trials_left = _TRIALS

    @muted()
    def propose(self, options: Options, blocked: Collection[Node]) -> ProposedCut | None:
        # An input that lacks its shape needs that, not a cut; one of strings has nothing to offer.
        if any(x.op in LEAF_OPS and x.attrs.get("dtype") != "string" for x in blocked):
            return None
        found = None
        if not options.before_nms and not post_processing(self._whole.graph).isdisjoint(blocked):
            found = self._tried(replace(options, before_nms=True), {"NMS"})
        return found or self._narrowed(options, set(), self._whole, blocked)

    def _narrowed(
        self, options: Options, left_out: set[str], lowering: Lowering, blocked: Collection[Node]
    ) -> ProposedCut | None:
        """A cut that leaves out these blockers as well."""
        graph, names = lowering.graph, tensor_names(self._inlined, self._aliases, lowering.trace)
        if not (ends := Divider(self._inlined, graph, names).ends(blocked)):
            return None
        if ends.inputs is not None:
            options, left_out = replace(options, inputs=ends.inputs), left_out | {"head"}
        if ends.outputs is not None:
            options = replace(options, outputs=tuple(ends.outputs), before_nms=False)
            left_out = left_out - {"NMS"} | {"tail"}
        elif not (options.outputs or options.before_nms):  # new inputs must not change the guess
            options = replace(options, outputs=tuple(port.name for port in graph.own_outputs))
        return self._tried(options, left_out)

    def _tried(self, options: Options, left_out: set[str]) -> ProposedCut | None:
        if not self._trials_left:
            return None
        self._trials_left -= 1
        try:
            lowering, blocked = self._lower(options)
            if not blocked:
                assemble(lowering.graph, lowering.selection)
        except NetransError:
            return None
        kept, total = (weights(x.graph, x.graph) for x in (lowering, self._whole))
        if kept < _SHARE_KEPT * total:
            return None
        lacks_sizes = "head" in left_out and any(map(is_open, options.inputs.values()))
        if all(lacks_sizes and node.op in LEAF_OPS for node in blocked):
            return self._proposal(options, lowering, left_out)
        return self._narrowed(options, left_out, lowering, blocked)

    def _proposal(self, options: Options, lowering: Lowering, left_out: set[str]) -> ProposedCut:
        unknown = "[...]" * ("head" in left_out)
        inputs = tuple(n + (unknown if x is None else spelt(x)) for n, x in options.inputs.items())
        parts = [x for x in ("head", "tail", "NMS") if x in left_out]
        command = shlex.join(_command(self._model, inputs, options))
        outputs = tuple(port.name for port in lowering.graph.own_outputs)
        return ProposedCut(inputs, outputs, " and ".join(parts), command)


def _command(model: AnyModel | Source, inputs: Iterable[str], options: Options) -> Iterator[str]:
    path = "MODEL" if isinstance(model, Source) or callable(model) else os.fspath(model)
    yield from ("netrans", "convert", path, *["--before-nms"] * options.before_nms)
    yield from ["--keep-state"] * options.keep_state
    flags: dict[str, Iterable[object]] = {
        "--input": inputs,
        "--output": options.outputs,
        "--fix": [f"{x}={json.dumps(np.asarray(v).tolist())}" for x, v in options.fix.items()],
        "--signature": filter(None, [options.signature]),
        "--tag": options.tags,
        "--rules": options.rules,
        "--rulers": options.rulers,
        "--disable": options.disable,
        "--trust": options.trust,
        "--target": {options.target} - {Options().target},
        "--chip": filter(None, [options.chip]),
    }
    for flag, values in flags.items():
        for value in values:
            yield from (flag, str(value))
