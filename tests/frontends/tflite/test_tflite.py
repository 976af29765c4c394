"""TFLite files as TensorFlow writes them, against LiteRT."""

import subprocess
import sys

import numpy as np
import pytest

import netrans
from netrans.acu import files
from netrans.frontends.tflite.original import run

tf = pytest.importorskip("tensorflow")
litert = pytest.importorskip("ai_edge_litert.interpreter")
RANDOM = np.random.default_rng(0)
IMAGE = (1, 8, 8, 3)


def normal(*shape):
    return RANDOM.normal(size=shape).astype("float32")


KERNEL, MATRIX = normal(3, 3, 3, 8) / 4, normal(128, 16) / 8


def classifier(x):
    x = tf.nn.relu6(tf.nn.conv2d(x, KERNEL, 1, "SAME") + KERNEL[0, 0, 0])
    return tf.reshape(tf.nn.max_pool2d(x, 2, 2, "VALID"), [1, -1]) @ MATRIX


def save(folder, function, shape=IMAGE, owner=None, **settings):
    traced = tf.function(function).get_concrete_function(tf.TensorSpec(shape, name="x"))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced], owner or tf.Module())
    for name, value in settings.items():
        setattr(converter, name, value)
    (folder / "model.tflite").write_bytes(converter.convert())
    return folder / "model.tflite"


def expected(path, *steps):
    interpreter = litert.Interpreter(str(path))
    [given], [result] = interpreter.get_input_details(), interpreter.get_output_details()
    return np.array(run(interpreter, [{given["index"]: x} for x in steps], [result["index"]]))[:, 0]


SMALLER = {"optimizations": [tf.lite.Optimize.DEFAULT]}


@pytest.mark.parametrize(
    ("settings", "tolerance"),
    [
        ({}, 1e-4),
        (SMALLER | {"target_spec": tf.lite.TargetSpec(supported_types=[tf.float16])}, 1e-4),
        ({"optimizations": [tf.lite.Optimize.EXPERIMENTAL_SPARSITY]}, 1e-4),
        (SMALLER, 0.05),  # LiteRT rounds the activations too
    ],
    ids=["float", "float16", "sparse", "dynamic range"],
)
def test_weights_however_they_are_stored(tmp_path, settings, tolerance):
    mask = RANDOM.random((16, 16)) < 0.1
    path = save(tmp_path, lambda x: classifier(x) @ (MATRIX[:16] * mask), **settings)
    model, x = netrans.convert(path), normal(*IMAGE)
    np.testing.assert_allclose(model.run(x)[0], expected(path, x)[0], atol=tolerance)
    assert model.layer_counts["convolution"] == model.layer_counts["relun"] == 1


def save_quantized(folder, function, **settings):
    def samples():
        return ([normal(*IMAGE)] for _ in range(8))

    return save(folder, function, representative_dataset=samples, **SMALLER, **settings)


def test_a_quantized_file_keeps_its_codes_and_ranges(tmp_path):
    ends = {"inference_input_type": tf.int8, "inference_output_type": tf.int8}
    path = save_quantized(tmp_path, classifier, **ends)
    model, x = netrans.convert(path), normal(*IMAGE)
    layers, interpreter = files.load(model.save(tmp_path / "m")[0]), litert.Interpreter(str(path))
    step, zero_point = interpreter.get_output_details()[0]["quantization"]
    entry = layers.quantization(layers.outputs[0].tensor)
    assert (np.float32(entry.scale[0]), entry.zero_point) == (step, zero_point)
    assert np.abs(model.run(x)[0] - expected(path, x)[0]).max() < 1.01 * step
    stored = next(x for x in interpreter.get_tensor_details() if [*x["shape"]] == [8, 3, 3, 3])
    layer = next(layer for layer in layers if layer.op == "convolution")
    codes = np.rint(layer.blobs["weight"] / layer.quantization["weight"].scale)
    assert np.array_equal(codes.transpose(3, 0, 1, 2), interpreter.get_tensor(stored["index"]))
    assert all("0" in layer.quantization for layer in layers)


def shuffled(x):
    groups = tf.reshape(tf.nn.conv2d(x, KERNEL, 1, "SAME"), [1, 8, 8, 2, 4])
    return tf.reshape(tf.transpose(groups, [0, 1, 2, 4, 3]), [1, 8, 8, 8])


QUANTIZED = {
    "hard_swish": lambda x: x * tf.nn.relu6(x + 3) * (1 / 6),
    "deconvolution": lambda x: tf.nn.conv2d_transpose(x, KERNEL[..., :3], [1, 16, 16, 3], 2),
    "shuffle": lambda x: tf.reduce_mean(shuffled(x), [1, 2]),
    "concat": lambda x: tf.nn.conv2d(
        tf.pad(x[..., :2], [[0, 0]] * 3 + [[0, 1]]), KERNEL, 1, "SAME"
    ),
    "stridedslice": lambda x: tf.nn.conv2d(x, KERNEL, 1, "SAME")[:, 1:],
}


@pytest.mark.parametrize("kind", QUANTIZED)
def test_a_quantized_file_needs_no_floats(tmp_path, kind):
    model = netrans.convert(path := save_quantized(tmp_path, QUANTIZED[kind]))
    assert kind in model.layer_counts and "dtype_converter" not in model.layer_counts
    assert netrans.verify(path, model.save(tmp_path / "m")[0]).ok


