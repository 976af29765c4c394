"""Small float networks, each with a trait that is hard to quantize. All take a Builder."""

import numpy as np

SAME = {"strides": (1, 1, 1, 1), "padding": "SAME"}


def convolution(net, x, inputs, outputs, scales=1, **attrs):
    weight = net.random.normal(size=(3, 3, inputs, outputs)) * scales / (9 * inputs) ** 0.5
    return net.op("Conv2D", x, weight, **SAME, **attrs)


def plain(net):
    x = net.op("Relu", convolution(net, net.input(1, 8, 8, 3), 3, 8, name="first"))
    x = net.op("Mean", net.op("Tanh", convolution(net, x, 8, 8, name="second")), [1, 2])
    net.op("MatMul", x, net.random.normal(size=(8, 5)), name="y")


def uneven_channels(net, activation="Relu"):
    """The first layer's channels differ a thousandfold in size, and the second undoes that."""
    scales = np.logspace(-2, 1, 8)
    x = net.op(activation, convolution(net, net.input(1, 8, 8, 3), 3, 8, scales))
    convolution(net, x, 8, 4, 1 / scales[:, None], name="y")


def sensitive(net):
    """Amid harmless layers, the sine of a large number, which needs many digits."""
    x = net.input(1, 8, 8, 3)
    large = net.op("Mul", x, 60.0, name="large")
    x = net.op("Sin", large, name="sine")
    for _ in range(4):
        x = net.op("Tanh", convolution(net, x, 3, 3))
    net.op("Sigmoid", convolution(net, x, 3, 3), name="y")


def detector(net):
    """Boxes in pixels and scores from 0 to 1, in one output."""
    x = net.input(1, 8, 8, 3)
    boxes = net.op("Mul", net.op("Sigmoid", convolution(net, x, 3, 4)), 640.0)
    scores = net.op("Sigmoid", convolution(net, x, 3, 2))
    net.op("Reshape", net.op("ConcatV2", boxes, scores, 3), [1, 64, 6], name="y")


def masked_attention(net, hidden=-1e9, selects=False):
    x, mask = net.input(6, 4), np.tri(6)
    logits = net.op("MatMul", x, x, transpose_b=True)
    if selects:
        logits = net.op("SelectV2", net.op("Greater", mask, 0.0), logits, hidden)
    else:
        given = net.op("Sub", 1.0, net.input(6, 6, name="mask"))
        logits = net.op("AddV2", logits, net.op("Mul", given, hidden))
    net.op("MatMul", net.op("Softmax", logits), x, name="y")


def distance(net):
    """A convolution after a layer that must stay in float16."""
    x = net.input(1, 8, 8, 3)
    convolution(net, net.op("SquaredDifference", x, net.op("Tanh", x)), 3, 4, name="y")


def small_bound(net):
    """A minimum, one of whose operands is far smaller than its result."""
    net.op("Minimum", net.op("Mul", net.op("Abs", net.input(1, 8, 8, 3)), -50.0), 0.01, name="y")


def masked_maximum(net):
    """The largest of some rows, with the least float32 in place of the others."""
    rows = net.op("Greater", np.float32([[1], [0], [1], [1]]), 0.0)
    kept = net.op("SelectV2", rows, net.input(4, 8), float(np.finfo("float32").min))
    net.op("Max", kept, [0], name="y")
