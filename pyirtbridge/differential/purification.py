"""The search for anchors. An anchor with DIF shifts the groups' scales, and so makes clean items look biased.

Anchors go one at a time, the worst first: each departure takes its share of that shift away from the rest.
"""

from collections.abc import Callable
from math import ceil

import numpy as np

from pyirtbridge.arrays import Flags, Floats
from pyirtbridge.calibration import PartialInvariance

FEWEST_ANCHORS = 0.25  # as a share of the items that several groups answered

Suspicion = Callable[[Flags], Floats]  # from the anchors to the evidence against each item; 0 if it may stay


def purified(baseline: PartialInvariance, anchors: Flags, suspicion: Suspicion) -> Flags:
    """The anchors that are left when none is suspect, or when no more can be spared."""
    shared = baseline.data.answered_by_group.sum(axis=0) > 1
    fewest, positions = max(ceil(FEWEST_ANCHORS * shared.sum()), 2), np.arange(len(anchors))
    while (anchors & shared).sum() > fewest:
        evidence = np.where(anchors, suspicion(anchors), 0)
        suspects = np.argsort(-evidence, kind="stable")[: np.count_nonzero(evidence)]
        fewer = (anchors & (positions != item) for item in suspects)
        if (rest := next((each for each in fewer if baseline.links_groups(~each)), None)) is None:
            break
        anchors = rest
    return anchors


def evidence_of(statistics: Floats, df: Floats) -> Floats:
    """It rises as the p of a χ² falls, also where p underflows (Wilson and Hilferty's z, made positive)."""
    variance = 2 / (9 * df)
    return np.asarray(np.logaddexp(0, (np.cbrt(statistics / df) - 1 + variance) / np.sqrt(variance)))
