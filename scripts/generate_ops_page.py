"""Write docs/ops.md from the op table and the shipped rules.

    python -m scripts.generate_ops_page

Which operands must be constants is found by converting small graphs.
"""

import logging
import tempfile
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from netrans import rulebook
from netrans.authoring.patterns import Library
from netrans.datalog.syntax import Call, Expr, Operator, children, is_operator, walk
from netrans.errors import Refusal
from netrans.graph.model import Graph, Node, Port
from netrans.graph.rules import CompiledRule, layer_calls
from netrans.tf.ops import op_names
from netrans.tf.prepare import REMOVED_OPS
from netrans.tf.signatures import definition, signature
from scripts.fuzzing import judge
from scripts.fuzzing.draft import Case
from scripts.fuzzing.graphs import graph_of

PAGE = Path(__file__).resolve().parents[1] / "docs" / "ops.md"
PROBES = 3

LIMITS = {
    "AudioSpectrogram": "windows of at most 8,192",
    "BatchToSpaceND SpaceToBatchND": "blocks on at most 3 axes",
    "BitwiseAnd": "one mask of the lowest bits",
    "ComplexAbs Imag Real RFFT": "only as Real, Imag or ComplexAbs of an RFFT of at most 8,192",
    "Cumprod CumulativeLogsumexp": "an axis of at most 1,024",
    "Dilation2D EuclideanNorm": "floats",
    "DynamicStitch ParallelDynamicStitch": "the indices leave no gap",
    "Erfc": "results below 1e-7 become 0",
    "FusedPadConv2D": "a batch of 1",
    "InTopK InTopKV2": "finite predictions",
    "Invert": "signed integers",
    "LeftShift RightShift": "one count",
    "MatrixDiagPartV2 MatrixDiagPartV3 MatrixDiagV2 MatrixDiagV3": "one diagonal",
    "MatrixSetDiagV2 MatrixSetDiagV3": "one diagonal",
    "NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3": "padded with zeros",
    "NonMaxSuppressionV4 NonMaxSuppressionV5": "padded with zeros",
    "StridedSlice": "bounds from run time only if each axis is whole or a single index",
}

TEXT = """\
# Supported ops

<!-- Written by `python -m scripts.generate_ops_page`. -->

netrans converts or folds {total} TensorFlow ops, each tested against TensorFlow, and resolves
{removed_count} more while it prepares the graph. Every shape must be static. For any other op,
[write a rule](tutorial.md).

## Converted

These are the plain rules, which `netrans rules show NAME` prints. Larger patterns, such as a
convolution with its bias, take over where they match. An operand counts as a constant if it follows
from constants and shapes.

| Op | Rules | Layers | Must be constant | Other limits |
|---|---|---|---|---|
{rows}

## Folded

Any op above folds if all its operands are constants. These convert only then:

{folded}.

## Resolved in preparation

Control flow, tensor lists, identities and ops that only read a shape leave no layer.

{removed}.
"""

Spelling = tuple[str, ...]


def spellings(literal: Expr, library: Library, inside: frozenset[str]) -> set[Spelling]:
    """The ops that a literal asks for, in each of its ways to hold that takes at most one."""
    if is_operator(literal, "="):
        ops = [x.name for x in walk(literal) if isinstance(x, Call) and definition(x.name)]
        return {tuple(ops)} if len(ops) < 2 else set()
    if is_operator(literal, "or"):
        return {x for side in children(literal) for x in spellings(side, library, inside)}
    if is_operator(literal, ","):
        found: set[Spelling] = {()}
        for part in children(literal):
            ways = spellings(part, library, inside)
            found = {a + b for a in found for b in ways if len(a + b) < 2}
        return found
    if isinstance(literal, Call) and (clauses := library.clauses(literal)):
        bodies = [Operator(x.span, ",", x.body) for x in clauses if literal.name not in inside]
        return {x for body in bodies for x in spellings(body, library, inside | {literal.name})}
    return {()}


def plain_rules() -> dict[str, list[CompiledRule]]:
    """By op family, the rules that can match one node of it alone."""
    shipped = rulebook.shipped()
    library = Library(shipped.program, ())
    found: dict[str, list[CompiledRule]] = {}
    for rule in shipped.rules:
        if rule.syntax.phase == "lower":
            body = Operator(rule.syntax.span, ",", rule.syntax.body)
            for op in {family(op) for ops in spellings(body, library, frozenset()) for op in ops}:
                found.setdefault(op, []).append(rule)
    return found


def family(op: str) -> str:
    known = signature(op)
    return known.family if known else op


def layers_of(rule: CompiledRule) -> Iterator[str]:
    for action in rule.syntax.actions:
        if is_operator(action, "="):
            yield from (call.name for call in layer_calls(children(action)[1]))


def operand_names(node: Node) -> list[str]:
    known = definition(node.op)
    assert known
    lists = [argument for argument in known.inputs if argument.length in ("N", argument.dtype)]
    spare = len(node.inputs) - len(known.inputs) + len(lists)
    counts = [spare // len(lists) if x in lists else 1 for x in known.inputs]
    return [x.name for x, count in zip(known.inputs, counts, strict=True) for _ in range(count)]


def fed(case: Case, constant: Node) -> Case:
    """The case with an input in place of a constant."""
    tensor, graph = constant.outputs[0], case.graph
    nodes = {**graph.nodes, constant.name: replace(constant, op="Placeholder", blobs={})}
    inputs = (*graph.inputs, Port(tensor, tensor))
    return Case(
        Graph(nodes, inputs, graph.outputs), {**case.feeds, tensor: constant.blobs["value"]}
    )


def converts(case: Case, path: Path) -> bool:
    try:
        judge.converted(case, path, 0)
    except Refusal:
        return False
    return True


def operands(op: str, path: Path) -> dict[str, bool]:
    """For each operand, whether it may come at run time."""
    free: dict[str, bool] = {}
    for seed in range(PROBES):
        case = graph_of([op], f"{op}{seed}")
        node = next(node for node in case.graph if node.op == op)
        for name, tensor in zip(operand_names(node), node.inputs, strict=False):
            if not free.get(name):
                producer = case.graph.producer(tensor)
                free[name] = converts(fed(case, producer) if producer.blobs else case, path)
    return free


def listed(names: list[str]) -> str:
    return textwrap.fill(", ".join(f"`{name}`" for name in names), 100)


def page() -> str:
    rules, rows, folded = plain_rules(), [], []
    limits = {op: text for ops, text in LIMITS.items() for op in ops.split()}
    tabled = [op for op in op_names() if op not in REMOVED_OPS]
    with tempfile.TemporaryDirectory() as folder:
        for op in tabled:
            own = rules.get(family(op), [])
            if not own and op not in limits:
                folded.append(op)
                continue
            free = operands(op, Path(folder, "probe.pb"))
            cells = (
                [f"`{op}`"],
                [rule.name for rule in own],
                sorted({layer for rule in own for layer in layers_of(rule)} - {"variable", "_"}),
                [name for name in free if not free[name]],
                [limits.get(op, "")],
            )
            rows.append(f"| {' | '.join(map(', '.join, cells))} |")
    return TEXT.format(
        total=len(tabled),
        removed_count=len(REMOVED_OPS),
        rows="\n".join(rows),
        folded=listed(folded),
        removed=listed(sorted(REMOVED_OPS)),
    )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    PAGE.write_text(page(), encoding="utf-8")
