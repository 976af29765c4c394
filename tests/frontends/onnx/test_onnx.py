"""ONNX files, against ONNX Runtime and against the standard's own node tests."""

import warnings

import numpy as np
import pytest
from click.testing import CliRunner

import netrans
from netrans.acu import files
from netrans.check.precision import first_overflow
from netrans.cli import main

onnx = pytest.importorskip("onnx")
runtime = pytest.importorskip("onnxruntime")
RANDOM = np.random.default_rng(0)


def weights(*shape):
    return RANDOM.normal(size=shape).astype("float32")


def save(folder, graph, opset=17, stored=(), **options):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> {graph}')
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(x, n) for n, x in dict(stored).items()
    )
    onnx.save(model, folder / "model.onnx", **options)
    return folder / "model.onnx"


def agreeing(path, *inputs):
    session = runtime.InferenceSession(path)
    expected = session.run(
        None, {x.name: v for x, v in zip(session.get_inputs(), inputs, strict=True)}
    )
    model = netrans.convert(path)
    for actual, wanted in zip(model.run(inputs), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-4)
    return model


def network(folder, **options):
    graph = """net (float[N,3,8,8] image) => (float[N,4,4,4] features) {
        a = Conv <pads = [1,1,1,1]> (image, w1)
        b = BatchNormalization(a, scale, shift, shift, scale)
        c = Relu(b)
        d = Conv <pads = [1,1,1,1], group = 4> (c, w2)
        e = Add(c, d)
        features = MaxPool <kernel_shape = [2,2], strides = [2,2]> (e)
    }"""
    stored = {"w1": weights(4, 3, 3, 3), "w2": weights(4, 1, 3, 3), "shift": weights(4)}
    return save(folder, graph, stored=stored | {"scale": weights(4) ** 2 + 1}, **options)


def test_a_channels_first_network_has_permutes_only_at_its_ends(tmp_path):
    model = agreeing(network(tmp_path), weights(1, 3, 8, 8))
    assert model.layer_counts["permute"] == 2 and "batchnormalize" not in model.layer_counts
    assert [(x.name, x.shape) for x in model.inputs] == [("image", (1, 3, 8, 8))]


def test_verify_names_the_wrong_layer_of_a_channels_first_network(tmp_path):
    pytest.importorskip("tensorflow")
    path = network(tmp_path)
    layers = files.load(written := netrans.convert(path).save(tmp_path / "m")[0])
    assert netrans.verify(path, written).layers_compared >= 5
    broken = [layer for layer in layers if layer.op == "convolution"][1]
    broken.blobs = {"weight": broken.blobs["weight"] * 2}
    files.save(layers, tmp_path / "m")
    assert [x.sources for x in netrans.verify(path, written).mismatches] == [broken.sources]


def test_a_norm_and_a_gelu_that_are_spelt_out_fuse(tmp_path):
    graph = """net (float[2,5,8] x) => (float[2,5,8] y)
        <float two = {2}, float eps = {1e-5}, float root = {1.4142135}, float one = {1},
         float half = {0.5}> {
        mean = ReduceMean <axes = [-1]> (x)
        centred = Sub(x, mean)
        squares = Pow(centred, two)
        variance = ReduceMean <axes = [-1]> (squares)
        guarded = Add(variance, eps)
        deviation = Sqrt(guarded)
        standard = Div(centred, deviation)
        scaled = Mul(standard, gamma)
        z = Add(scaled, beta)
        a = Div(z, root)
        b = Erf(a)
        c = Add(b, one)
        d = Mul(z, c)
        y = Mul(d, half)
    }"""
    path = save(tmp_path, graph, 13, {"gamma": weights(8), "beta": weights(8)})
    assert agreeing(path, weights(2, 5, 8)).layer_counts == {"layernormalize": 1, "gelu": 1}


@pytest.mark.parametrize(("op", "gates"), [("LSTM", 4), ("GRU", 3)])
def test_a_recurrent_op_is_one_layer(tmp_path, op, gates):
    graph = f"net (float[6,1,3] x) => (float[6,1,1,4] y) {{ y = {op} <hidden_size = 4> (x, w, r) }}"
    stored = {"w": weights(1, 4 * gates, 3), "r": weights(1, 4 * gates, 4)}
    model = agreeing(save(tmp_path, graph, stored=stored), weights(6, 1, 3))
    assert model.layer_counts[op.lower()] == 1


@pytest.mark.parametrize(("op", "gates"), [("LSTM", 4), ("GRU", 3)])
def test_so_is_each_direction_of_one_with_lengths(tmp_path, caplog, op, gates):
    graph = f"""net (float[6,3,2] x, int32[3] n) => (float[6,2,3,4] y, float[2,3,4] h) {{
        y, h = {op} <hidden_size = 4, direction = "bidirectional"> (x, w, r, "", n)
    }}"""
    stored = {"w": weights(2, 4 * gates, 2), "r": weights(2, 4 * gates, 4)}
    caplog.set_level("INFO")
    model = agreeing(save(tmp_path, graph, stored=stored), weights(6, 3, 2), np.int32([6, 1, 4]))
    assert model.layer_counts[op.lower()] == 2 and "unrolled" not in caplog.text


