"""The level at which every check raises an alarm."""

from statistics import NormalDist

LEVEL = 0.05
FEWEST_PEOPLE = 20  # on whom an item, or a pair of items, is judged


def critical_z(n_tests: int) -> float:
    """One-sided, with Bonferroni's correction."""
    return NormalDist().inv_cdf(1 - LEVEL / max(n_tests, 1))
