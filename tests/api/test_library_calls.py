"""Calls of TensorFlow's Python library that expand into many ops, as it spells them today."""

import numpy as np
import pytest

import netrans

tf = pytest.importorskip("tensorflow")

IMAGE, SIGNAL, MATRIX = (1, 6, 8, 3), (2, 64), (3, 5)


def lengths(x):
    return tf.cast(tf.abs(x[:, 0]) * 3, tf.int32)


def log_mel(x):
    spectrum = tf.abs(tf.signal.stft(x, frame_length=24, frame_step=10))
    return tf.math.log(spectrum @ tf.signal.linear_to_mel_weight_matrix(5, 17) + 1e-3)


CALLS = {
    "frame": (SIGNAL, lambda x: tf.signal.frame(x, 12, 9), {"signalframe": 1}),
    "frame_to_the_end": (SIGNAL, lambda x: tf.signal.frame(x, 12, 9, True), {"signalframe": 1}),
    "frame_with_a_fill": (SIGNAL, lambda x: tf.signal.frame(x, 12, 9, True, 2), None),
    "frame_of_rows": (IMAGE, lambda x: tf.signal.frame(x, 3, 1, axis=1), {"signalframe": 1}),
    "log_mel": (SIGNAL, log_mel, None),
    "mfcc": (SIGNAL, lambda x: tf.signal.mfccs_from_log_mel_spectrograms(log_mel(x)), None),
    "overlap_and_add": (MATRIX, lambda x: tf.signal.overlap_and_add(x, 2), None),
    "repeat": (MATRIX, lambda x: tf.repeat(x, 3, axis=1), {"gather": 1}),
    "repeat_unevenly": (MATRIX, lambda x: tf.repeat(x, [2, 0, 3], axis=0), {"gather": 1}),
    "upsample": (IMAGE, lambda x: tf.repeat(tf.repeat(x, 2, 1), 3, 2), {"image_resize": 1}),
    "sequence_mask": (MATRIX, lambda x: tf.sequence_mask(lengths(x), 4), None),
    "xor": (MATRIX, lambda x: (x > 0) ^ (x > 1), {"greater": 2, "logical_xor": 1}),
    "index_from_data": (MATRIX, lambda x: x[:, tf.argmax(x[0])], None),
    "tiny_log1p": (MATRIX, lambda x: tf.math.log1p(x * 1e-9) * 1e9, None),
    "tiny_expm1": (MATRIX, lambda x: tf.math.expm1(x * 1e-9) * 1e9, None),
    "erfc_tail": (MATRIX, lambda x: tf.math.log(tf.math.erfc(tf.tanh(x) * 4 + 4)), None),
    "dct": (MATRIX, tf.signal.dct, None),
    "constant_mask": (MATRIX, lambda x: tf.boolean_mask(x, [True, False, True]), None),
    "sort": (MATRIX, lambda x: tf.sort(x, axis=0), None),
    "argsort": (MATRIX, tf.argsort, None),
    "logsumexp": (MATRIX, lambda x: tf.reduce_logsumexp(x, 1), None),
    "deviation": (MATRIX, lambda x: tf.math.reduce_std(x, 1), None),
    "count_nonzero": (MATRIX, lambda x: tf.math.count_nonzero(tf.round(x), 1), None),
    "trace": (MATRIX, lambda x: tf.linalg.trace(x @ tf.transpose(x) + tf.eye(3)), None),
    "linspace": (MATRIX, lambda x: tf.linspace(x[0], x[1], 4), None),
    "gather_nd_batched": (MATRIX, lambda x: tf.gather_nd(x, lengths(x)[:, None] % 5, 1), None),
    "antialias": (IMAGE, lambda x: tf.image.resize(x, (3, 5), antialias=True), None),
    "letterbox": (IMAGE, lambda x: tf.image.resize_with_pad(x, 10, 10), None),
    "central_crop": (IMAGE, lambda x: tf.image.central_crop(x, 0.5), None),
    "standardize": (IMAGE, tf.image.per_image_standardization, None),
    "grayscale": (IMAGE, tf.image.rgb_to_grayscale, None),
    "sobel": (IMAGE, tf.image.sobel_edges, None),
    "rotate": (IMAGE, tf.image.rot90, None),
}


@pytest.mark.parametrize("name", CALLS)
def test_call(name, tmp_path):
    shape, call, layers = CALLS[name]
    traced = tf.function(call, autograph=False).get_concrete_function(tf.TensorSpec(shape))
    path = tmp_path / "model.pb"
    path.write_bytes(traced.graph.as_graph_def().SerializeToString())
    model = netrans.convert(path, outputs=[traced.outputs[0].name])
    x = np.random.default_rng(0).normal(size=shape).astype("float32")
    np.testing.assert_allclose(model.run([x])[0], call(tf.constant(x)), rtol=1e-4, atol=1e-4)
    assert layers is None or model.layer_counts == layers