@pytest.mark.parametrize("sign", [-1, 1])
def test_a_branch_inside_a_loop(tmp_path, sign):
    graph = """net (float[3] x) => (float[3] y)
        <int64 trips = {3}, bool go = {1}, float zero = {0}> {
        y = Loop <body = step (int64 i, bool on, float[3] old) => (bool still, float[3] new) {
            still = Identity(on)
            total = ReduceSum <keepdims = 0> (old)
            positive = Greater(total, zero)
            new = If <then_branch = yes () => (float[3] a) { a = Add(old, x) },
                      else_branch = no () => (float[3] b) { b = Sin(old) }> (positive)
        }> (trips, go, x)
    }"""
    agreeing(save(tmp_path, graph), sign * np.float32([1, 2, -0.5]))


def test_a_dropout_converts_only_if_it_keeps_everything(tmp_path):
    graph = """net (float[1,4] x) => (float[1,4] y) <float keep = {%s}> {
        drawn = RandomUniformLike(x)
        raised = Add(drawn, keep)
        mask = Floor(raised)
        t = Tanh(x)
        y = Mul(t, mask)
    }"""
    agreeing(save(tmp_path, graph % "1"), weights(1, 4))
    with pytest.raises(netrans.Refusal, match=r"(?s)RandomUniformLike.*draws random numbers"):
        netrans.convert(save(tmp_path, graph % "0.5"))


def test_large_weights_outlive_their_file(tmp_path):
    """They are read where they lie in it."""
    model = onnx.load(
        path := save(tmp_path, "net (float[1,64] x) => (float[1,64] y) { y = MatMul(x, w) }")
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights(64, 64), "w"))
    model.graph.initializer[0].data_location = onnx.TensorProto.DEFAULT
    onnx.save(model, path)
    converted = agreeing(path, x := weights(1, 64))
    before = converted.run([x])[0]
    path.write_bytes(bytes(path.stat().st_size))
    np.testing.assert_array_equal(converted.run([x])[0], before)


def test_a_loop_that_counts_in_a_vector(tmp_path):
    """As tf2onnx writes `crop_and_resize`."""
    graph = """net (float[3,2] x) => (float[3,1,2] y) <int64 trips = {3}, bool go = {1}> {
        y = Loop <body = step (int64[1] i, bool on) => (bool still, float[1,2] row) {
            still = Identity(on)
            one = Constant <value = int64[1] {1}> ()
            next = Add(i, one)
            part = Slice(x, i, next)
            row = Tanh(part)
        }> (trips, go)
    }"""
    agreeing(save(tmp_path, graph), weights(3, 2))


def test_a_quantize_and_dequantize_pair_keeps_its_range(tmp_path):
    graph = """net (float[1,4] x) => (float[1,4] y) <float step = {0.25}, uint8 zero = {7}> {
        t = Tanh(x)
        q = QuantizeLinear(t, step, zero)
        y = DequantizeLinear(q, step, zero)
    }"""
    layers = files.load(agreeing(save(tmp_path, graph), weights(1, 4)).save(tmp_path / "m")[0])
    entry = layers.quantization(layers.outputs[0].tensor)
    assert (entry.qtype, entry.scale, entry.zero_point) == ("u8", (0.25,), 7)


def quantized_network(folder, form):
    quantization = pytest.importorskip("onnxruntime.quantization")
    graph = """net (float[1,4,8,8] x) => (float[1,8,4,4] y) {
        a = Conv <pads = [1,1,1,1]> (x, w1, bias)
        b = MaxPool <kernel_shape = [2,2], strides = [2,2]> (a)
        c = Conv(b, w2, bias)
        d = Add(b, c)
        e = Concat <axis = 1> (d, b)
        y = ConvTranspose(e, w3)
    }"""
    stored = {"w1": weights(4, 4, 3, 3), "w2": weights(4, 4, 1, 1), "w3": weights(8, 8, 1, 1)}
    path, x = save(folder, graph, stored=stored | {"bias": weights(4)}), weights(1, 4, 8, 8)

    class Samples(quantization.CalibrationDataReader):
        left = iter([{"x": x}])

        def get_next(self):
            return next(self.left, None)

    codes = dict.fromkeys(("activation_type", "weight_type"), quantization.QuantType.QUInt8)
    form = quantization.QuantFormat[form]
    quantization.quantize_static(path, path, Samples(), quant_format=form, **codes)
    return path


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_a_quantized_network_has_permutes_only_at_its_ends_too(tmp_path, form):
    model = netrans.convert(path := quantized_network(tmp_path, form))
    assert model.layer_counts["permute"] == 2 and model.layer_counts["pooling"] == 1
    assert "cast" not in model.layer_counts
    assert netrans.verify(path, model.save(tmp_path / "m")[0]).ok


