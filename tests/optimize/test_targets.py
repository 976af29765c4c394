import numpy as np
import pytest

import netrans
from netrans.optimize.legalize import legalize
from netrans.rulebook.loading import shipped
from tests.helpers.layer_cases import CASES
from tests.helpers.layers import Net
from tests.helpers.quantized import Builder


@pytest.mark.parametrize(("target", "gone"), [("npu", "sinh"), ("tflite", "layernormalize")])
def test_every_kind_keeps_its_numbers_when_fitted_to_a_target(target, gone):
    net = Net()
    graph = net.graph(*[tensor for case in CASES for tensor in case.add_to(net)])
    fitted = legalize(graph, [shipped()], target, lambda match, fragment: None).graph
    assert gone not in {layer.op for layer in fitted}
    results = zip(graph.outputs, net.results(fitted), net.results(graph), strict=True)
    for port, actual, expected in results:
        np.testing.assert_allclose(actual, expected, 1e-4, 1e-5, err_msg=port.name)


@pytest.mark.parametrize(
    ("op", "operands", "reason"),
    [
        ("Slice", ([0, 1], [2, 0]), "no elements"),
        ("Reshape", ([2, 1, 1, 1, 1, 1, 3],), "more than six axes"),
    ],
)
def test_a_result_that_the_npu_cannot_hold_is_refused(tmp_path, op, operands, reason):
    net = Builder()
    net.op(op, net.input(2, 3), *operands, name="y")
    with pytest.raises(netrans.Refusal, match=f"y: the NPU fails on a tensor with {reason}"):
        netrans.convert(net.save(tmp_path))


def test_a_form_that_needs_the_cpu_converts_with_a_warning(tmp_path, caplog):
    net = Builder()
    net.op("Pow", *(net.input(3, name=name, dtype="int32") for name in "ab"), name="y")
    model = netrans.convert(net.save(tmp_path))
    assert model.run([np.int32([2, 3, 4]), np.int32([3, 2, 0])])[0].tolist() == [8, 9, 1]
    assert "y: a power of integers" in caplog.text and "runs on the CPU" in caplog.text
