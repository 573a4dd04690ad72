"""A correct scorer of the kind that a team might write, as a function. `BUGS` are mistakes to plant in its text."""

SOURCE = '''
import numpy as np
from scipy.special import log_expit, logsumexp

GRID = 2 * np.sinh(np.linspace(-3.3, 3.3, 1321))
STEP = 1e-4


def log_curves(item, theta):
    """log P as [category, θ]."""
    model, count = item["model"], int(item["categories"]) - 1
    numbered = lambda stem: np.array([item[f"{stem}{k}"] for k in range(1, count + 1)])
    if model == "NRM":
        z = np.outer(np.append(0, numbered("slope")), theta) + np.append(0, numbered("intercept"))[:, None]
        return z - logsumexp(z, axis=0)
    slope = item["D"] * item["a"]
    if model.endswith("PL"):
        z, c, d = slope * (theta - item["b"]), item["c"], item["d"]
        wrong = np.logaddexp(np.log(1 - d), np.log(d - c) + log_expit(-z))
        return np.array([wrong, np.logaddexp(np.log(c), np.log(d - c) + log_expit(z))])
    steps = item["b"] + numbered("t") if model == "RSM" else numbered("b")
    z = slope * (theta - steps[:, None])
    if model == "GRM":
        above, below = np.vstack([0 * theta + np.inf, z]), np.vstack([z, 0 * theta - np.inf])
        return log_expit(above) + log_expit(-below) + np.log(-np.expm1(below - above))
    z = np.vstack([0 * theta, np.cumsum(z, axis=0)])
    return z - logsumexp(z, axis=0)


def totals(items, codes, theta, paired=False):
    """l, l′, I and J of each person: at every θ, or at their own."""
    sums, people = 0.0, np.arange(len(codes))
    for item, answers in zip(items, codes.T):
        three = log_curves(item, np.concatenate([theta - STEP, theta, theta + STEP]))
        before, log_p, after = np.split(three, 3, axis=1)
        first, second = (after - before) / (2 * STEP), (after - 2 * log_p + before) / STEP**2
        information = (np.exp(log_p) * first**2).sum(axis=0)
        warm = (np.exp(log_p) * first * (first**2 + second)).sum(axis=0)
        terms = np.array([log_p, first, information + 0 * first, warm + 0 * first])
        answered = answers >= 0
        if paired:
            sums = sums + np.where(answered, terms[:, answers, people], 0)
        else:
            sums = sums + np.where(answered[:, None], terms[:, answers], 0)
    return sums


def eap(items, codes, mean, sd):
    log_posterior = totals(items, codes, GRID)[0] - ((GRID - mean) / sd) ** 2 / 2
    weights = np.exp(log_posterior - log_posterior.max(axis=1, keepdims=True)) * np.gradient(GRID)
    weights /= weights.sum(axis=1, keepdims=True)
    theta = weights @ GRID
    return theta, np.sqrt((weights * (GRID - theta[:, None]) ** 2).sum(axis=1))


def mode(items, codes, method, mean, sd):
    precision = sd**-2 if method == "map" else 0.0

    def gradient(sums, theta):
        correction = sums[3] / (2 * sums[2]) if method == "wle" else 0.0
        return sums[1] + correction - precision * (theta - mean)

    sums = totals(items, codes, GRID)
    f = gradient(sums, GRID)
    criterion = sums[0] - precision * (GRID - mean) ** 2 / 2
    if method == "wle":
        criterion = np.cumsum(np.where(sums[2] > 1e-6, f, -np.sign(GRID)) * np.gradient(GRID), axis=1)
    best = criterion.argmax(axis=1).clip(2, len(GRID) - 3)
    low, high = GRID[best - 2], GRID[best + 2]
    for _ in range(3):  # false position
        at_low, at_high = (gradient(totals(items, codes, end, True), end) for end in (low, high))
        theta = np.where(at_low > at_high, low + (high - low) * at_low / (at_low - at_high), low)
        low, high = theta - (high - low) / 50, theta + (high - low) / 50
    se = (totals(items, codes, theta, True)[2] + precision) ** -0.5
    if method == "ml":
        top = criterion.max(axis=1) - 1e-6
        theta = np.where(criterion[:, -1] > top, np.inf, np.where(criterion[:, 0] > top, -np.inf, theta))
    return theta, se


def score(table, codes, method):
    items, (mean, sd) = table.to_dict("records"), table[["prior_mean", "prior_sd"]].iloc[0]
    distinct, rows = np.unique(codes, axis=0, return_inverse=True)
    with np.errstate(all="ignore"):
        theta, se = eap(items, distinct, mean, sd) if method == "eap" else mode(items, distinct, method, mean, sd)
    empty = (distinct < 0).all(axis=1)
    return np.where(empty, np.nan, theta)[rows], np.where(empty, np.nan, se)[rows]
'''