def test_a_dynamically_quantized_product_stays_exact_and_inside_float16(tmp_path):
    graph = """net (float[2,64] x) => (float[2,3] y) <float step = {0.01}> {
        codes, scale, zero = DynamicQuantizeLinear(x)
        sums = MatMulInteger(codes, w, zero)
        floats = Cast <to = 1> (sums)
        both = Mul(scale, step)
        y = Mul(floats, both)
    }"""
    path, x = save(tmp_path, graph, stored={"w": np.full((64, 3), 60, "int8")}), weights(2, 64) ** 2
    layers = files.load(agreeing(path, x).save(tmp_path / "m")[0])
    assert first_overflow(layers, {layers.inputs[0].tensor: x}) is None


def test_the_rounded_scale_of_a_norm_is_stored_as_floats(tmp_path):
    graph = """net (float[1,16] x) => (float[1,16] y) <float step = {0.02}, uint8 zero = {128}> {
        a = QuantizeLinear(x, step, zero)
        b = DequantizeLinear(a, step, zero)
        scale = DequantizeLinear(codes, step, zero)
        c = LayerNormalization(b, scale)
        d = QuantizeLinear(c, step, zero)
        y = DequantizeLinear(d, step, zero)
    }"""
    path = save(tmp_path, graph, stored={"codes": np.arange(160, 176, dtype="uint8")})
    layers = files.load(agreeing(path, weights(1, 16)).save(tmp_path / "m")[0])
    assert [[*x.quantization] for x in layers if x.op == "layernormalize"] == [["0"]]


def test_nms_on_boxes_that_passed_a_threshold_can_be_left_out(tmp_path):
    graph = """net (float[6,3] x) => (int64[N,3] y) <float least = {0}, int64 most = {4},
            int64[1] first = {0}, int64[2] both = {0, 1}> {
        boxes = MatMul(x, w)
        scores = ReduceMax <axes = [1], keepdims = 0> (x)
        passed = Greater(scores, least)
        some_boxes = Compress <axis = 0> (boxes, passed)
        some_scores = Compress <axis = 0> (scores, passed)
        b = Unsqueeze(some_boxes, first)
        s = Unsqueeze(some_scores, both)
        y = NonMaxSuppression(b, s, most)
    }"""
    model = netrans.convert(save(tmp_path, graph, stored={"w": weights(3, 4)}), before_nms=True)
    assert sorted(x.shape for x in model.outputs) == [(6,), (6, 4)]


def test_external_data_comes_only_from_the_models_folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    path = network(folder, save_as_external_data=True, location="w.bin", size_threshold=0)
    agreeing(path, weights(1, 3, 8, 8))
    (folder / "w.bin").rename(tmp_path / "w.bin")
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        next(x for x in tensor.external_data if x.key == "location").value = "../w.bin"
    path.write_bytes(model.SerializeToString())
    with pytest.raises(netrans.NetransError, match="outside the model's folder"):
        netrans.convert(path)


def test_a_refusal_has_the_files_own_names(tmp_path):
    graph = "net (float[4] x) => (float[4] y) { t = Relu(x)\n [my_node] y = mine.Warp(t) }"
    with pytest.raises(netrans.Refusal, match=r"(?s)Warp.*my_node.*--output t\b"):
        netrans.convert(save(tmp_path, graph))


def test_a_damaged_file_is_refused_or_read(tmp_path):
    path, refused = network(tmp_path), 0
    content = np.frombuffer(path.read_bytes(), "uint8")
    for seed in range(150):
        random, damaged = np.random.default_rng(seed), content.copy()
        damaged[random.integers(0, 420, 2)] = random.integers(0, 256, 2)
        path.write_bytes(damaged[: None if seed % 5 else random.integers(1, len(damaged))])
        try:
            netrans.convert(path)
        except netrans.NetransError:
            refused += 1
    assert refused > 75


def test_import_and_verify(tmp_path):
    path, written = str(network(tmp_path)), str(tmp_path / "m.json")
    flags = ["--model", path, "--inputs", "image", "--input-size-list", "3,8,8"]
    assert (
        CliRunner().invoke(main, ["import", "onnx", *flags, "--output-model", written]).exit_code
        == 0
    )
    assert netrans.load(written).outputs[0].shape == (1, 4, 4, 4)
    assert netrans.verify(path, written).ok
    network(tmp_path)  # with other weights
    assert not netrans.verify(path, written).ok


def test_a_spread_of_the_standards_node_tests(tmp_path):
    from onnx.backend.test.case.node import collect_testcases

    from scripts.check_onnx_nodes import is_static_and_numeric, judge

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        verdicts = [(case, judge(case, tmp_path).status) for case in collect_testcases()[::7]]
    assert not [case.name for case, status in verdicts if status.isupper()]
    counted = [status for case, status in verdicts if is_static_and_numeric(case)]
    assert counted.count("refused") <= 0.15 * len(counted)
