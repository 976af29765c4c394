"""Where resizes and windows read an image."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from netrans.datalog.values import checked_shape
from netrans.ir.graph import Array, Shape
from netrans.ops import resize
from netrans.ops.window import Window


def nearest_sources(old: int, new: int, corners: bool, half: bool) -> Any:
    checked_shape([new])
    return resize.nearest_indices({"align_corners": corners, "half_pixel_centers": half}, old, new)


def area_matrix(old: int, new: int, corners: bool) -> Array:
    checked_shape([new, old])
    return resize.area_weights({"align_corners": corners}, old, new)


def bicubic_matrix(old: int, new: int, corners: bool, half: bool) -> Array:
    checked_shape([new, old])
    return resize.bicubic_weights({"align_corners": corners, "half_pixel_centers": half}, old, new)


def filter_matrix(
    old: int, new: int, scale: float, shift: float, attrs: Sequence[tuple[str, Any]]
) -> Any:
    checked_shape([new, old])
    return resize.filter_weights(dict(attrs), old, new, scale, shift)


def window_pixels(extent: Shape, size: Shape, strides: Shape, rates: Shape, padding: str) -> Array:
    """For each window, its pixels in the flattened image. Padding is one past the last pixel."""
    window = Window.over({"padding": padding}, extent, size, strides, rates)
    count = math.prod(extent)
    checked_shape([max(count // math.prod(strides) * math.prod(size), count)])
    pixels = window.padded(np.arange(count).reshape(1, *extent), count)
    return np.stack([seen.reshape(-1) for _, seen in window.taps(pixels)], 1)