# name: a method in which it shows, the text to replace, its replacement, and the cause that conform should name
BUGS = {
    "blank is wrong": ("eap", "np.unique(codes,", "np.unique(np.maximum(codes, 0),", "blanks taken as wrong"),
    "blank is the top category": ("map", "answered = answers >= 0", "answered = answers >= -1", None),
    "blanks add information": (
        "ml",
        "se = (totals(items, codes, theta",
        "se = (totals(items, np.maximum(codes, 0), theta",
        None,
    ),
    "no D": ("eap", 'item["D"] * item["a"]', 'item["a"]', "D ignored"),
    "D always 1.7": ("map", 'item["D"] * item["a"]', '1.7 * item["a"]', "D fixed at 1.7"),
    "D cut to one decimal": ("ml", 'item["D"] * item["a"]', 'round(item["D"], 1) * item["a"]', "D fixed at 1.7"),
    "D squared": ("eap", 'item["D"] * item["a"]', 'item["D"] ** 2 * item["a"]', "D applied twice"),
    "absolute slope": ("map", 'item["D"] * item["a"]', 'item["D"] * abs(item["a"])', "sign of a ignored"),
    "standard prior": ("eap", 'table[["prior_mean", "prior_sd"]].iloc[0]', "(0, 1)", "prior ignored"),
    "prior about 0": ("map", "precision * (theta - mean)", "precision * theta", None),
    "SD for variance": (
        "eap",
        "((GRID - mean) / sd) ** 2",
        "(GRID - mean) ** 2 / sd",
        "prior's SD taken for its variance",
    ),
    "no upper asymptote": ("eap", 'item["c"], item["d"]', 'item["c"], 1.0', "d ignored"),
    "c limited": ("map", 'item["c"], item["d"]', 'min(item["c"], 0.35), item["d"]', None),
    "steps subtracted": ("eap", 'item["b"] + numbered("t")', 'item["b"] - numbered("t")', None),
    "graded as partial credit": ("eap", 'if model == "GRM":', "if False:", "GRM and GPCM confused"),
    "nominal slopes sorted": (
        "map",
        'np.append(0, numbered("slope"))',
        'np.sort(np.append(0, numbered("slope")))',
        None,
    ),
    "variance for SE": ("eap", "np.sqrt((weights", "((weights", "variance given as the SE"),
    "SE without prior": ("map", "[2] + precision)", "[2])", "SE without the prior"),
    "mode for mean": (
        "eap",
        'if method == "eap" else mode(items, distinct, method',
        'if False else mode(items, distinct, "map"',
        "gives MAP",
    ),
    "Warm's term doubled": ("wle", "(2 * sums[2])", "sums[2]", None),
    "underflow": (
        "eap",
        "np.exp(log_posterior - log_posterior.max(axis=1, keepdims=True))",
        "np.exp(log_posterior)",
        "underflow",
    ),
    "rows left sorted": ("eap", "np.nan, theta)[rows]", "np.nan, theta)[np.sort(rows)]", None),
    "infinities swapped": (
        "ml",
        "top, np.inf, np.where(criterion[:, 0] > top, -np.inf",
        "top, -np.inf, np.where(criterion[:, 0] > top, np.inf",
        None,
    ),
    "perfect by codes": (
        "ml",
        "criterion[:, 0] > top",
        "(criterion[:, 0] > top) | (codes <= 0).all(axis=1)",
        "taken for perfect",
    ),
    "zero for no answers": ("ml", "np.where(empty, np.nan, theta)", "np.where(empty, 0.0, theta)", None),
    "clipped at 3": ("map", "    return theta, se\n", "    return theta.clip(-3, 3), se\n", None),
    "grid of nine nodes": ("eap", "2 * np.sinh(np.linspace(-3.3, 3.3, 1321))", "np.linspace(-4, 4, 9)", None),
    "two decimals": ("eap", "np.nan, theta)[rows]", "np.nan, theta)[rows].round(2)", "too few digits"),
    "last of a thousand lost": ("eap", "np.nan, theta)[rows]", "np.nan, theta)[rows[:1000]]", "malformed output"),
    "one person squeezed": ("eap", "np.unique(codes, axis=0,", "np.unique(codes.squeeze(), axis=0,", "crash"),
}
