"""From a model and samples to a binary that has run on the simulator."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import netrans
from netrans.cli import main
from tests.helpers import networks
from tests.helpers.quantized import Builder

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_readmes_build(toolchain, tmp_path):
    words = [EXAMPLES / "shapes.pb", EXAMPLES / "shapes", "--scale", "0.00392", "-o", tmp_path]
    result = CliRunner().invoke(main, ["build", *map(str, words), "--chip", "vim3"])
    assert result.exit_code == 0, result.output
    assert "100.0% of top classes" in result.output
    manifest = json.loads((tmp_path / "network_binary.nb.json").read_text())
    assert manifest["checked"] and manifest["inputs"][0]["dtype"] == "uint8"


@pytest.mark.parametrize(
    ("design", "chip", "wide", "precisions"),
    [
        (networks.plain, "vim3", ["second"], {"8 bits", "int16"}),
        (networks.plain, "t527", ["first"], {"8 bits", "int16"}),
        (networks.detector, "imx8mp", [], {"8 bits", "float16"}),
        (networks.distance, "imx8mp", [], {"8 bits", "float16"}),
        (networks.small_bound, "imx8mp", [], {"8 bits"}),
    ],
)
def test_a_mixed_model_builds(toolchain, tmp_path, design, chip, wide, precisions):
    design(net := Builder())
    samples = {"x": np.random.default_rng(0).normal(size=(10, 8, 8, 3))}
    built = netrans.build(
        net.save(tmp_path), samples, tmp_path / "out", chip=chip, quantization={"wide": wide}
    )
    assert {layer.precision for layer in built.quantization.layers} == precisions
    assert [x.agrees for x in built.export.checked] == [True]


def test_what_can_be_refused_at_once_is(tmp_path):
    model = EXAMPLES / "shapes.pb"
    with pytest.raises(netrans.NetransError, match="the scheme is int16 or uint8"):
        netrans.build(model, tmp_path, tmp_path, chip="vim3", quantization={"scheme": "int8"})
    with pytest.raises(netrans.NetransError, match="pip install acuitylite"):
        netrans.build(model, tmp_path, tmp_path, chip="vim3", toolchain="/no/python")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("chip", "is_slow"), [("imx8mp", True), ("t527", False)])
def test_export_warns_where_int8_leaves_the_cores(toolchain, tmp_path, caplog, chip, is_slow):
    networks.plain(net := Builder())
    samples = {"x": np.random.default_rng(0).normal(size=(10, 8, 8, 3))}
    built = netrans.build(
        net.save(tmp_path), samples, tmp_path, chip=chip, quantization={"scheme": "int8"}
    )
    units = {unit for x in built.export.costs if x.kind == "convolution" for unit in x.units}
    assert ("NN cores" not in units) == ("on its shader" in caplog.text) == is_slow
