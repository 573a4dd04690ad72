"""A naive scorer, written from the textbook formulas. It shares no code with the package.

It takes a bank table in threshold form (a, b, D) and patterns of categories from 0, with NaN for a blank. Modes come
from a dense scan of the whole line, and EAP from a dense sum.
"""

import numpy as np
import pandas as pd
from scipy.integrate import cumulative_simpson
from scipy.optimize.elementwise import find_root
from scipy.special import expit, softmax

LINE = np.linspace(-7.2, 7.2, 7201)  # θ = 2·sinh(LINE) has steps of 0.004 in the middle, and reaches ±1339


def series(item, stem):
    return np.array([item[f"{stem}{k}"] for k in range(1, 128) if pd.notna(item.get(f"{stem}{k}"))])


def ogive(slope, threshold, theta):
    """σ, 1 − σ and the first two derivatives of σ."""
    z = np.clip(slope * (theta - threshold), -300, 300)
    up, down = expit(z), expit(-z)
    return up, down, slope * up * down, slope**2 * up * down * (down - up)


def curves(item, theta):
    """P, P′ and P″ of one row of a bank table, as [category, θ]."""
    theta, model = np.atleast_1d(np.asarray(theta, dtype=float)), item["model"]
    slope = item.get("D", np.nan) * item.get("a", np.nan)
    if model.endswith("PL"):
        c, d = np.nan_to_num(item.get("c", 0)), np.nan_to_num(item.get("d", 1), nan=1)
        up, down, first, second = ((d - c) * part for part in ogive(slope, item["b"], theta))
        return np.array([1 - d + down, c + up]), np.array([-first, first]), np.array([-second, second])
    if model == "GRM":
        up, down, first, second = ogive(slope, series(item, "b")[:, None], theta)
        zero, one = np.zeros((1, len(theta))), np.ones((1, len(theta)))
        up, down = np.vstack([one, up, zero]), np.vstack([zero, down, one])
        p = np.where(up[1:] < 0.5, up[:-1] - up[1:], down[1:] - down[:-1])  # whichever keeps its digits
        return np.maximum(p, 1e-200), *(-np.diff(np.vstack([zero, part, zero]), axis=0) for part in (first, second))
    if model == "NRM":
        slopes, intercepts = np.append(0, series(item, "slope")), np.append(0, series(item, "intercept"))
    else:
        steps = item["b"] + series(item, "t") if model == "RSM" else series(item, "b")
        slopes, intercepts = slope * np.arange(len(steps) + 1), -slope * np.append(0, np.cumsum(steps))
    p = np.maximum(softmax(slopes[:, None] * theta + intercepts[:, None], axis=0), 1e-200)
    gap = (slopes[:, None] - slopes) @ p  # each category's slope less the mean slope
    return p, p * gap, p * (gap**2 - (p * gap**2).sum(axis=0))


def sums(table, patterns, theta, paired=False):
    """l, l′, −l″, I, J and I′ of each pattern: at every θ, or `paired` with a θ each."""
    patterns = np.atleast_2d(np.asarray(patterns, dtype=float))
    total = np.zeros((6, len(patterns)) if paired else (6, len(patterns), len(theta)))
    for item, answers in zip(table.to_dict("records"), patterns.T, strict=True):
        p, first, second = curves(item, theta)
        score = first / p
        shared = [(first * score).sum(0), (second * score).sum(0), (2 * second * score - first * score**2).sum(0)]
        terms = np.array([np.log(p), score, score**2 - second / p, *(np.broadcast_to(s, p.shape) for s in shared)])
        for person in np.flatnonzero(~np.isnan(answers)):
            own = terms[:, int(answers[person])]
            total[:, person] += own[:, person] if paired else own
    return dict(zip(("l", "score", "observed", "expected", "warm", "slope"), total, strict=True))


def score(table, patterns, method, prior=(0.0, 1.0), bounds=None):
    """θ, the SEs and `peaks` (how many). `prior` is (mean, sd), "jeffreys", or "uniform" between the bounds."""
    patterns = np.atleast_2d(np.asarray(patterns, dtype=float))
    prior = prior if method in ("map", "eap") else None
    with np.errstate(all="ignore"):
        result = (eap if method == "eap" else mode)(table, patterns, method, prior, bounds)
    return result.where(pd.Series(~np.isnan(patterns).all(axis=1)), axis=0)


