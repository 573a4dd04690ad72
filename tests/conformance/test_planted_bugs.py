"""Correct scorers pass, and each planted bug is caught.

The JavaScript scorer and its bugs were model-written, without sight of the suite. By default a bug meets only the
cases of one feature and model; `--full` gives it the whole suite, at the default settings.
"""

import pytest

import pyirtbridge as irt
from tests.conformance.plain_scorer import BUGS
from tests.conformance.scorers import JAVASCRIPT_BUGS, in_javascript, in_python, naive, needs_node, only

# The feature and the model on which each bug shows.
SHOWS_IN = {
    "blank is wrong": ("blanks", "2PL"),
    "blank is the top category": ("blanks", "GRM"),
    "blanks add information": ("blanks", "2PL"),
    "no D": ("D by item", "GPCM"),
    "D always 1.7": ("ordinary test", "1PL"),
    "D cut to one decimal": ("D = 1.702", "2PL"),
    "D squared": ("D = 1.7", "GRM"),
    "absolute slope": ("reverse-keyed items", "2PL"),
    "standard prior": ("narrow prior", "2PL"),
    "prior about 0": ("prior mean", "2PL"),
    "SD for variance": ("wide prior", "2PL"),
    "no upper asymptote": ("ordinary test", "4PL"),
    "c limited": ("extreme asymptotes", "3PL"),
    "steps subtracted": ("ordinary test", "RSM"),
    "graded as partial credit": ("ordinary test", "GRM"),
    "nominal slopes sorted": ("unordered categories", "NRM"),
    "variance for SE": ("ordinary test", "2PL"),
    "SE without prior": ("ordinary test", "2PL"),
    "mode for mean": ("ordinary test", "2PL"),
    "Warm's term doubled": ("ordinary test", "2PL"),
    "underflow": ("long test", "2PL"),
    "rows left sorted": ("shuffled rows", "2PL"),
    "infinities swapped": ("perfect patterns", "2PL"),
    "perfect by codes": ("reverse-keyed items", "2PL"),
    "zero for no answers": ("empty rows", "2PL"),
    "clipped at 3": ("far high posterior", "2PL"),
    "grid of nine nodes": ("ordinary test", "2PL"),
    "two decimals": ("ordinary test", "2PL"),
    "last of a thousand lost": ("many people", "2PL"),
    "one person squeezed": ("one person", "2PL"),
    "numbered columns sorted as text, b10 before b2": ("many categories", "GPCM"),
    "first category taken from the first item for all": ("mixed codes", "2PL"),
    "exponent dropped from numbers in scientific notation": ("extreme asymptotes", "3PL"),
    "only the first digit of an answer is read": ("many categories", "GRM"),
    "one D kept for the whole bank": ("D by item", "2PL"),
    "PCM ignores its slope a": ("common slope", "PCM"),
    "disordered partial credit steps get sorted": ("unordered categories", "GPCM"),
    "RSM thresholds centred without moving the location": ("uncentred steps", "RSM"),
    "4PL span is d times 1 - c": ("ordinary test", "4PL"),
    "graded model loses the sign of a negative slope": ("reverse-keyed items", "GRM"),
    "softmax overflows without its shift": ("perfect patterns", "GPCM"),
    "Warm's J uses the 2PL formula for items with asymptotes": ("ordinary test", "3PL"),
    "probabilities floored at 1e-10 in the log likelihood": ("unlikely answers", "2PL"),
    "posterior weights underflow on long tests": ("long test", "2PL"),
    "search stops at the first peak": ("far high posterior", "3PL"),
    "root exactly on a grid node is missed": ("estimate of 0", "2PL"),
    "a finite local maximum beats a higher limit at infinity": ("below chance", "3PL"),
    "posterior modes compared by likelihood alone": ("several peaks", "4PL"),
    "WLE root chosen by likelihood": ("several peaks", "3PL"),
    "search grid too coarse for close peaks": ("close peaks", "3PL"),
    "MAP error uses the prior SD for its variance": ("wide prior", "2PL"),
    "posterior SD taken about the mode": ("ordinary test", "3PL"),
    "Warm's correction dropped when information is small": ("little information", "2PL"),
    "score cache ignores which items were answered": ("blanks", "2PL"),
    "an estimate of exactly zero is written as no value": ("estimate of 0", "2PL"),
}


def claims_for(bug, size):
    feature, model = SHOWS_IN[bug]
    return size({"models": model, "skip": only(feature)}, {})


@pytest.mark.parametrize("bug", BUGS)
def test_a_bug_in_a_function_is_caught(bug, size):
    method, _, _, cause = BUGS[bug]
    result = irt.conform(in_python(bug), method, **claims_for(bug, size))
    assert not result.passed
    assert cause is None or result.table.cause.str.contains(cause).any(), result


@needs_node
@pytest.mark.parametrize("bug", JAVASCRIPT_BUGS)
def test_a_bug_in_a_command_is_caught(bug, size, tmp_path):
    with in_javascript(tmp_path, bug) as command:
        assert not irt.conform(command, JAVASCRIPT_BUGS[bug]["method"], **claims_for(bug, size)).passed


def test_the_scorers_are_right_without_their_bugs(size, tmp_path):
    """So that the bug, and nothing else, is what each test above catches."""
    for bug, (method, *_) in size(BUGS, {}).items():
        assert irt.conform(in_python(), method, **claims_for(bug, size), fail_on="gap").passed, bug
    assert irt.conform(in_python(), **size({"skip": only("one item")}, {}), fail_on="gap").passed


@needs_node
def test_the_command_is_right_without_its_bugs(size, tmp_path):
    with in_javascript(tmp_path) as command:
        for bug, about in size(JAVASCRIPT_BUGS, {}).items():
            assert irt.conform(command, about["method"], **claims_for(bug, size), fail_on="gap").passed, bug
        assert irt.conform(command, **size({"skip": only("one item")}, {}), fail_on="gap").passed


def test_the_naive_reference_passes(size):
    assert irt.conform(naive, **size({"skip": only("blanks", "hard cases")}, {}), tolerance=1e-6, fail_on="gap").passed
