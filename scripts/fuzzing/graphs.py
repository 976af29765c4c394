"""Random graphs over all the ops."""

from collections.abc import Sequence

from scripts.fuzzing.draft import Case, Draft
from scripts.fuzzing.draws import DRAWS

# Most of a real model, and all that the optimizing rules rewrite, is made of these.
COMMON = """
    AddV2 AddV2 Sub Mul Mul RealDiv Maximum Minimum Neg Square Sqrt Rsqrt Pow Relu Relu6 Sigmoid
    Tanh Reshape Transpose Transpose ExpandDims Squeeze ConcatV2 Split StridedSlice Pad Mean Sum
    Max Cast MatMul BatchMatMulV2 BiasAdd Conv2D Conv2D DepthwiseConv2dNative FusedBatchNormV3
    MaxPool AvgPool
"""
MOST_OPS = 7


def graph_of(ops: Sequence[str], seed: str) -> Case:
    draft = Draft(seed)
    for op in ops:
        DRAWS[op](draft, op)
    return draft.finish()


def random_graph(seed: str) -> Case:
    random = Draft(seed)
    pools = COMMON.split(), sorted(DRAWS)
    common = random.pick(0.3, 0.7, 1.0)
    count = random.randint(1, MOST_OPS)
    return graph_of([random.choice(pools[not random.chance(common)]) for _ in range(count)], seed)
