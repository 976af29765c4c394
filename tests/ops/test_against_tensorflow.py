"""Every op of the table, on random operands: its kernel and its rules against TensorFlow."""

import numpy as np
import pytest

from netrans.ir.graph import TensorType
from netrans.ops import op_names
from netrans.ops.evaluate import evaluate
from netrans.support.errors import Refusal
from scripts.fuzzing import judge, oracle
from scripts.fuzzing.draft import Draft
from scripts.fuzzing.graphs import graph_of

pytest.importorskip("tensorflow")

SEEDS = 3
REFUSED = {
    *("BitwiseOr", "BitwiseXor", "Lgamma"),
    *("QuantizeAndDequantize", "QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3"),
    *("Conv3DBackpropInputV2", "_FusedBatchNormEx", "_FusedDepthwiseConv2dNative"),
    *("Bitcast", "ReverseSequence", "UnsortedSegmentMax", "UnsortedSegmentMin"),
}
"""The ops of which a sample is refused: no rule converts them, or it is past the limits of a rule
or of the NPU's integers."""


@pytest.mark.parametrize("op", op_names())
def test_op(op, tmp_path):
    refused = []
    for seed in range(SEEDS):
        case = graph_of([op], f"{op}{seed}")
        assert op in {node.op for node in case.graph}
        expected = oracle.expected(case)
        outputs = [port.tensor for port in case.graph.outputs]
        assert [case.graph.type(x) for x in outputs] == list(map(TensorType.of, expected))
        assert not judge.difference(case, evaluate(case.graph, case.feeds, outputs), expected)
        job = judge.job_for(case, tmp_path / f"{seed}.pb")
        try:
            # The NPU has no empty outputs, so those are checked before the layers are fitted to it.
            layers = job.exact_layers(0) if all(x.size for x in expected) else job.lowered
        except Refusal as refusal:
            refused.append(str(refusal))
            continue
        assert not judge.difference(case, judge.results(case, layers), expected)
    assert bool(refused) == (op in REFUSED), refused


@pytest.mark.parametrize("channels", [1, 2])
def test_the_range_of_a_quantization_by_axis_has_tensorflows_shape(channels):
    draft, high = Draft(""), np.ones(channels, "float32")
    draft.add("QuantizeV2", high[None] / 2, -high, high, T="qint8", mode="SCALED", axis=1)
    case = draft.finish()
    types = [case.graph.type(port.tensor) for port in case.graph.outputs]
    assert types == list(map(TensorType.of, oracle.expected(case)))
