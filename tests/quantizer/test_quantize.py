"""Each method is held to what it is for, on inputs that the quantizer has not seen."""

from functools import partial

import numpy as np
import pytest
from click.testing import CliRunner

import netrans
from netrans.acu import files
from netrans.cli import main
from tests.helpers import networks, quantized


def sqnr(source, report, *inputs):
    models = netrans.load(source), netrans.load(report.paths[0])
    runs = ([model.run(sample)[0] for sample in zip(*inputs, strict=True)] for model in models)
    expected, actual = map(np.array, runs)
    return 10 * np.log10(np.sum(expected**2) / np.sum((actual - expected) ** 2))


def qtypes(report):
    layers = files.load(report.paths[0])
    return {x.qtype for layer in layers for x in layer.quantization.values()}


@pytest.mark.parametrize(
    ("scheme", "types", "least"),
    [("uint8", {"u8", "i32"}, 30), ("int8", {"i8", "i32"}, 30), ("int16", {"i16", "i64"}, 60)],
)
def test_schemes(converted, normal, scheme, types, least):
    source = converted(networks.plain)
    report = netrans.quantize(source, {"x": normal(40, 1, 8, 8, 3)}, scheme=scheme)
    assert report.paths[0].name == f"m_{scheme}.json"
    assert qtypes(report) <= types
    assert files.load(report.paths[0]).is_quantized_per_channel == (scheme == "int8")
    measured = sqnr(source, report, normal(30, 1, 8, 8, 3))
    assert measured > least and report.sqnr == pytest.approx(measured, abs=4)
    assert (report.calibration_samples, report.held_out_samples) == (32, 8)


@pytest.mark.parametrize(
    ("chip", "scheme"), [("vim3", "uint8"), ("imx8mp", "uint8"), ("t527", "int8")]
)
def test_a_chip_gets_the_best_scheme_that_its_cores_run(converted, normal, chip, scheme):
    report = netrans.quantize(converted(networks.plain), {"x": normal(10, 8, 8, 3)}, chip=chip)
    assert report.scheme == scheme


def test_equalization_saves_small_channels(converted, normal):
    samples, unseen = {"x": normal(40, 1, 8, 8, 3)}, normal(9, 1, 8, 8, 3)
    found = {}
    for activation in ("Relu", "Softsign"):  # a scale passes through the first only
        source = converted(partial(networks.uneven_channels, activation=activation))
        report = netrans.quantize(source, samples, mixed=False, min_sqnr=-20)
        found[activation] = sqnr(source, report, unseen)
    assert found["Relu"] > 30 > 15 > found["Softsign"]


def test_only_the_sensitive_layers_go_wide(converted, normal):
    source = converted(networks.sensitive)
    report = netrans.quantize(source, {"x": normal(20, 1, 8, 8, 3)}, min_sqnr=28)
    wide = {name for x in report.layers if x.precision == "int16" for name in x.sources}
    assert {"large", "sine"} <= wide
    assert report.narrow_weights >= 0.8
    assert sqnr(source, report, normal(9, 1, 8, 8, 3)) > 26
    graph = files.load(report.paths[0])
    for layer in graph:  # the NPU fails on a layer whose ends differ in type
        ends = {graph.quantization(x).qtype for x in (*layer.inputs, *layer.outputs)}
        assert len(ends) == 1 + (layer.op == "dtype_converter")


def test_completing_a_model_leaves_no_idle_clip(normal, tmp_path):
    net = quantized.Builder()
    net.op("Tanh", net.quantized(net.op("Sin", net.input(2, 6)), -0.5, 0.5))
    source = netrans.convert(net.save(tmp_path)).save(tmp_path / "m")[0]
    assert "clipbyvalue" in {layer.op for layer in files.load(source)}
    report = netrans.quantize(source, {"x": normal(20, 2, 6)})
    assert [x.op for x in files.load(report.paths[0])] == ["input", "sin", "tanh"]


def test_a_missed_budget_writes_no_model_and_says_what_to_try(converted, normal, tmp_path):
    source = converted(networks.sensitive)
    np.savez(tmp_path / "s.npz", in0=normal(20, 8, 8, 3))
    words = [source, tmp_path / "s.npz", "--no-mixed", "--min-sqnr", 28, "--html", tmp_path / "r"]
    result = CliRunner().invoke(main, ["quantize", *map(str, words)])
    assert result.exit_code == 1
    assert "misses the budget of 28 dB" in result.output and "drop --no-mixed" in result.output
    assert "from large" in result.output
    assert not list(tmp_path.glob("m_uint8*")) and (tmp_path / "r").exists()


