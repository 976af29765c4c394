import re

import numpy as np
import pytest
import yaml

import netrans
from netrans.frontends import read_model
from tests.helpers.quantized import Builder, classifier

pytest.importorskip("tensorflow")


def converted(path, outputs=("y:0",), step=0.0):
    """The model and its trained entries, once its files have given TensorFlow's numbers."""
    netrans.convert(path, outputs=outputs).save(path.with_suffix(""))
    model = netrans.load(path.with_suffix(".json"))
    x = np.random.default_rng(1).uniform(-2, 2, model.inputs[0].shape).astype("float16").astype("f")
    expected = read_model(path).original.run({"x:0": x}, outputs)
    for actual, wanted in zip(model.run([x]), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-3, atol=step + 1e-5)
    document = yaml.safe_load(path.with_suffix(".quantize").read_text())
    entries = document["quantize_parameters"] | document.get("netrans_unused_parameters", {})
    # The idle clip between two converters repeats the entry of the first.
    own = {name: x for name, x in entries.items() if not re.search(r"/to_.8/clip_", name)}
    return model, {name: x for name, x in own.items() if x["qtype"] != "float16"}


def ending(entries, suffix):
    return [entry for name, entry in entries.items() if name.endswith(suffix)]


@pytest.mark.parametrize(("per_channel", "qtype"), [(False, "u8"), (True, "i8")])
def test_a_fully_quantized_model_has_every_entry(tmp_path, caplog, per_channel, qtype):
    model, entries = converted(classifier(tmp_path, per_channel=per_channel), step=15 / 255)
    assert not caplog.text
    assert not {"noop", "clipbyvalue"} & set(model.layer_counts)
    ports = ending(entries, ":out0")
    assert len(ports) == 1 + sum(model.layer_counts.values())
    assert {entry["qtype"] for entry in ports + ending(entries, ":weight")} == {qtype}
    weight, bias = ending(entries, ":weight")[0], ending(entries, ":bias")[0]
    assert bias["qtype"] == "i32"
    np.testing.assert_allclose(bias["scale"], np.multiply(weight["scale"], 1 / 128), rtol=1e-6)


def test_a_layer_with_a_missing_range_runs_in_float16(tmp_path, caplog):
    _, entries = converted(classifier(tmp_path, input_range=False), step=15 / 255)
    assert not [name for name in entries if name.startswith("@x_0")]
    assert len(ending(entries, ":bias")) == 1
    assert "run in float16: BiasAdd" in caplog.text


def test_a_tensor_that_is_also_read_unrounded_stays_so(tmp_path):
    net = Builder()
    x = net.op("Tanh", net.input(4, 50), name="plain")
    net.quantized(x, -0.5, 0.5, name="y")
    model, entries = converted(net.save(tmp_path), ("y:0", "plain:0"))
    assert (model.layer_counts["maximum"], len(entries)) == (1, 1)


def test_a_range_is_not_handed_back_to_a_shared_tensor(tmp_path):
    net = Builder()
    x = net.op("Tanh", net.input(4, 50))
    net.op("AddV2", net.quantized(net.op("Relu", x), 0, 0.5), x, name="y")
    assert len(converted(net.save(tmp_path))[1]) == 1


def test_two_roundings_in_a_row_are_both_kept(tmp_path):
    net = Builder()
    net.quantized(net.quantized(net.input(4, 50), -1, 0.5), -0.3, 2, name="y")
    assert len(converted(net.save(tmp_path))[1]) == 2


def test_a_concatenation_of_different_grids_has_none(tmp_path, caplog):
    net = Builder()
    x = net.input(4, 50)
    parts = net.quantized(net.op("Tanh", x), -1, 1), net.quantized(net.op("Exp", x), 0, 8)
    net.op("ConcatV2", *parts, 1, name="y")
    assert len(converted(net.save(tmp_path))[1]) == 2
    assert re.search("run in float16: .*, y", caplog.text)


@pytest.mark.parametrize("per_channel", [True, False])
def test_a_batch_norm_folds_into_scales_per_channel(tmp_path, caplog, per_channel):
    net = Builder()
    x = net.quantized(net.input(1, 6, 6, 3), -2, 2)
    statistics = [1.5, -0.7, 0.0], [0.1, 0.2, 0.3], [0.2, -0.1, 0.0], [0.5, 2.0, 1.0]
    for op, kernel in (
        ("Conv2D", net.weights(3, 3, 3, 3, per_channel=per_channel)),
        ("DepthwiseConv2dNative", net.weights(3, 3, 3, 1)),
    ):
        x = net.op(op, x, kernel, strides=(1, 1, 1, 1), padding="SAME")
        x = net.op("FusedBatchNormV3", x, *statistics, is_training=False)
        x = net.quantized(net.op("Relu6", x), 0, 6)
    net.op("Identity", x, name="y")
    model, entries = converted(net.save(tmp_path), step=2 * 6 / 255)
    assert len(ending(entries, ":weight")) == 2
    assert ("batchnormalize" not in model.layer_counts) == per_channel
    assert ("float16" not in caplog.text) == per_channel
