import json
import re
import sys
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import netrans
from netrans.acu import files, runtime
from netrans.api.export import export_layers
from netrans.check.samples import model_samples
from netrans.cli import main
from netrans.toolchain.session import Request
from tests.helpers import corpus, quantized
from tests.helpers.layers import Net

CHIP = "VIP9000NANOS_PID0XC5"


def request_for(model, folder, format="nbg"):
    graph = files.load(model.save(folder / "model")[0])
    feeds = runtime.accepted(graph, next(model_samples(graph)))
    return Request(graph, feeds, format, "" if format == "tflite" else CHIP)


def pool_after_pad():
    """The exporter makes the pad the pool's own, so that its zeros no longer count."""
    net = Net()
    x = net.relu(net.input(1, 4, 4, 2))
    padded = net.pad(net.neg(x), padding_value=((0, 0), (1, 1), (1, 1), (0, 0)))
    pooled = net.pooling(padded, ksize_h=3, ksize_w=3, round_type="floor")
    return Request(net.graph(net.neg(pooled)), net.feeds, "nbg", CHIP)


def test_the_command_writes_a_binary_and_its_manifest(toolchain, tmp_path):
    netrans.convert(quantized.classifier(tmp_path)).save(tmp_path / "m")
    out = tmp_path / "the böard"
    words = ["export", f"{tmp_path}/m.json", "--chip", "imx8mp", "-o", str(out)]
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert "on the simulator, y:0 agrees" in result.output
    assert re.search(r"\(convolution\) on the .*NN cores", result.output)
    assert (out / "network_binary.nb").read_bytes().startswith(b"VPMN")
    manifest = json.loads((out / "network_binary.nb.json").read_text())
    assert manifest["chip"] == "VIP8000NANOSI_PLUS_PID0X9F" and manifest["checked"]
    [given] = manifest["inputs"]
    assert (given.pop("scale"), given.pop("zero_point")) == (pytest.approx(1 / 128), 128)
    assert given == {
        "place": 0,
        "name": "x",
        "shape": [1, 8, 8, 3],
        "dtype": "uint8",
        "fraction_length": None,
    }


@pytest.mark.parametrize("format", ["nbg", "c", "tflite"])
def test_the_manifest_links_each_state_to_its_input(session, tmp_path, format):
    net = Net()
    x, first, second = net.input(1, 4), net.input(1, 3), net.input(1, 2)
    graph = net.graph(net.relu(x), net.relu(first), net.relu(second))
    graph = replace(graph, state=(np.full((1, 3), 2, "f"), np.full((1, 2), 5, "f")))
    request = Request(graph, net.feeds, format, "" if format == "tflite" else CHIP)
    manifest = json.loads(export_layers(session, request, tmp_path).manifest.read_text())
    assert len(manifest["state"]) == 2
    for link, value in zip(manifest["state"], graph.state, strict=True):
        new, old = manifest["outputs"][link["output"]], manifest["inputs"][link["input"]]
        assert new["shape"] == old["shape"] == list(value.shape)
        assert np.array_equal(np.fromfile(tmp_path / link["first_value"], old["dtype"]), value[0])


def test_a_cell_whose_states_are_inputs_has_them_as_ports(session, tmp_path):
    net = quantized.Builder()
    x, cell, hidden = (net.input(2, 4, name=name) for name in ("x", "cell", "hidden"))
    weights = [net.random.normal(size=shape) for shape in ((8, 16), 4, 4, 4, 16)]
    net.op("LSTMBlockCell", x, cell, hidden, *weights, name="step")
    model = netrans.convert(net.save(tmp_path), outputs=["step:6"])
    built = export_layers(session, request_for(model, tmp_path), tmp_path)
    assert {port.name for port in built.inputs} == {"x", "cell", "hidden"}
    assert [x.agrees for x in built.checked] == [True]


def range_between_floats(net):
    rounded = net.quantized(net.op("Sin", net.input(2, 6)), -0.5, 0.5)
    net.op("Tanh", net.op("Reshape", rounded, [3, 4]))


def operand_with_channel_scales(net):
    x = net.quantized(net.input(2, 3), -2, 2)
    net.quantized(net.op("MatMul", net.weights(3, 2, per_channel=True), x), -3, 3)


@pytest.mark.parametrize("draw", [range_between_floats, operand_with_channel_scales])
def test_a_partly_quantized_model_is_right(draw, session, tmp_path):
    draw(net := quantized.Builder())
    model = netrans.convert(net.save(tmp_path))
    assert netrans.verify(tmp_path / "model.pb", model.save(tmp_path / "m")[0]).ok
    built = export_layers(session, request_for(model, tmp_path), tmp_path)
    assert [x.agrees for x in built.checked] == [True]


