"""`one_permute` against NumPy."""

import numpy as np
import pytest

from netrans.rulebook.functions.layout import one_permute

SHAPES = [
    (72,),
    (2, 36),
    (6, 12),
    (2, 3, 12),
    (4, 1, 18),
    (1, 2, 6, 6),
    (3, 2, 2, 6),
    (2, 2, 3, 2, 3),
]


def test_one_permute_moves_elements_as_the_three_layers_do():
    random, merged = np.random.default_rng(0), 0
    for _ in range(400):
        shape, middle = (SHAPES[i] for i in random.integers(len(SHAPES), size=2))
        first, second = (tuple(random.permutation(len(x)).tolist()) for x in (shape, middle))
        x = np.arange(72).reshape(shape)
        try:
            split, perm = one_permute(shape, first, middle, second)
        except ValueError:
            continue
        expected = x.transpose(first).reshape(middle).transpose(second)
        assert np.array_equal(x.reshape(split).transpose(perm).ravel(), expected.ravel())
        merged += 1
    assert merged > 200


def test_a_reshape_across_the_permuted_axes_has_no_such_permute():
    with pytest.raises(ValueError, match="cuts across"):
        one_permute((3, 4), (1, 0), (3, 4), (1, 0))
