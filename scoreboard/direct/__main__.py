"""Print what each program returns beside the right θ, for the programs named or for all."""

import sys

import numpy as np
from scipy.special import expit

from scoreboard.direct.calls import CALLS, fscores
from scoreboard.direct.inputs import INPUTS, right

FAULTS = {
    "mirt": [
        ("ml", "reverse-keyed"),
        ("ml", "two peaks, 3PL"),
        ("ml", "three guesses"),
        ("ml", "far items"),
        ("wle", "two clusters"),
        ("ml", "unlikely answer"),
        ("eap", "unlikely answer"),
        ("eap", "1,300 items"),
    ],
    "catR": [
        ("ml", "two guesses"),
        ("ml", "three guesses"),
        ("ml", "two peaks, 3PL"),
        ("wle", "two clusters"),
        ("ml", "overflow"),
        ("eap", "overflow"),
        ("eap", "1,300 items"),
    ],
    "TAM": [("wle", "one item"), ("wle", "two clusters"), ("ml", "flat items"), ("eap", "1,300 items")],
    "rpf": [("eap", "unlikely answer"), ("eap", "1,300 items")],
    "pypi-mirt": [
        ("ml", "no answers"),
        ("wle", "no answers"),
        ("wle", "two small clusters"),
        ("map", "40 far items"),
        ("ml", "reverse-keyed"),
        ("ml", "lucky guess"),
        ("ml", "two peaks, 4PL"),
        ("map", "two peaks, 3PL"),
        ("ml", "unlikely answer"),
        ("eap", "unlikely answer"),
    ],
    "girth": [
        ("ml", "no answers"),
        ("ml", "lucky guess"),
        ("map", "two peaks, 3PL"),
        ("map", "40 far items"),
        ("eap", "1,300 items"),
    ],
    "catsim": [("ml", "lucky guess"), ("ml", "two peaks, 4PL"), ("ml", "unlikely answer"), ("ml", "overflow")],
    "catpie": [
        ("ml", "two guesses"),
        ("ml", "three guesses"),
        ("ml", "two peaks, 3PL"),
        ("wle", "two clusters"),
        ("eap", "1,300 items"),
    ],
    "jsCAT": [("eap", "unlikely answer"), ("eap", "1,300 items")],
}


def show(program: str, method: str, name: str) -> None:
    try:
        returned = " with SE ".join(f"{value:.3f}" for value in CALLS[program](INPUTS[name], method))
    except (ArithmeticError, RuntimeError) as error:
        returned = f"an error: {error}"
    print(f"{program}, {method.upper()}, {name}: θ is {right(INPUTS[name], method):.3f}, and it returns {returned}")


def show_close_thresholds() -> None:
    """One graded item, answered in a category 1e-5 wide. Its curvature is that of two dichotomous answers."""
    a, thresholds = 1.16, np.array([-1.54, -1.53999])
    parameters = {"discrimination": [a], "thresholds": [thresholds]}
    theta, se = fscores({"name": "GRM", "n_categories": [3]}, parameters, [1], "map")
    p = expit(a * (theta - thresholds))
    exact = (1 + a**2 * (p * (1 - p)).sum()) ** -0.5
    print(f"pypi-mirt, MAP, close thresholds: the observed SE is {exact:.3f}, and it returns {se:.3f}")


for program in sys.argv[1:] or FAULTS:
    for method, name in FAULTS[program]:
        show(program, method, name)
    if program == "pypi-mirt":
        show_close_thresholds()
