"""Derivatives by the complex step: f′(x) = Im f(x + ih)/h, which has no rounding error however small h is."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pyirtbridge.arrays import Floats

_STEP = 1e-30


def differentiate(function: Callable[[Any], Any], values: Floats) -> Floats:
    """The derivatives of an elementwise function of values[parameter, ...], as [..., parameter, ...].

    Any axes that the function adds come first.
    """
    steps = np.eye(len(values)).reshape(len(values), len(values), *[1] * (values.ndim - 1))
    return np.imag(function(values[:, None] + 1j * _STEP * steps)) / _STEP


def difference_steps(values: Floats) -> Floats:
    """Steps for second derivatives, which are differences of exact first ones."""
    return 1e-7 * (np.abs(values) + 0.01)
