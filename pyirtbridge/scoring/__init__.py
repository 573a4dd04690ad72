"""Scoring: from users' responses to θ, by way of tables, compiled kernels and a check of every row."""

from pyirtbridge.scoring.api import log_likelihood, score
from pyirtbridge.scoring.draws import plausible_values, posterior_interval
from pyirtbridge.scoring.estimators import estimate
from pyirtbridge.scoring.fit import person_fit
from pyirtbridge.scoring.long import LongResponses
from pyirtbridge.scoring.quadrature import Quadrature
from pyirtbridge.scoring.simulation import simulate_responses
from pyirtbridge.scoring.sum_scores import sum_score_table

__all__ = [
    "LongResponses",
    "Quadrature",
    "estimate",
    "log_likelihood",
    "person_fit",
    "plausible_values",
    "posterior_interval",
    "score",
    "simulate_responses",
    "sum_score_table",
]
