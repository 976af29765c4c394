"""Reductions, rankings and scans."""

import numpy as np

from scripts.fuzzing.draft import AXES, FLOAT, NUMBER, SIGNED, Draft
from scripts.fuzzing.draws.table import draws

_DTYPES = {"All": ["bool"], "Any": ["bool"], "Max": NUMBER, "Min": NUMBER, "EuclideanNorm": FLOAT}


@draws("Sum Mean Prod Max Min All Any EuclideanNorm")
def _reduction(d: Draft, op: str) -> None:
    within = (-1.5, 1.5) if op == "Prod" else None
    x = d.tensor(_DTYPES.get(op, SIGNED), within=within, empty=op in ("Sum", "Prod", "All", "Any"))
    axes = d.axes(x.rank)
    d.add(op, x, d.ints(axes[0] if len(axes) == 1 and d.chance() else axes), keep_dims=d.chance())


draws("L2Loss")(lambda d, op: d.add(op, d.tensor()))
draws("Softmax LogSoftmax")(lambda d, op: d.add(op, d.tensor(ranks=AXES)))


@draws("ArgMax ArgMin")
def _position(d: Draft, op: str) -> None:
    x = d.tensor((*SIGNED, "uint8", "bool"), AXES)
    d.add(op, x, d.axis(x.rank), output_type=d.pick("int32", "int64"))


@draws("Cumsum Cumprod CumulativeLogsumexp")
def _scan(d: Draft, op: str) -> None:
    x = d.tensor(SIGNED if op.startswith("Cums") else FLOAT, AXES, (-3, 3))
    d.add(op, x, d.axis(x.rank), exclusive=d.chance(0.4), reverse=d.chance())


@draws("TopKV2 TopK NthElement")
def _top(d: Draft, op: str) -> None:
    x = d.tensor((*SIGNED, "uint8"), AXES)
    k = d.randint(1, x.shape[-1])
    if op == "NthElement":
        d.add(op, x, k - 1, reverse=d.chance())
    elif op == "TopK":
        d.add(op, x, k=k)
    else:
        d.add(op, x, k, index_type=d.pick("int32", "int64"))


@draws("InTopK InTopKV2")
def _in_top(d: Draft, op: str) -> None:
    x = d.tensor(ranks=[2])
    targets, k = d.indices(x.shape[:1], x.shape[1] + 1, low=-1), d.randint(1, 3)
    if op == "InTopK":
        d.add(op, x, targets, k=k)
    else:
        d.add(op, x, targets, d.constant(k, targets.dtype))


@draws("SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits")
def _entropy(d: Draft, op: str) -> None:
    x = d.tensor(ranks=[2])
    sparse = op.startswith("Sparse")
    d.add(op, x, d.indices(x.shape[:1], x.shape[1]) if sparse else d.shaped(x.shape, within=(0, 1)))


@draws("LowerBound UpperBound")
def _search(d: Draft, op: str) -> None:
    x = d.tensor(SIGNED, [2])
    rows = np.sort(d.random_array((x.shape[0], d.randint(1, 5)), x.dtype, -3, 3))
    d.add(op, d.given(rows), x, out_type=d.pick("int32", "int64"))
