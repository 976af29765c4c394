"""Convolutions, plain and transposed, in one to three dimensions."""

import operator
from collections.abc import Mapping
from functools import reduce
from math import prod
from typing import Any

import numpy as np

from netrans.acu.kinds import parameters as p
from netrans.acu.kinds.kind import Kind, Layer, Parameter, require
from netrans.acu.kinds.products import plus_bias, weight_and_bias
from netrans.acu.kinds.window import (
    WindowAxis,
    kernel_parameters,
    pad_space,
    patches,
    refuse_ignored_padding,
    taps,
    window_axes,
    window_parameters,
)
from netrans.ir.graph import Array, Attrs, Shape, TensorType

_IGNORED = ("regularize", "pad_h", "pad_w")


def correlate(x: Array, weight: Array, window: list[WindowAxis], mode: str = "constant") -> Array:
    """A convolution with a weight of [*kernel, C / groups, O]."""
    depth, channels = weight.shape[-2:]
    groups = x.shape[-1] // depth
    padded = pad_space(x, window, mode)
    if depth == 1 and groups == channels:
        axes, seen = "ijk"[: len(window)] + "c", patches(padded, window)
        return np.asarray(np.einsum(f"...{axes},{axes}->...c", seen, weight[..., 0, :]))
    products = (
        view.reshape(-1, groups, depth).swapaxes(0, 1)
        @ weight[position].reshape(depth, groups, -1).swapaxes(0, 1)
        for position, view in taps(padded, window)
    )
    total: Array = reduce(operator.iadd, products)
    return total.swapaxes(0, 1).reshape(len(x), *[along.steps for along in window], channels)


def _window(layer: Layer) -> list[WindowAxis]:
    return window_axes(layer.parameters, layer.shape[1:-1])


def _output_type(layer: Layer, channels: int) -> TensorType:
    if "multiplier" in layer.parameters:
        square = layer["stride_h"] == layer["stride_w"]
        require(square, "a depthwise kind needs equal strides; use convolution with groups")
    return layer.like((layer.shape[0], *[along.steps for along in _window(layer)], channels))


def _kernel(layer: Layer) -> Shape:
    return tuple([layer[name] for name in kernel_parameters(layer.rank - 2)])


def _kernel_sizes(layer: Layer, dims: int, weight: Shape) -> dict[str, Any]:
    layer.ranked(dims + 2)
    return dict(zip(kernel_parameters(dims), weight, strict=False))


def _groups(layer: Layer) -> int:
    groups: int = layer.parameters.get("group_number", layer.shape[-1])
    return groups


def _derive(layer: Layer, dims: int) -> Attrs:
    weight = layer.blob_shape("weight", dims + 2)
    derived = _kernel_sizes(layer, dims, weight)
    in_tensorflow_order = dims == 2 and weight[-2] == _groups(layer) == layer.shape[-1]
    derived["weights"] = prod(weight[-2:]) if in_tensorflow_order else weight[-1]
    if "multiplier" in layer.parameters:
        derived["multiplier"] = derived["weights"] // max(layer.shape[-1], 1)
    return derived | {"bias": "bias" in layer.blobs}