def test_a_wrong_binary_is_not_written_and_its_layer_is_named(session, tmp_path):
    with pytest.raises(netrans.ExportError, match="the export is wrong") as raised:
        export_layers(session, pool_after_pad(), tmp_path / "out")
    assert raised.value.layers == ("pooling4",)
    assert "POOL" in raised.value.log.read_text().upper()
    raised.value.log.unlink()
    assert not (tmp_path / "out").exists()


def test_an_overflow_of_float16_is_named(session, tmp_path):
    net = Net()
    large = net.exp(net.add(net.abs(net.input(1, 8)), np.float32(12)))
    request = Request(net.graph(net.log(large)), net.feeds, "nbg", CHIP)
    with pytest.raises(netrans.ExportError, match=r"exp\d reaches .*; float16 ends") as raised:
        export_layers(session, request, tmp_path / "out")
    assert [name[:3] for name in raised.value.layers] == ["exp"]
    raised.value.log.unlink()


def test_an_unchecked_export_says_so(session, tmp_path, caplog):
    done = export_layers(session, pool_after_pad(), tmp_path, run=False)
    assert not done.checked and not json.loads(done.manifest.read_text())["checked"]
    assert "was not run" in caplog.text


def test_a_layer_on_the_cpu_gets_a_cut_or_the_c_project(session, tmp_path):
    net = quantized.Builder()
    boxes, scores = net.input(6, 4, name="boxes"), net.op("Relu", net.input(6), name="scores")
    net.op("NonMaxSuppressionV3", net.op("Relu", boxes, name="corners"), scores, 3, 0.5, 0.1)
    request = request_for(netrans.convert(net.save(tmp_path)), tmp_path)
    with pytest.raises(netrans.ExportError, match="--format c") as raised:
        export_layers(session, request, tmp_path)
    raised.value.log.unlink()
    assert "convert with: --before-nms" in str(raised.value)
    done = export_layers(session, request._replace(format="c"), tmp_path / "c")
    assert done.checked and done.path.name == "vnn_model.c"


def test_an_edited_source_is_kept(session, tmp_path):
    net = Net()
    request = Request(net.graph(net.relu(net.input(1, 4))), net.feeds, "c", CHIP)
    export_layers(session, request, tmp_path)
    (tmp_path / "main.c").write_text("mine")
    export_layers(session, request, tmp_path)
    assert {x.name: x.read_text() for x in tmp_path.glob("*.bak")} == {"main.c.1.bak": "mine"}


@pytest.mark.parametrize("target", netrans.TARGETS)
def test_a_model_for_either_target_exports_to_tflite(session, tmp_path, target):
    model = netrans.convert(corpus.Case(corpus.OWN / "tf1_activation_mish").model, target=target)
    done = export_layers(session, request_for(model, tmp_path, "tflite"), tmp_path)
    assert done.checked and done.path.read_bytes()[4:8] == b"TFL3"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "name the chip"),
        ({"chip": "vim5"}, "no chip named vim5"),
        ({"chip": "vim3"}, "a scale for each channel"),
        ({"chip": "t527", "toolchain": "/no/python"}, "pip install acuitylite"),
        ({"chip": "t527", "toolchain": sys.base_prefix}, "pip install acuitylite"),
    ],
)
def test_what_is_missing_is_named(tmp_path, options, message):
    netrans.convert(quantized.classifier(tmp_path, per_channel=True)).save(tmp_path / "m")
    with pytest.raises(netrans.NetransError, match=message):
        netrans.export(tmp_path / "m.json", tmp_path / "out", **options)


@pytest.mark.parametrize("is_merged", [False, True])
def test_verify_compares_the_simulator_with_tensorflow(session, tmp_path, monkeypatch, is_merged):
    net = quantized.Builder()
    padded = net.op("Pad", net.op("Neg", net.input(1, 4, 4, 2)), [[0, 0], [1, 1], [1, 1], [0, 0]])
    net.op("MaxPool", padded, ksize=(1, 2, 2, 1), strides=(1, 1, 1, 1), padding="VALID", name="y")
    model, plain = net.save(tmp_path), Net()
    x = plain.pad(plain.neg(plain.input(1, 4, 4, 2)), padding_value=((0, 0), *[(1, 1)] * 2, (0, 0)))
    x = x if is_merged else plain.clipbyvalue(x, clip_value_min=-9, clip_value_max=9)
    graph = plain.graph(plain.pooling(x, ksize_h=2, ksize_w=2, round_type="floor"))
    converted = files.save(graph, tmp_path / "m")[0]
    monkeypatch.setattr("netrans.api.verification.Toolchain", lambda _: nullcontext(session))
    found = netrans.verify(model, converted, inputs=["x"], outputs=["y"], chip=CHIP)
    assert all(output.agrees for output in found.outputs)
    assert found.ok == found.simulation.ok == (not is_merged)
    assert ("the first layer that differs is pooling" in str(found)) == is_merged
