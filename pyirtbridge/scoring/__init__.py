"""Estimators of θ, `score`, and the other results for each person."""

from pyirtbridge.scoring.api import STATUS_TYPE, each_block, log_likelihood, per_person, per_row, score
from pyirtbridge.scoring.conventions import CONVENTIONS, Convention, ScoringRules
from pyirtbridge.scoring.draws import plausible_values, posterior_interval
from pyirtbridge.scoring.estimator import OPTIONS, Estimator, as_estimator, as_estimators, check_convention
from pyirtbridge.scoring.fit import person_fit
from pyirtbridge.scoring.methods import METHODS, Method, Scores, equation_of, likelihood_bias
from pyirtbridge.scoring.options import EstimatorKeywords, checked_bounds, checked_scale
from pyirtbridge.scoring.settings import (
    BAYESIAN,
    MEANS,
    TUNING,
    Settings,
    checked_methods,
    estimate,
    options_of,
    resolve,
)
from pyirtbridge.scoring.simulation import draw_answers, draw_patterns, simulate_responses
from pyirtbridge.scoring.sum_scores import sum_score_table

__all__ = [
    "BAYESIAN",
    "CONVENTIONS",
    "MEANS",
    "METHODS",
    "OPTIONS",
    "STATUS_TYPE",
    "TUNING",
    "Convention",
    "Estimator",
    "EstimatorKeywords",
    "Method",
    "Scores",
    "ScoringRules",
    "Settings",
    "as_estimator",
    "as_estimators",
    "check_convention",
    "checked_bounds",
    "checked_methods",
    "checked_scale",
    "draw_answers",
    "draw_patterns",
    "each_block",
    "equation_of",
    "estimate",
    "likelihood_bias",
    "log_likelihood",
    "options_of",
    "per_person",
    "per_row",
    "person_fit",
    "plausible_values",
    "posterior_interval",
    "resolve",
    "score",
    "simulate_responses",
    "sum_score_table",
]
