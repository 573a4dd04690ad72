"""Each answer's points less those expected at its person's θ, and the mean squares that follow from them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyirtbridge import parallel
from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.items import MODELS, Curves, ItemBank
from pyirtbridge.responses import Answers

_AT_ONCE = 2**15  # answers
_LEAST_VARIANCE = 1e-100  # of an answer that is all but certain


class Residuals(NamedTuple):
    matrix: Any  # sparse [person, item], with reverse-keyed items turned round
    mean_squares: pd.DataFrame  # indexed by item: n, infit, infit_z, outfit, outfit_z


def has_points(bank: ItemBank) -> Flags:
    """A nominal item's codes are labels, and so have no residual."""
    return np.array([MODELS[model].has_ordered_categories for model in bank.models]) | (bank.n_categories == 2)


def residuals(answers: Answers, theta: Floats) -> Residuals:
    """People whose θ is not finite are left out."""
    from scipy.sparse import csr_array

    bank, ordered = answers.bank, has_points(answers.bank)
    sums = np.zeros((6, len(bank)))
    values: list[Floats] = [np.empty(0)]
    columns: list[Ints] = [np.empty(0, np.int32)]
    counts: list[Ints] = [np.zeros(1, np.intp)]
    for people in answers.blocks():
        person, item, code = answers.block(people).entries()
        kept = np.isfinite(theta[people][person]) & ordered[item]
        person, item, code = person[kept], item[kept], code[kept].astype(np.intp)
        for some in parallel.blocks(len(item), _AT_ONCE):
            at, own = theta[people][person[some]], item[some]
            residual, variance, fourth = (
                bank.evaluate(quantity, at, own, code[some]) for quantity in (_residual, _variance, _fourth_moment)
            )
            variance = np.maximum(variance, _LEAST_VARIANCE)
            terms = None, residual**2, variance, fourth - variance**2, residual**2 / variance, fourth / variance**2 - 1
            sums += [np.bincount(own, term, len(bank)) for term in terms]
            values.append(np.where(bank.reverse_keyed[own], -residual, residual))
        columns.append(item)
        counts.append(np.bincount(person, minlength=people.stop - people.start))
    starts = np.cumsum(np.concatenate(counts))
    matrix = csr_array((np.concatenate(values), np.concatenate(columns), starts), shape=(len(answers), len(bank)))
    return Residuals(matrix, _mean_squares(sums, bank))


def _mean_squares(sums: Floats, bank: ItemBank) -> pd.DataFrame:
    """Infit = Σ residual²/Σ variance, and outfit = the mean of residual²/variance (Wright and Masters, 1982)."""
    n, squares, variance, infit_spread, standard_squares, outfit_spread = sums
    table = pd.DataFrame({"n": n.astype(int)}, index=pd.Index(bank.names, name="item"))
    with np.errstate(divide="ignore", invalid="ignore"):
        for name, mean_square, sd in (
            ("infit", squares / variance, np.sqrt(infit_spread) / variance),
            ("outfit", standard_squares / n, np.sqrt(outfit_spread) / n),
        ):
            table[name] = mean_square
            table[f"{name}_z"] = (np.cbrt(mean_square) - 1) * 3 / sd + sd / 3  # Wilson and Hilferty's cube root
    return table


def _residual(curves: Curves) -> Floats:
    points = np.arange(len(curves.p)).reshape(-1, *[1] * (curves.p.ndim - 1))
    return points - (curves.p * points).sum(axis=0)


def _variance(curves: Curves) -> Floats:
    return (curves.p * _residual(curves) ** 2).sum(axis=0)


def _fourth_moment(curves: Curves) -> Floats:
    return (curves.p * np.square(_residual(curves) ** 2)).sum(axis=0)
