"""One model with its options, and the stages of its conversion, each computed when first needed."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from netrans.acu import files
from netrans.acu.assemble import assemble
from netrans.acu.state import with_first_values
from netrans.check.validator import Validator
from netrans.diagnose.notes import note_nms, note_unrolled
from netrans.frontends import read_model
from netrans.ir.graph import Graph, Quantization
from netrans.ir.source import Source
from netrans.lower.lowering import Lowering, cut_of, lower
from netrans.matcher.rules import RuleSet
from netrans.optimize.rewriter import improve, optimize
from netrans.options import AnyModel, ModelOptions, Options
from netrans.prepare import prepare
from netrans.quantizer.partial import with_float16
from netrans.quantizer.propagation import move_to_ports, propagate, with_coded_inputs
from netrans.rulebook.loading import rules_in_force
from netrans.rulebook.targets import find_chip
from netrans.support.errors import Blocker, NetransError, Refusal
from netrans.support.progress import stage

if TYPE_CHECKING:
    from netrans.diagnose.cuts import ProposedCut


class Job:
    def __init__(self, model: AnyModel | Source, options: ModelOptions | None = None) -> None:
        self.model = model
        self.options = Options.of(options or {})
        if self.options.chip is not None:
            self.options = replace(self.options, chip=find_chip(self.options.chip).name)
        self.validator = Validator(self.options.trust)

    @cached_property
    @stage("loading rules")
    def rulesets(self) -> tuple[RuleSet, ...]:
        return rules_in_force(self.options)

    @cached_property
    def converted(self) -> Graph | None:
        """The model's layers, if what was given is an ACU model and not a source."""
        if not self._is_converted:
            return None
        given = self.options
        is_cut = given.inputs or given.outputs or given.before_nms
        if is_cut or given.fix or given.signature or given.tags or given.keep_state:
            raise NetransError(f"{self.model} is converted already, so it cannot be cut or pinned")
        return files.load(Path(str(self.model)))

    @property
    def _is_converted(self) -> bool:
        with suppress(OSError, ValueError):
            if isinstance(self.model, str | os.PathLike) and Path(self.model).is_file():
                return files.layers.KIND.includes(Path(self.model))
        return False

    @cached_property
    @stage("reading the model")
    def source(self) -> Source:
        if isinstance(self.model, Source):
            return self.model
        if self._is_converted:
            raise NetransError(f"{self.model} is converted already; give its source")
        options = self.options
        return read_model(
            self.model,
            signature=options.signature,
            tags=options.tags,
            keep_state=options.keep_state,
        )

    @cached_property
    @stage("preparing the graph")
    def prepared(self) -> Graph:
        """The prepared graph, with no rule applied."""
        return prepare(self.source, cut_of(self.options))

    @cached_property
    @stage("matching rules")
    def lowering(self) -> Lowering:
        rulesets = self.rulesets  # a fault in a rule file shows before a slow read
        return lower(self.source, rulesets, self.options, self.validator)

    @cached_property
    @stage("looking for blockers")
    def diagnosis(self) -> "tuple[tuple[Blocker, ...], ProposedCut | None]":
        """What blocks conversion, and a cut that avoids it."""
        lowering = self.lowering
        if not (lowering.selection.uncovered or any(x.problem for x in lowering.graph)):
            return (), None
        from netrans.diagnose.refusal import diagnose  # a conversion that succeeds never loads it

        return diagnose(self.model, self.source, lowering, self.rulesets, self.options)

    @cached_property
    def lowered(self) -> Graph:
        """The layers before any optimization. Raises Refusal."""
        blockers, cut = self.diagnosis
        if blockers:
            raise Refusal(blockers, str(cut or ""))
        note_unrolled(self.lowering.graph, self.lowering.selection.chosen)
        if self.options.target == "npu":
            note_nms(self.lowering.graph)
        return assemble(self.lowering.graph, self.lowering.selection)

    def layers(self, level: int = 1, input_codes: Sequence[Quantization] = ()) -> Graph:
        """The finished model. With `input_codes`, its inputs take codes with those parameters."""
        graph = self.exact_layers(level, input_codes)
        return graph if self.options.target == "tflite" else with_float16(graph)

    @stage("optimizing")
    def exact_layers(self, level: int = 1, input_codes: Sequence[Quantization] = ()) -> Graph:
        """The same, before what a quantized model leaves in float is rounded to float16."""
        graph, target = self.lowered, self.options.narrowest_target
        if level and {"quantization", "permute"} <= {layer.op for layer in graph}:
            # A permute can pass a rounding only while that is a layer, and not an entry on a port.
            graph = improve(graph, self.rulesets, target, self.validator.check)
        graph = optimize(move_to_ports(graph), self.rulesets, level, target, self.validator.check)
        graph = with_first_values(graph, self.lowering.graph.state)
        return propagate(with_coded_inputs(graph, input_codes))
