"""Products of matrices."""

import re

from netrans.frontends.builder import Builder, Value
from netrans.frontends.onnx.ops.elementwise import scaled
from netrans.frontends.onnx.ops.table import translates


@translates("MatMul")
def matmul(b: Builder, x: Value, y: Value) -> Value:
    """As NumPy's: a vector is a matrix of one row on the left, and of one column on the right."""
    if x.rank == 1:
        return b("Squeeze", matmul(b, x.reshape([1, -1]), y), squeeze_dims=(-min(y.rank, 2),))
    if y.rank == 1:
        return b("Squeeze", matmul(b, x, y.reshape([-1, 1])), squeeze_dims=(-1,))
    return b("MatMul" if x.rank == y.rank == 2 else "BatchMatMulV2", x, y)


@translates("Gemm")
def gemm(
    b: Builder,
    x: Value,
    y: Value,
    bias: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    trans_a: int = 0,
    trans_b: int = 0,
    broadcast: int = 1,
) -> Value:
    x = x.moveaxis(-1, -2) if trans_a and x.rank > 1 else x
    product = scaled(matmul(b, x, y.transpose([1, 0]) if trans_b else y), alpha)
    return product + scaled(bias, beta) if bias and beta else product


@translates("Det")
def _determinant(b: Builder, x: Value) -> Value:
    return b("MatrixDeterminant", x)


@translates("Einsum")
def _einsum(b: Builder, *operands: Value, equation: str) -> Value:
    """TensorFlow's takes at most two operands, and needs the result spelt out."""
    left, arrow, result = re.sub(r"\s", "", equation).partition("->")
    if not arrow:
        once = sorted(letter for letter in left if letter.isalpha() and left.count(letter) == 1)
        result = "..." * ("..." in left) + "".join(once)
    terms, values = left.split(","), list(operands)
    while len(values) > 2:
        both, later = terms[0] + terms[1], "".join([*terms[2:], result])
        kept = "".join(x for x in dict.fromkeys(both) if x.isalpha() and x in later)
        kept = "..." * ("..." in both) + kept
        values[:2] = [b("Einsum", *values[:2], equation=f"{terms[0]},{terms[1]}->{kept}", N=2)]
        terms[:2] = [kept]
    return b("Einsum", *values, equation=f"{','.join(terms)}->{result}", N=len(values))
