"""The causes of a gap, and the evidence that each one needs."""

from typing import Literal, NamedTuple

Origin = Literal["convention", "slip", "solver", "consequence", "unknown"]


class Cause(NamedTuple):
    name: str
    origin: Origin
    meaning: str
    evidence: str
    circumstantial: bool = False  # a faulty program would show this evidence too, now and then


CAUSES: dict[str, Cause] = {}


def _cause(name: str, origin: Origin, meaning: str, evidence: str, circumstantial: bool = False) -> str:
    CAUSES[name] = Cause(name, origin, meaning, evidence, circumstantial)
    return name


UNEXPLAINED = _cause(
    "unexplained",
    "unknown",
    "No known cause reproduces the program's number. Check its items, D, prior and coding.",
    "none",
)
TOO_COARSE = _cause(
    "too coarse",
    "unknown",
    "Its numbers are rounded so coarsely that a wrong program would match too.",
    "the gap could be rounding, but that exceeds 0.05 on the θ scale",
)

COARSE_GRID = _cause(
    "coarse grid",
    "convention",
    "Its EAP nodes lie too far apart for so narrow a posterior.",
    "its grid reproduces the number; more nodes would remove most of the gap",
)
TRUNCATED_GRID = _cause(
    "truncated grid",
    "convention",
    "Its EAP grid ends before the posterior does.",
    "its grid reproduces the number; a wider range would remove most of the gap",
)
JEFFREYS = _cause(
    "Jeffreys, not Warm",
    "convention",
    "What it calls WLE is the mode under the Jeffreys prior, which is not Warm's estimator under guessing.",
    "the Jeffreys mode reproduces the number",
)
OBSERVED = _cause(
    "observed information",
    "convention",
    "Its SE uses observed information, where ours uses expected information.",
    "observed information at its θ reproduces the SE",
)
WEIGHT_CURVATURE = _cause(
    "Jeffreys curvature",
    "convention",
    "Its SE adds the curvature of the Jeffreys prior to the (observed or expected) information.",
    "that formula at its θ reproduces the SE",
)
SANDWICH = _cause(
    "sandwich SE",
    "convention",
    "Its SE is √I / abs(I − r′), where r is the prior's or Warm's term of the estimating equation.",
    "that formula at its θ reproduces the SE",
)
EXACT_SE = _cause(
    "exact SE",
    "convention",
    "Its SE is the SD of its estimator over every pattern of the answered items, were its θ the true one.",
    "scoring every pattern, within its bounds or on its grid, reproduces the SE",
)
ADJUSTED = _cause(
    "adjusted score",
    "convention",
    "It moves a perfect or zero score inward, to get a finite ML.",
    "its θ solves the adjusted likelihood equation",
)
NO_ANSWERS = _cause(
    "no answers",
    "convention",
    "It reports the prior for a person with no answers, where we report nothing.",
    "the row is blank, and its θ is the prior's mean or its SE is infinite",
)
NO_FINITE_ML = _cause(
    "no finite ML",
    "convention",
    "It gives no score where ML is infinite.",
    "it has no number, and the likelihood is highest at infinity",
)
WITHIN_BOUNDS = _cause(
    "maximum within bounds",
    "convention",
    "The maximum lies beyond its search range, and it reports the highest point within that range.",
    "a search within its bounds reproduces the number",
)
REQUESTED = _cause(
    "requested settings",
    "convention",
    "It has the exact value. Ours differs because of the se, bounds, quadrature or like that you gave.",
    "our default settings reproduce the number",
)
D_SLIP = _cause(
    "slip with D",
    "slip",
    "It leaves D out of a derivative. Multiplying the slopes by D and passing D = 1 avoids that.",
    "the formula without D reproduces the number",
)
ALL_TOP = _cause(
    "taken for perfect",
    "slip",
    "It takes all-highest or all-lowest codes for an infinite ML, which is wrong for reversed or nominal items.",
    "every answer is in the top (or bottom) category, and its θ is that infinity",
    circumstantial=True,
)

