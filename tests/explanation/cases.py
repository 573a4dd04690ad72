"""Scores made under randomly drawn settings."""

from typing import NamedTuple

import numpy as np

import pyirtbridge as irt
from tests.banks import MODELS, random_bank


class Case(NamedTuple):
    bank: irt.ItemBank  # as the user has it, with D = 1
    D: float
    blanks: str
    settings: dict
    decimals: int
    blank_share: float
    with_se: bool

    def people(self, count, seed):
        """Synthetic answers, and the scores that these settings give them, rounded."""
        rng, bank = np.random.default_rng(seed), self.bank.replace(D=self.D)
        answers = irt.simulate_responses(bank, rng.normal(0, 1.2, count), rng=rng)
        answers = answers.where(rng.random(answers.shape) >= self.blank_share)
        scores = irt.score(bank, answers.fillna(0) if self.blanks == "wrong" else answers, **self.settings)
        return answers, scores[["theta", "se"] if self.with_se else ["theta"]].round(self.decimals)


def draw(seed):
    rng = np.random.default_rng(seed)

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    model = one_of(*MODELS[:-1], "2PL", "3PL", "mixed")
    bank = random_bank(model, int(rng.integers(8, 45)), seed, slopes=(0.5, 1.6), D=1.0)
    settings = {"method": (method := one_of("ml", "map", "wle", "eap", "eap", "eap"))}
    if method in ("map", "eap"):
        own = irt.Normal(round(rng.uniform(-1, 1), 2), round(rng.uniform(0.7, 1.6), 2))
        settings["prior"] = one_of(irt.Normal(), irt.Normal(), own, own, own, "jeffreys" if method == "map" else own)
    if method == "eap":
        reach, count = one_of(3, 3.5, 4, 4, 4.5, 5, 6), int(rng.integers(10, 82))
        grid = f"({-reach}, {reach}, {count})"
        settings["quadrature"] = one_of(
            None, "even" + grid, "even" + grid, "trapezoid" + grid, f"gauss_hermite({count})"
        )
        if rng.random() < 0.1 and "(-" in str(settings["quadrature"]):
            settings["prior"] = irt.Uniform(-reach, reach)
    else:
        settings["se"] = one_of("expected", "observed")
    if rng.random() < (0.7 if method == "ml" else 0.15):
        settings["bounds"] = one_of((-4, 4), (-3, 3), (-5, 5), (-2.5, 3.5), (-2, 2))
    odd = (round(rng.uniform(100, 600), 3), round(rng.uniform(20, 120), 3))
    settings["scale"] = one_of(None, None, None, (50, 10), (500, 100), odd)
    digits = 0 if settings["scale"] is None else round(np.log10(settings["scale"][1]))
    blank_share = one_of(0, 0.02, 0.15)
    blanks = one_of("missing", "wrong") if blank_share else "missing"
    return Case(
        bank,
        one_of(1.0, 1.7, 1.702),
        blanks,
        settings,
        one_of(2, 3, 4, 4, 6, 12) - digits,
        blank_share,
        one_of(True, True, False),
    )


def draw_coarse_hermite(seed):
    """The hardest kind: few nodes, which move with a prior that is not known."""
    case, rng = draw(seed), np.random.default_rng(seed + 7)
    prior = irt.Normal(round(rng.uniform(-1, 1), 2), round(rng.uniform(0.7, 1.6), 2))
    settings = {"method": "eap", "prior": prior, "quadrature": f"gauss_hermite({rng.integers(5, 30)})"}
    return case._replace(settings=settings | {"scale": case.settings["scale"]})


def recovers(case, result):
    """Whether the method and D are named, at least as fitting equally, and new people get their scores."""
    named = [{"D": result.D, **result.settings}, *result.alternatives]
    if not result.matched or len(result.unmatched) or result.se_matched is False:
        return False
    if not any((other["D"], other["method"]) == (case.D, case.settings["method"]) for other in named):
        return False
    answers, scores = case.people(300, 99)
    sd = (case.settings["scale"] or (0, 1))[1]
    ours = result.score(answers)["theta"]
    near = (ours == scores["theta"]) | ((ours - scores["theta"]).abs() <= 0.5 * 10.0**-case.decimals + 1e-3 * sd)
    return near.mean() >= 0.99  # a new person may reach a bound that nobody had reached
