"""What the optimizer does beyond any one rule. The rules' own examples test the rules."""

from collections import Counter

import numpy as np
import pytest

from netrans.api.summary import Summary
from netrans.ir.graph import Quantization, node_name
from netrans.optimize import rewriter as optimizer
from netrans.optimize.rewriter import optimize
from netrans.rulebook.loading import shipped
from netrans.support.errors import NetransError
from tests.helpers.layers import Net
from tests.helpers.sketch import rules_of

FIRST, LAST = (0, 3, 1, 2), (0, 2, 3, 1)
UINT8 = Quantization("u8", (0.05,), 128)


def kinds(net, *outputs, level=1, target="npu", rules=""):
    """The layers after optimization, which must not have changed the results."""
    graph = net.graph(*outputs)
    rulesets = [shipped(), rules_of(rules)] if rules else [shipped()]
    better = optimize(graph, rulesets, level, target)
    for actual, expected in zip(net.results(better), net.results(graph), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-4 * np.abs(expected).max())
    return Counter(layer.op for layer in better if layer.inputs)


@pytest.fixture
def rounds(monkeypatch):
    calls, find = [], optimizer.find_matches
    monkeypatch.setattr(optimizer, "find_matches", lambda *a: calls.append(a) or find(*a))
    return calls


def conv(net, x, size=1):
    return net.convolution(
        x, blobs={"weight": net.weights(size, size, 4, 4) / size}, padding="SAME"
    )


def channels_first_resnet(net, blocks):
    def unit(x):
        y = net.permute(conv(net, net.permute(x, perm=LAST), 3), perm=FIRST)
        return net.add(net.multiply(y, net.weights(4, 1, 1)), net.weights(4, 1, 1))

    x = net.relu(unit(net.input(1, 4, 5, 6)))
    for _ in range(blocks):
        x = net.relu(net.add(x, unit(net.relu(unit(x)))))
    return x


def test_level_0_changes_nothing():
    net = Net()
    assert kinds(net, net.neg(net.neg(net.input(3))), level=0) == {"neg": 2}


def test_a_channels_first_network_keeps_permutes_only_at_its_ends(rounds):
    counts = []
    for blocks in (2, 12):
        net = Net()
        found = kinds(net, channels_first_resnet(net, blocks))
        layers = 2 * blocks + 1
        assert found == {"permute": 2, "convolution": layers, "relu": layers, "add": blocks}
        counts.append(len(rounds))
        rounds.clear()
    assert counts[0] == counts[1]


def test_a_channels_first_classifier_keeps_one_permute():
    net = Net()
    y = net.reducemean(channels_first_resnet(net, 2), axis_list=(2, 3))
    assert kinds(net, y)["permute"] == 1


def test_a_long_chain_halves_in_each_round(rounds):
    net = Net()
    y = net.input(3)
    for _ in range(256):
        y = net.add(y, net.weights(3))
    assert kinds(net, y) == {"add": 1}
    assert len(rounds) <= 10


def test_a_chain_of_duplicates_goes_at_once():
    net = Net()
    a = b = net.input(1, 2, 2, 4)
    for _ in range(5):
        blobs = {"weight": net.weights(1, 1, 4, 4)}
        copies = {"weight": blobs["weight"].copy()}
        a = net.tanh(net.convolution(a, blobs=blobs))
        b = net.tanh(net.convolution(b, blobs=copies))
    assert kinds(net, net.add(a, b)) == {"convolution": 5, "tanh": 5, "add": 1}


def test_weights_that_differ_in_one_place_are_no_duplicates():
    net = Net()
    x, weight = net.input(1, 40), net.weights(40, 40)
    other = weight.copy()
    other[0, 1] += 1
    outputs = [net.fullconnect(x, blobs={"weight": each}) for each in (weight, other)]
    assert kinds(net, *outputs) == {"fullconnect": 2}


@pytest.mark.parametrize("port", ["0", "weight"])
def test_nothing_folds_into_a_quantized_convolution(port):
    net = Net()
    y = conv(net, net.input(1, 3, 3, 4))
    net.nodes[node_name(y)].quantization = {port: UINT8}
    assert kinds(net, net.multiply(y, net.weights(4))) == {"convolution": 1, "multiply": 1}


def test_a_quantized_result_keeps_its_parameters():
    net = Net()
    folded = net.multiply(conv(net, net.input(1, 3, 3, 4)), net.weights(4))
    neutral = net.multiply(net.input(9), 1.0)
    for tensor in (folded, neutral):
        net.nodes[node_name(tensor)].quantization = {"0": UINT8}
    assert kinds(net, folded, neutral) == {"convolution": 1, "multiply": 1}


def test_a_shared_convolution_is_not_computed_twice():
    net = Net()
    y = conv(net, net.input(1, 3, 3, 4))
    assert kinds(net, net.multiply(y, 2.0), net.add(y, 1.0))["convolution"] == 1


def test_batch_norms_fold_before_siblings_join():
    net = Net()
    x = net.input(1, 3, 3, 4)
    ys = [net.relu(net.add(net.neg(net.multiply(conv(net, x), 2.0)), 1.0)) for _ in range(3)]
    assert kinds(net, *ys, level=1) == {"convolution": 3, "relu": 3}
    # For the NPU, each piece is copied to its output.
    assert kinds(net, *ys, level=2) == {"convolution": 1, "relu": 1, "split": 1, "multiply": 3}


def test_rules_that_undo_each_other_end():
    net = Net()
    rules = """rule there [optimize]: Y = square(X) => Y = multiply(X, X).
               rule back [optimize]: Y = multiply(X, X) => Y = square(X)."""
    assert kinds(net, net.square(net.input(3)), rules=rules) == {"square": 1}


def test_target_rules_that_never_end_are_reported():
    net = Net()
    with pytest.raises(NetransError, match="keep matching what they build: again"):
        kinds(net, net.exp(net.input(3)), rules="rule again [target]: Y = exp(X) => Y = exp(X).")


def test_the_targets_forms_are_tidied_but_not_undone():
    net = Net()
    y = net.input(2, 3, 4)
    for _ in range(2):
        y = net.relu(net.fullconnect(y, axis=2, blobs={"weight": net.weights(4, 4)}))
    expected = {"reshape": 2, "fullconnect": 2, "relu": 2}
    assert kinds(net, y, target="tflite") == expected
    clamp = net.relun(net.input(3), relu_clamp_top=2)
    assert kinds(net, clamp, target="tflite") == {"relu": 1, "minimum": 1}
    softmax = net.softmax(net.input(2, 3, 4), sf_axis=1)
    assert kinds(net, softmax, target="tflite") == {"permute": 2, "softmax": 1}


def test_a_layer_with_no_good_form_gets_a_warning(caplog):
    net = Net()
    y = net.localresponsenormalization(net.input(1, 3, 3, 4), local_size=3)
    kinds(net, y)
    assert not caplog.text
    kinds(net, y, target="tflite")
    assert "localresponsenormalization1: the tflite exporter has no operator" in caplog.text


def test_the_summary_counts_layers_parameters_and_products():
    net = Net()
    y = net.add(conv(net, net.input(1, 10, 10, 4), 3), net.weights(4))
    assert Summary.of(net.graph(y)).lines(7) == [
        "input  input0:0  float32[1,10,10,4]  id input0_0",
        "output add3:0  float32[1,10,10,4]  id attach_add3/out0_4",
        "7 nodes in, 2 layers out; 148 parameters, 14,400 multiply-accumulates",
    ]