def test_a_quantized_file_is_right_on_the_simulator(tmp_path, toolchain):
    def function(x):
        rows = tf.reshape(QUANTIZED["hard_swish"](QUANTIZED["deconvolution"](x)), [6, 128]) @ MATRIX
        mean, variance = tf.nn.moments(rows, [1], keepdims=True)
        return (rows - mean) * tf.math.rsqrt(variance + 1e-3)

    written = netrans.convert(path := save_quantized(tmp_path, function)).save(tmp_path / "m")[0]
    found = netrans.verify(path, written, chip="imx8mp", toolchain=toolchain)
    assert found.ok and found.simulation.outputs


@pytest.mark.parametrize("sign", [-1, 1])
def test_a_branch_inside_a_loop(tmp_path, sign):
    def function(x):
        def step(i, y):
            return i + 1, tf.cond(tf.reduce_sum(y) > 0, lambda: y + x, lambda: tf.sin(y))

        return tf.while_loop(lambda i, y: i < 3, step, [0, x])[1]

    path, x = save(tmp_path, function, (3,)), sign * np.float32([1, 2, -0.5])
    np.testing.assert_allclose(netrans.convert(path).run(x)[0], expected(path, x)[0], atol=1e-5)


def test_a_variable_becomes_state(tmp_path):
    owner = tf.Module()
    owner.total = tf.Variable(np.float32([1, 2, 3]))
    path = save(tmp_path, lambda x: tf.tanh(owner.total.assign_add(x)), (3,), owner)
    model, steps = netrans.convert(path), normal(4, 3)
    assert [x.first_value.tolist() for x in model.state] == [[1, 2, 3]]
    np.testing.assert_allclose(model.run(steps)[0], expected(path, *steps), atol=1e-5)


def fused_lstm(folder, steps):
    keras = pytest.importorskip("tf_keras")
    keras.utils.set_random_seed(0)
    layer = keras.layers.LSTM(4, return_sequences=True, batch_input_shape=(1, steps, 3))
    model = keras.Sequential([layer])
    return model, save(folder, model, (1, steps, 3), model)


def test_a_sequence_op_starts_each_run_as_its_keras_layer_does(tmp_path):
    original, path = fused_lstm(tmp_path, 5)
    assert not np.allclose(*expected(path, *[np.ones((1, 5, 3), "float32")] * 2), atol=1e-3)
    model, x = netrans.convert(path), normal(1, 5, 3)
    assert not model.state and model.layer_counts["lstm"] == 1
    np.testing.assert_allclose(model.run(x)[0], original(x), atol=1e-5)


@pytest.mark.parametrize(("steps", "keep_state"), [(1, False), (5, True)])
def test_a_streaming_sequence_op_keeps_its_state(tmp_path, steps, keep_state):
    path, chunks = fused_lstm(tmp_path, steps)[1], normal(3, 1, steps, 3)
    model = netrans.convert(path, keep_state=keep_state)
    np.testing.assert_allclose(model.run(chunks)[0], expected(path, *chunks), atol=1e-5)
    assert netrans.verify(path, model.save(tmp_path / "m")[0], keep_state=keep_state).ok


def test_a_refusal_has_the_files_own_op(tmp_path):
    path = save(tmp_path, lambda x: tf.unique(tf.nn.relu(x))[0], (4,))
    with pytest.raises(netrans.Refusal, match="UNIQUE"):
        netrans.convert(path)


def test_a_dropout_converts_only_if_it_keeps_everything(tmp_path):
    def dropout(keep):
        return lambda x: tf.tanh(x) * tf.floor(keep + tf.random.uniform([4]))

    path, x = save(tmp_path, dropout(1.0), (4,)), normal(4)
    np.testing.assert_allclose(netrans.convert(path).run([x])[0], tf.tanh(x), atol=1e-6)
    with pytest.raises(netrans.Refusal, match="draws random numbers"):
        netrans.convert(save(tmp_path, dropout(0.5), (4,)))


def test_a_damaged_file_is_refused_or_read(tmp_path):
    path, refused = save(tmp_path, lambda x: tf.nn.relu(x @ MATRIX[:3, :2]) + x[:, :2], (1, 3)), 0
    content = np.frombuffer(path.read_bytes(), "uint8")
    for seed in range(300):
        random, damaged = np.random.default_rng(seed), content.copy()
        damaged[random.integers(0, len(damaged), 4)] = random.integers(0, 256, 4)
        path.write_bytes(damaged[: None if seed % 5 else random.integers(1, len(damaged))])
        try:
            netrans.convert(path)
        except netrans.NetransError:
            refused += 1
    assert refused > 100


def test_converting_needs_no_framework_and_verify_can_fail(tmp_path):
    path = save(tmp_path, classifier)
    program = "import netrans, sys; netrans.convert_to_files(*sys.argv[1:]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program, path, tmp_path / "m"]).split()
    assert b"tensorflow" not in loaded and b"ai_edge_litert" not in loaded
    assert netrans.verify(path, tmp_path / "m.json").ok
    save(tmp_path, lambda x: classifier(x) * 1.01)
    assert not netrans.verify(path, tmp_path / "m.json").ok