def test_a_layer_can_be_pinned_by_its_source_node(converted, normal):
    source, samples = converted(networks.plain), {"x": normal(10, 8, 8, 3)}
    report = netrans.quantize(source, samples, wide=["sec*"])
    assert [x.sources for x in report.layers if x.precision == "int16"] == [("second",)]
    with pytest.raises(netrans.NetransError, match="did you mean second"):
        netrans.quantize(source, samples, wide=["secnd"])


def test_boxes_and_scores_both_survive_in_one_output(converted, normal):
    source = converted(networks.detector)
    report = netrans.quantize(source, {"x": normal(20, 8, 8, 3)})
    x = normal(1, 8, 8, 3)
    [expected], [actual] = (netrans.load(path).run(x) for path in (source, report.paths[0]))
    errors = np.abs(actual - expected)
    assert errors[..., :4].max() < 0.03 * 640 and errors[..., 4:].max() < 0.05
    assert [output.name for output in report.outputs] == ["y:0 (scores)", "y:0 (other values)"]


@pytest.mark.parametrize("hidden", [-1e4, -1e9, -3e38])
@pytest.mark.parametrize("selects", [False, True])
def test_masked_attention_survives_in_8_bits(converted, normal, hidden, selects):
    source = converted(partial(networks.masked_attention, hidden=hidden, selects=selects))
    inputs = [normal(30, 6, 4), np.tile(np.tri(6, dtype="float32"), (30, 1, 1))][: 2 - selects]
    samples = {f"in{i}": x[:20] for i, x in enumerate(inputs)}
    report = netrans.quantize(source, samples, mixed=False)
    assert sqnr(source, report, *(x[20:] for x in inputs)) > 20


def test_the_least_float_before_a_maximum_takes_no_range(converted, normal):
    source, x = converted(networks.masked_maximum), normal(30, 4, 8)
    assert sqnr(source, netrans.quantize(source, {"x": x[:20]}, mixed=False), x[20:]) > 20


def test_a_range_that_excludes_zero(converted, normal):
    source = converted(lambda net: net.op("ClipByValue", net.op("Sin", net.input(9)), 0.3, 0.8))
    x = normal(30, 9)
    assert sqnr(source, netrans.quantize(source, {"x": x[:20]}, mixed=False), x[20:]) > 30


@pytest.mark.parametrize(("spread", "reaches_past"), [(0, False), (0.7, True)])
def test_a_range_leaves_room_only_if_samples_differ_in_size(converted, spread, reaches_past):
    random = np.random.default_rng(0)
    x = random.uniform(0, 1, (40, 500)) * np.exp(random.normal(0, spread, (40, 1)))
    report = netrans.quantize(converted(lambda net: net.op("Neg", net.input(500))), {"x": x})
    assert (report.layers[0].range[1] > 1.2 * x.max()) == reaches_past


@pytest.mark.parametrize("per_channel", [False, True])
def test_trained_ranges_stay_and_the_rest_are_measured(tmp_path, normal, per_channel):
    def entries(path):
        return [x for layer in files.load(path) if layer.inputs for x in layer.quantization.items()]

    for name, input_range in ("whole", True), ("partial", False):
        model = quantized.classifier(tmp_path, input_range=input_range, per_channel=per_channel)
        netrans.convert(model).save(tmp_path / name)
    report = netrans.quantize(tmp_path / "partial.json", {"x": normal(20, 8, 8, 3) / 3})
    trained, found = (
        [(port, entry) for port, entry in entries(path) if port != "bias"]
        for path in (tmp_path / "whole.json", report.paths[0])
    )
    assert sorted(found, key=str) == sorted(trained, key=str)
    assert qtypes(report) == {"i8" if per_channel else "u8", "i32"}


def test_the_same_samples_give_the_same_bytes(converted, normal, tmp_path):
    source, samples = converted(networks.plain), {"x": normal(12, 8, 8, 3)}
    first, second = (netrans.quantize(source, samples, f"{tmp_path}/{x}/").paths for x in "ab")
    assert [x.read_bytes() for x in first] == [x.read_bytes() for x in second]


def test_the_float_model_is_never_replaced(converted, normal):
    source = converted(networks.plain)
    with pytest.raises(netrans.NetransError, match="would replace the float model"):
        netrans.quantize(source, {"x": normal(10, 8, 8, 3)}, source)


def test_both_ends_of_a_state_share_one_quantization(shared, tmp_path):
    case = shared / "reported" / "aud_stateful_recurrent_layer"
    model = next(x for x in case.iterdir() if "model" in x.name)
    netrans.convert(model).save(tmp_path / "m")
    with np.load(case / "io.npz") as arrays:
        steps = np.concatenate([arrays["in0"]] * 4)
    graph = files.load(netrans.quantize(tmp_path / "m.json", {"in0": steps}).paths[0])
    assert graph.state
    for old, new in graph.state_ports:
        assert graph.quantization(old.tensor) == graph.quantization(new.tensor) is not None
