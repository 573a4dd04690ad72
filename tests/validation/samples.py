"""Simulated tests on which programs are known to disagree."""

import numpy as np

from pyirtbridge import examples, simulate_responses
from tests.banks import random_bank

SAMPLES = {
    "short 3PL": (lambda: random_bank("3PL", 10, 1), 0.0, 0.0),
    "paper": (examples.paper_bank, 0.0, 0.0),
    "steep 3PL, flipped": (lambda: random_bank("3PL", 60, 2, slopes=(1.0, 3.0)), 0.1, 0.0),
    "mixed, with blanks": (lambda: random_bank("mixed", 18, 3, reverse=0.2), 0.0, 0.2),
    "partial credit, with blanks": (lambda: random_bank(["2PL", "GPCM", "PCM", "RSM"], 8, 4), 0.0, 0.3),
    "graded, with blanks": (lambda: random_bank(["2PL", "GRM"], 8, 5), 0.0, 0.3),
}


def sample(name, people, seed=0):
    make, flipped, blank = SAMPLES[name]
    bank, rng = make(), np.random.default_rng(seed)
    answers = simulate_responses(bank, rng.normal(size=people), rng=rng).astype(float)
    return bank, answers.mask(rng.random(answers.shape) < flipped, 1 - answers).mask(rng.random(answers.shape) < blank)
