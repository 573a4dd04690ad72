"""The tests of one set of answers, under any choice of anchors."""

from collections.abc import Sequence

import numpy as np

from pyirtbridge.arrays import Flags, Floats
from pyirtbridge.calibration import PartialInvariance
from pyirtbridge.differential.findings import MANTEL_HAENSZEL, Findings, Rule
from pyirtbridge.differential.mantel_haenszel import mantel_haenszel
from pyirtbridge.differential.model_tests import STATISTICS, model_tests
from pyirtbridge.differential.purification import evidence_of, purified


class Study:
    """It keeps the fit and the findings of the anchors that it was last asked about. The first test purifies them."""

    def __init__(self, baseline: PartialInvariance, studied: Flags, tests: Sequence[str], rule: Rule) -> None:
        self.studied, self.tests, self.rule = studied, tests, rule
        self.can_differ = np.array([not baseline.obstacle(item) for item in range(len(studied))])
        self._baseline, self._anchors = baseline, np.ones(len(studied), dtype=bool)
        self._findings: dict[str, Findings] = {}

    def baseline(self, anchors: Flags) -> PartialInvariance:
        """The fit in which every other item differs by group, if it can."""
        if not np.array_equal(free := ~anchors & self.can_differ, self._baseline.free):
            self._baseline = self._baseline.with_free(free)
        return self._baseline

    def findings(self, anchors: Flags, test: str) -> Findings:
        if not np.array_equal(anchors, self._anchors):
            self._anchors, self._findings = anchors, {}
        if test not in self._findings and test == MANTEL_HAENSZEL:
            self._findings[test] = mantel_haenszel(self._baseline, anchors, self.studied)
        elif test not in self._findings:  # the two share their fits
            together = [name for name in self.tests if name in STATISTICS]
            self._findings |= model_tests(self.baseline(anchors), self.studied, together)
        return self._findings[test]

    def pure_anchors(self) -> Flags:
        """Score tests, which cost one E-step for all items, do most of the work of a test that refits for each."""
        anchors = np.ones(len(self.studied), dtype=bool)
        if self.tests[0] in STATISTICS and self.can_differ.any():
            anchors = purified(self._baseline, anchors, self._by_score_tests)
        return purified(self._baseline, anchors, self._by_first_test)

    def _by_score_tests(self, anchors: Flags) -> Floats:
        from scipy.special import chdtrc

        statistics, df = self.baseline(anchors).score_statistics(anchors & self.can_differ)
        degrees = np.maximum(df, 1.0)
        return np.where(chdtrc(degrees, statistics) < self.rule.level, evidence_of(statistics, degrees), 0)

    def _by_first_test(self, anchors: Flags) -> Floats:
        flagged = self.rule.judge(self.findings(anchors, self.tests[0])).query("flagged")
        evidence = np.zeros(len(anchors))
        evidence[flagged.index] = evidence_of(flagged["statistic"].to_numpy(), flagged["df"].to_numpy(float))
        return evidence
