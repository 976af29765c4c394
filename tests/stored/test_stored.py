"""What users stored with a release must open in every later one. Never edit a stored file."""

from pathlib import Path

import numpy as np
import pytest

import netrans

FOLDERS = sorted(path.parent for path in Path(__file__).parent.glob("*/rules.dl"))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_stored_rules_still_load_and_give_the_right_numbers(folder):
    assert [x.text for x in netrans.check_rules(folder / "rules.dl") if x.is_error] == []
    results = netrans.test_rules(folder / "rules.dl")
    assert len(results) == (folder / "rules.dl").read_text().count("\nrule ")
    assert [failure for result in results for failure in result.failures] == []


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_model_still_gives_tensorflows_numbers(folder):
    with np.load(folder / "tensorflow.npz") as arrays:
        (result,) = netrans.load(folder / "shapes.json").run([arrays["in0"]])
        np.testing.assert_allclose(result, arrays["out0"], atol=1e-5)
