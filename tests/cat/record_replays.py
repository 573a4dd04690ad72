"""Record the real catR's adaptive tests in data/recorded. Run it as a module, with catR installed."""

from types import SimpleNamespace

import numpy as np
import pandas as pd

import pyirtbridge as irt
from pyirtbridge import examples
from pyirtbridge.cat import Design
from pyirtbridge.validation.adaptive import compare_adaptive
from r_comparison import adaptive
from tests.banks import random_bank

WEIGHTED = ("likelihood_information", "posterior_information", "likelihood_kl", "posterior_kl", "posterior_variance")
ANY_MODEL = {
    **{method: {"interim": method, "final": method} for method in ("ml", "map", "eap", "wle")},
    **{rule: {"selection": rule, "interim": "map"} for rule in WEIGHTED},
    "bounds": {"interim": "ml", "bounds": (-3, 3)},
    "target_se": {"interim": "map", "target_se": 0.42, "min_length": 4},
    "cut": {"interim": "map", "cut": 0.3, "confidence": 0.9},
    "min_information": {"interim": "map", "min_information": 1.2},
    "first_items": {"interim": "map", "start_items": ["item3", "item9"], "prior": "normal(0.5, 1.3)"},
}
DICHOTOMOUS = ANY_MODEL | {
    "nearest_b": {"selection": "nearest_b", "interim": "map"},
    "fixed_step": {"interim": "ml", "infinite": "fixed_step", "start": "uniform(-1, 1)"},
    "bayesian_start": {"interim": "ml", "infinite": "map"},
}
CASES = [("3PL", name) for name in DICHOTOMOUS] + [("GRM", name) for name in ANY_MODEL]


def own_bank(model):
    """The synthetic pool, or 30 synthetic graded items."""
    bank = irt.read_bank(examples.path("pool.csv")) if model == "3PL" else random_bank("GRM", 30, rng=5)
    return irt.ItemBank.from_frame(bank.to_frame().drop(columns="item"), first_category=0)


def compare_case(model, name, engine):
    people = 4 if name in WEIGHTED else 24 if name == "ml" else 8
    theta = pd.Series(np.linspace(-2, 2, people))
    design = Design(length=12 if model == "3PL" else 8, **DICHOTOMOUS[name])
    return compare_adaptive(own_bank(model), design=design, theta=theta, rng=3, engines=[engine], workers=1)


def requests():
    class Asked(Exception):
        pass

    def listen(request):
        raise Asked(request)

    for case in CASES:
        try:
            compare_case(*case, SimpleNamespace(name="catR", replay=listen))
        except Asked as asked:
            yield asked.args[0]


if __name__ == "__main__":
    adaptive.record(
        requests(),
        about="RECORDED from catR's randomCAT, on synthetic items and answers. A row holds one person's items "
        "(from 1), interim θ and SE, then the final θ and SE. A case is named by a digest of its input.",
        command="python -m tests.cat.record_replays",
    )