CLIPPED = _cause(
    "clipped at a bound",
    "solver",
    "The maximum lies beyond its search range, and it reports the end of the range.",
    "its θ is the bound, and the maximum lies beyond",
)
WRONG_BOUND = _cause(
    "stuck at a bound",
    "solver",
    "It reports an end of its search range, although the maximum lies elsewhere.",
    "its θ is the bound, where the curve is lower than at ours and does not rise inward",
    circumstantial=True,
)
LOCAL_MAXIMUM = _cause(
    "local maximum",
    "solver",
    "It stopped on a lower peak of the likelihood.",
    "the slope falls through 0 at its θ, and ours is no lower",
)
MINIMUM = _cause(
    "minimum",
    "solver",
    "It took a root of the estimating equation that is a minimum of the likelihood.",
    "the slope rises through 0 at its θ",
)
FLAT_PEAK = _cause(
    "infinite for a flat peak",
    "solver",
    "The maximum is finite, but so flat that it reports infinity.",
    "the SE at the maximum passes its limit",
    circumstantial=True,
)
FLAT_TAIL = _cause(
    "lost in a flat tail",
    "solver",
    "Its search ran into a tail where the likelihood levels off, lower than at the maximum.",
    "the likelihood has a positive limit at its infinity, below ours",
    circumstantial=True,
)
FLAT = _cause(
    "stopped where flat",
    "solver",
    "It stopped on a stretch where the likelihood is flat, short of the maximum.",
    "the slope is below 1e-4, or a scoring step below its tolerance; ours is no lower",
    circumstantial=True,
)
NOT_CONVERGED = _cause(
    "not converged",
    "solver",
    "Its solver says that it did not converge.",
    "its own flag, at a point that is not a maximum",
    circumstantial=True,
)
TOLERANCE = _cause(
    "tolerance",
    "solver",
    "It found the same estimate, to the precision at which it stops or prints.",
    "the gap is within that precision",
    circumstantial=True,
)
NUMERICAL_HESSIAN = _cause(
    "numerical curvature",
    "solver",
    "Its SE comes from a finite difference, which is taken a step from the estimate and magnifies rounding.",
    "the curvature at that step reproduces the SE, within the rounding error of such a difference",
    circumstantial=True,
)
NO_CURVATURE = _cause(
    "no curvature",
    "solver",
    "It has no usable SE, because its formula gives no positive information at its θ.",
    "that formula at its θ is 0 or below, to its precision",
)
PLACEHOLDER = _cause(
    "placeholder SE",
    "convention",
    "It prints a blank or a placeholder, such as 99.99, for the SE of a capped estimate.",
    "its θ is a verified bound, and its SE is blank or all nines",
)
UNDERFLOW = _cause(
    "underflow",
    "solver",
    "It multiplies probabilities, and on so long a test the product is too small for a double.",
    "the likelihood is below 1e-308, and it has no number or one that weights all nodes alike",
)
ROUNDING = _cause(
    "rounded probabilities",
    "solver",
    "It takes a wrong answer's probability as 1 − P, which on a very steep item rounds to 0 and is replaced.",
    "its grid, with probabilities rounded and replaced that way, removes at least 95% of the gap",
    circumstantial=True,
)
NOISY_SLOPE = _cause(
    "slope lost in rounding",
    "solver",
    "An answer is so unlikely that its numerical gradient is mostly rounding error.",
    "the rounding error of a numerical gradient at its θ exceeds the slope there",
    circumstantial=True,
)
FAILED = _cause("failed", "solver", "It raised an error for this person.", "its own flag, and no number")

FOLLOWS = _cause(
    "follows θ",
    "consequence",
    "The same SE formula, taken at its θ.",
    "our formula at its θ reproduces the SE",
)
