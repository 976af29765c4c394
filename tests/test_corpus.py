import pytest

import netrans
from tests.helpers.corpus import Case, own_folders, shared_folders

# Cases whose expected layers the NPU gets wrong, with the layers that stand in for them.
RESPELT = {"tf1_rnn_dynamic_lstm_peephole_projection": "fullconnect"}


def check(folder, tmp_path):
    case = Case(folder)
    netrans.convert(case.model, optimize=case.level, **case.options).save(tmp_path / "model")
    model = netrans.load(tmp_path / "model.json")
    case.assert_numbers(model)
    if case.name in RESPELT:
        assert model.layer_counts.keys().isdisjoint(case.spec["expect"])
        assert RESPELT[case.name] in model.layer_counts
    else:
        case.assert_layers(model)


@pytest.mark.parametrize("folder", own_folders(), ids=lambda x: x.name)
def test_a_case_gives_tensorflows_numbers_with_the_expected_layers(folder, tmp_path):
    check(folder, tmp_path)


@pytest.mark.parametrize("folder", shared_folders() or [None], ids=lambda x: x and x.name)
def test_so_does_the_rest_of_the_corpus(shared, folder, tmp_path):
    check(folder, tmp_path)


def test_so_do_the_tflite_and_onnx_files(shared, tmp_path):
    for framework in ("tensorflow", "onnxruntime", "ai_edge_litert"):
        pytest.importorskip(framework)
    folders = [spec.parent for spec in (shared / "formats").glob("*/case.json")]
    assert folders
    for folder in folders:
        check(folder, tmp_path)
        found = netrans.verify(Case(folder).model, tmp_path / "model.json")
        assert found.ok and found.layers_compared > 1, f"{folder.name}: {found}"