def _blobs(layer: Layer) -> dict[str, Shape]:
    channels, groups = layer.shape[-1], _groups(layer)
    divides = channels and channels % groups == layer["weights"] % groups == 0
    require(divides, f"{groups} groups do not divide {channels} and {layer['weights']} channels")
    return weight_and_bias(layer, (*_kernel(layer), channels // groups, layer["weights"]))


def _convolution_type(layer: Layer) -> TensorType:
    dilation = layer["dilation"]
    require(dilation[0] == dilation[-1] == 1, "dilation must be 1 on batch and channels")
    if layer.rank == 4 and max(dilation) > 1 and _groups(layer) == layer.shape[-1] > 1:
        strided = max(layer["stride_h"], layer["stride_w"]) > 1
        require(not strided, "a depthwise convolution cannot be both dilated and strided")
        works = "multiplier" in layer.parameters or layer["weights"] == layer.shape[-1]
        require(works, "dilation fails with a channel multiplier; use depthwise_convolution")
    return _output_type(layer, layer["weights"])


def _convolve(layer: Layer, x: Array) -> Any:
    explicit = layer["pad_method"] == "padding_const"
    mode = layer.parameters.get("padding_mode", "CONSTANT").lower() if explicit else "constant"
    return plus_bias(layer, correlate(x, layer.blobs["weight"], _window(layer), mode))


def _refuse_strided_column(layer: Layer, window: list[WindowAxis], depth: int) -> None:
    if len(window) == 2 and depth == 1 and layer.shape[0] > 1:
        rows, columns = window
        column = rows.steps > 1 and columns.steps == 1
        require(
            not (column and rows.stride == 1 < columns.stride),
            "on x86, a batch of single columns with a stride across them comes out wrong",
        )


def _convolution_traps(layer: Layer) -> None:
    window = _window(layer)
    refuse_ignored_padding(layer, window)
    _refuse_strided_column(layer, window, depth=layer.shape[-1] // _groups(layer))


def _convolution(name: str, dims: int, **parameters: Parameter) -> Kind:
    return Kind(
        name,
        _convolve,
        _convolution_type,
        window_parameters(dims)
        | {"weights": p.integer(least=1), "bias": p.flag(True)}
        | {"dilation": p.integers((1,) * (dims + 2), least=1, length=dims + 2)}
        | parameters,
        blobs=("weight", "bias"),
        blob_shapes=_blobs,
        derived=(*kernel_parameters(dims), "weights", "bias", *parameters.keys() & {"multiplier"}),
        derive=lambda layer: _derive(layer, dims),
        ignored=_IGNORED,
        traps=_convolution_traps,
        cost=lambda layer, result: prod(result.shape[:-1]) * layer.blobs["weight"].size,
    )


def _filter_input_type(layer: Layer, depthwise: bool) -> TensorType:
    *_, depth, channels = layer.inputs[1].shape
    require(depth == layer.shape[-1], "the filter's depth is not the input's")
    require(channels == 1 or not depthwise, "the filter must be [kh, kw, C, 1]")
    return _output_type(_as_vendor_runs_it(layer, depthwise), depth if depthwise else channels)


def _as_vendor_runs_it(layer: Layer, depthwise: bool) -> Layer:
    if depthwise:
        return layer
    return Layer({**layer.parameters, "padding": "VALID"}, layer.inputs, {}, 1)


def _with_filter_input(name: str, depthwise: bool, **parameters: Parameter) -> Kind:
    def derive(layer: Layer) -> Attrs:
        require(len(layer.inputs[1].shape) == 4, "the filter must have rank 4")
        return _kernel_sizes(layer, 2, layer.inputs[1].shape)

    def compute(layer: Layer, x: Array, weight: Array) -> Array:
        weight = weight.swapaxes(2, 3) if depthwise else weight
        return correlate(x, weight, _window(_as_vendor_runs_it(layer, depthwise)))

    def traps(layer: Layer) -> None:
        window = _window(layer)
        as_written = window == _window(_as_vendor_runs_it(layer, depthwise))
        require(as_written, f'{name} ignores padding "SAME"; give pad and pad_method')
        refuse_ignored_padding(layer, window)
        _refuse_strided_column(layer, window, depth=layer.shape[-1])

    return Kind(
        name,
        compute,
        lambda layer: _filter_input_type(layer, depthwise),
        window_parameters(2) | parameters,
        inputs=2,
        derived=kernel_parameters(2),
        derive=derive,
        ignored=_IGNORED,
        traps=traps,
        cost=lambda layer, result: prod(result.shape[:-1]) * prod(layer.inputs[1].shape),
    )


def _forward_window(layer: Layer) -> list[WindowAxis]:
    """The window of the convolution that a deconvolution transposes."""
    return window_axes({**layer.parameters, "pad_method": "auto"}, layer["output_shape"][1:-1])


def _deconvolution_type(layer: Layer) -> TensorType:
    batch, *space, channels = layer["output_shape"]
    steps = tuple([along.steps for along in _forward_window(layer)])
    fits = batch in (0, layer.shape[0]) and channels == layer["weights"]
    require(fits and steps == layer.shape[1:-1], "output_shape does not fit the input and weight")
    return layer.like((layer.shape[0], *space, channels))


def _deconvolve(layer: Layer, x: Array) -> Any:
    window = _forward_window(layer)
    padded = pad_space(np.zeros(_deconvolution_type(layer).shape, x.dtype), window)
    for position, view in taps(padded, window):
        view += np.tensordot(x, layer.blobs["weight"][position], (-1, -1))
    inner = [slice(along.before, along.before + along.size) for along in window]
    return plus_bias(layer, padded[(slice(None), *inner)])


def _deconvolution(name: str, dims: int, **parameters: Parameter) -> Kind:
    def derive(layer: Layer) -> Mapping[str, Any]:
        weight = layer.blob_shape("weight", dims + 2)
        sizes = _kernel_sizes(layer, dims, weight)
        return sizes | {"weights": weight[-2], "bias": "bias" in layer.blobs}

    def traps(layer: Layer) -> None:
        window = _forward_window(layer)
        as_written = window == window_axes(layer.parameters, layer["output_shape"][1:-1])
        require(as_written, "a deconvolution pads only as SAME or VALID; use VALID, then slice")
        refuse_ignored_padding(layer, window)

    return Kind(
        name,
        _deconvolve,
        _deconvolution_type,
        window_parameters(dims)
        | {"weights": p.integer(least=1), "bias": p.flag(True), "group_number": p.choice(1)}
        | {"dilation": p.choice((1,) * (dims + 2))}
        | {"output_shape": p.integers(least=0, length=dims + 2)}
        | parameters,
        blobs=("weight", "bias"),
        blob_shapes=lambda layer: weight_and_bias(
            layer, (*_kernel(layer), layer["weights"], layer.shape[-1])
        ),
        channel_axis=-2,
        derived=(*kernel_parameters(dims), "weights", "bias"),
        derive=derive,
        ignored=_IGNORED,
        traps=traps,
        cost=lambda layer, _: prod(layer.shape[:-1]) * layer.blobs["weight"].size,
    )


KINDS = [
    _convolution(
        "convolution",
        2,
        group_number=p.integer(1, least=1),
        padding_mode=p.choice("CONSTANT", "REFLECT"),
    ),
    _convolution("depthwise_convolution", 2, multiplier=p.integer(1, least=1)),
    _convolution("conv1d", 1, group_number=p.integer(1, least=1)),
    _convolution(
        "group_conv1d", 1, group_number=p.integer(2, least=1), dilation=p.choice((1, 1, 1))
    ),
    _convolution(
        "conv3d", 3, bias=p.flag(False), group_number=p.choice(1), dilation=p.choice((1,) * 5)
    ),
    _with_filter_input("conv2d_op", depthwise=False),
    _with_filter_input("depthwise_conv2d_op", depthwise=True, multiplier=p.choice(1)),
    _deconvolution("deconvolution", 2),
    _deconvolution("deconvolution1d", 1, padding=p.choice("VALID")),
    _deconvolution("deconvolution3d", 3, bias=p.flag(False)),
]
