"""What a program does at the ends of its scale: bounds, caps on infinite estimates, or an adjusted score."""

from dataclasses import replace

import numpy as np

from pyirtbridge.explanation.fitting import roundest
from pyirtbridge.explanation.recipe import Caps, Recipe
from pyirtbridge.explanation.sample import Sample
from pyirtbridge.likelihood import UNBOUNDED
from pyirtbridge.scoring import MEANS


def with_ends(sample: Sample, recipe: Recipe) -> list[Recipe]:
    """The recipe, and each rule for the ends that the scores suggest."""
    mean, sd = recipe.scale
    ours, recipes = mean + sd * sample.estimates(recipe)[0], [recipe]
    limits = tuple(_limit(sample, recipe, side) for side in (-1, 1))
    if limits != UNBOUNDED:
        within = sample.theta.floor(sd) / sd
        low, high = (roundest((limit - mean) / sd, within) if np.isfinite(limit) else limit for limit in limits)
        recipes.append(replace(recipe, bounds=(low, high)))
        if np.isinf(low - high) and 0 < (reach := min(-low, high)) < np.inf:
            recipes.append(replace(recipe, bounds=(-reach, reach)))
        if recipe.method not in MEANS:  # a search within bounds may find another peak than clipping gives
            recipes.append(replace(recipe, caps=Caps(limits[0], limits[1], clip=True)))
    if np.isinf(ours).any():
        given = [sample.theta.values[ours == end] for end in UNBOUNDED]
        low, high = (_commonest(scores) if len(scores) else end for scores, end in zip(given, UNBOUNDED, strict=True))
        recipes.append(replace(recipe, caps=Caps(low, high)))
        if recipe.method == "ml":
            recipes.append(replace(recipe, like="TAM"))
    return recipes


def _limit(sample: Sample, recipe: Recipe, side: int) -> float:
    """The lowest or highest score, if ours go beyond it. One odd row at the end is not yet a bound."""
    (mean, sd), theirs = recipe.scale, side * sample.theta.values
    ours, end = side * (mean + sd * sample.estimates(recipe)[0]), float(theirs.max())
    beyond = (theirs == end) & (ours > end + sample.theta.limit(sd))
    halves = 2 * (side * end - mean) / sd
    is_round = abs(halves - round(halves)) <= 2 * sample.theta.floor(sd) / sd or roundest(end, 0) == round(end, 1)
    convincing = beyond.sum() > 1 or (beyond.any() and (is_round or np.isinf(ours[beyond]).all()))
    return side * (end if convincing else np.inf)


def _commonest(values: np.ndarray) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()])