def eap(table, patterns, method, prior, bounds):
    if prior == "uniform":  # a tanh-sinh rule, whose nodes crowd at the ends
        inner = np.sinh(LINE / 2.4) * np.pi / 2
        theta = np.mean(bounds) + np.ptp(bounds) / 2 * np.tanh(inner)
        widths = np.cosh(LINE / 2.4) / np.cosh(inner) ** 2
    else:
        line = np.linspace(-13, 13, 13001) if prior == "jeffreys" else LINE  # its tails can be very long
        theta, widths = 2 * np.sinh(line), np.cosh(line)
    at = sums(table, patterns, theta)
    weights = softmax(at["l"] + log_prior(prior, at, theta) + np.log(widths), axis=1)
    mean = weights @ theta
    return pd.DataFrame({"theta": mean, "se": np.sqrt((weights * (theta - mean[:, None]) ** 2).sum(axis=1))})


def log_prior(prior, at, theta):
    if prior == "jeffreys":
        return np.log(at["expected"]) / 2
    return -(((theta - prior[0]) / prior[1]) ** 2) / 2 if isinstance(prior, tuple) else 0.0


def estimating(method, prior, at, theta):
    if method == "wle" or prior == "jeffreys":
        return at["score"] + at["warm" if method == "wle" else "slope"] / (2 * at["expected"])
    return at["score"] - ((theta - prior[0]) / prior[1] ** 2 if isinstance(prior, tuple) else 0.0)


def mode(table, patterns, method, prior, bounds):
    grid = 2 * np.sinh(LINE) if bounds is None else np.linspace(*bounds, 4001)
    scan = sums(table, patterns, grid)
    f = estimating(method, prior, scan, grid)
    who, where = np.nonzero((f[:, :-1] >= 0) & (f[:, 1:] < 0))

    def equation(theta, person):
        return estimating(method, prior, sums(table, patterns[person.astype(int)], theta, paired=True), theta)

    roots = grid[where]
    if len(who):
        found = find_root(equation, (roots, grid[where + 1]), args=(who,), tolerances={"xatol": 1e-11, "fatol": 0}).x
        roots = np.where(np.isnan(found), roots, found)  # on a plateau, rounding alone makes the sign
    at = sums(table, patterns[who], roots, paired=True)
    if method == "wle":
        curve = cumulative_simpson(np.where(np.isfinite(f), f, 0), x=grid, initial=0)
        halfway = equation((roots + grid[where]) / 2, who)
        heights = curve[who, where] + (f[who, where] + 4 * halfway) * (roots - grid[where]) / 6
    else:
        curve, heights = scan["l"] + log_prior(prior, scan, grid), at["l"] + log_prior(prior, at, roots)

    theta, peaks = np.full(len(patterns), np.nan), np.zeros(len(patterns), dtype=int)
    for person in np.flatnonzero(~np.isnan(patterns).all(axis=1)):
        rivals = list(zip(roots[who == person], heights[who == person], strict=True))
        if bounds is not None:
            rivals += [(grid[end], curve[person, end]) for end, sign in ((0, -1), (-1, 1)) if sign * f[person, end] > 0]
        elif method == "ml":
            rivals += [(-np.inf, curve[person, 0] + 1e-6), (np.inf, curve[person, -1] + 1e-6)]
        top = max(height for _, height in rivals)
        tied = sorted((root for root, height in rivals if height >= top - 1e-9), key=lambda x: (round(abs(x), 6), x))
        theta[person] = np.nan if tied == [-np.inf, np.inf] else tied[0]
        peaks[person] = ((who == person) & (at["expected"] > 1e-60)).sum()  # not those that the logits' clip makes
    return errors(table, patterns, theta, prior).assign(peaks=peaks)


def errors(table, patterns, theta, prior=None):
    """Both kinds of SE at a θ for each pattern."""
    theta = np.asarray(theta, dtype=float)
    with np.errstate(all="ignore"):
        at = sums(table, patterns, np.where(np.isfinite(theta), theta, np.nan), paired=True)
        precision = np.where(np.isfinite(theta), prior[1] ** -2 if isinstance(prior, tuple) else 0.0, np.nan)
        expected, observed = ((at[kind] + precision) ** -0.5 for kind in ("expected", "observed"))
    return pd.DataFrame({"theta": theta, "se": expected, "se_observed": observed, "log_likelihood": at["l"]})
