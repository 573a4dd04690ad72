"""Small inputs, each of one person, and their right scores by brute force under the prior N(0, 1)."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit


class Input(NamedTuple):
    items: np.ndarray  # a row (a, b, c, d) for each item, with D = 1
    answers: list[int]  # −1 is a blank


def given(answers: list[int], a: object, b: object, c: object = 0, d: object = 1) -> Input:
    return Input(np.column_stack(np.broadcast_arrays(a, b, c, d)).astype(float), answers)


INPUTS = {
    "no answers": given([-1, -1], 1, [0, 1.42]),
    "one item": given([0], [1.31], 0.85),
    "reverse-keyed": given([1, 1, 1], [1, 1, -1], [0, 1, 0.5]),
    "lucky guess": given([0, 1], [3.5742, 3.9146], [0.8, 1.2], [0.2, 0.15]),
    "two guesses": given([0, 1, 0, 1], [3.2338, 3.5742, 3.5742, 3.9146], [0.4, 0.6, 0.8, 1.2], [0.1, 0.25, 0.2, 0.15]),
    "three guesses": given([0, 1, 1, 1], [3.5742, 3.5742, 3.5742, 1.702], [-1.5, 1.8, 1.9, 2], [0.25, 0.1, 0.25, 0.15]),
    "two peaks, 3PL": given(
        [1, 1, 0, 1, 1, 1, 1, 1, 1, 1, 0, 1],
        [3.44, 3.31, 2.51, 3.69, 3.0, 3.7, 3.57, 3.55, 2.82, 3.72, 3.77, 2.52],
        [0.77, 0.48, -0.45, 0.69, -2.11, 0.91, 0.84, 0.69, -0.52, 1.74, -1.91, -0.44],
        [0.25, 0.12, 0.24, 0.15, 0.1, 0.17, 0.11, 0.21, 0.12, 0.16, 0.18, 0.12],
    ),
    "two peaks, 4PL": given(
        [0, 0, 1, 1, 0, 1, 1, 1],
        [2.68, 3.51, 2.6, 2.97, 3.83, 2.71, 3.19, 3.93],
        [-1.21, 1.49, 1.83, 1.42, 0.2, 2.12, -1.09, -0.86],
        [0.23, 0.17, 0.12, 0.2, 0.12, 0.23, 0.17, 0.08],
        [0.93, 0.96, 0.91, 0.89, 0.89, 0.91, 0.93, 0.92],
    ),
    "two clusters": given(
        [1, 0, 1, 0, 1, 0, 1],
        [2.65, 2.31, 2.33, 2.98, 2.71, 2.63, 2.77],
        [-3.14, 2.84, -3.28, 3.12, -2.89, 3.14, -3.26],
    ),
    "two small clusters": given([0, 1], [2.6, 2.0], [3, -3]),
    "far items": given([1, 1, 1, 0, 1, 0, 0, 0], 3, np.linspace(5.5, 6.2, 8), 0.2),
    "40 far items": given([1] * 30 + [0] * 10, 3, np.linspace(5, 6, 40), 0.2),
    "flat items": given([1, 1, 1, 1, 1, 1, 1, 0], 0.1, np.linspace(-1, 1, 8)),
    "unlikely answer": given([0, 1, 1], 1, [-40.86, -0.75, -0.97]),
    "overflow": given([1, 1, 0], [1.34, 1.21, 0.76], [-800.51, -1.05, 0.9]),
    "1,300 items": given([1, 0] * 650, 0.45, np.linspace(0, 0.6, 1300)),
}


def right(case: Input, method: str) -> float:
    """θ to 0.001, on a grid. WLE is for items without asymptotes, where it is the mode under the Jeffreys prior."""
    if max(case.answers) < 0:
        return np.nan
    theta = np.arange(-25, 25, 0.001)
    height, information = np.zeros((2, len(theta)))
    for (a, b, c, d), answer in zip(case.items, case.answers, strict=True):
        p, q = c + (d - c) * expit(a * (theta - b)), 1 - d + (d - c) * expit(-a * (theta - b))
        height += np.log(p if answer else q)
        information += a**2 * p * q
    height += {"ml": 0, "wle": np.log(information) / 2}.get(method, -(theta**2) / 2)
    return float(
        np.average(theta, weights=np.exp(height - height.max())) if method == "eap" else theta[height.argmax()]
    )
