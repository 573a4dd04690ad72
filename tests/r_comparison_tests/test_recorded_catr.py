"""Results RECORDED from catR. Only the last test needs R."""

from dataclasses import replace

import numpy as np
import pytest

import pyirtbridge as irt
from pyirtbridge.validation.engine import Request, Unavailable
from r_comparison.engines import CatR, RecordedCatR
from r_comparison.recordings import recordings
from tests.banks import MODELS
from tests.r_comparison_tests.agreement import SE_TOLERANCE, THETA_TOLERANCE, answers, gaps, well_behaved
from tests.r_comparison_tests.record_catr import example, requests

NAMES = [f"catr_{name.lower()}" for name in ("example", *MODELS)]


@pytest.mark.parametrize("name", NAMES)
def test_recorded_catr_agrees_under_its_conventions(name):
    recording = recordings()[name]
    for request in requests(recording.bank, recording.codes):
        ours = irt.score(request.bank, answers(request.codes), request.method, like="catR")
        kept = well_behaved(request.bank.to_frame(), request.codes, request.method, (0.0, 1.0))
        theta_gap, se_gap = gaps(ours, RecordedCatR().score(request), kept)
        assert theta_gap < THETA_TOLERANCE["catR"]
        assert se_gap < SE_TOLERANCE
        assert kept.mean() > 0.5


def test_without_catr_the_example_is_answered_from_the_recording_and_says_so(no_r):
    bank, codes = example()
    reply = CatR().score(Request(bank, codes[::-1], "eap", irt.Normal()))
    assert "recorded" in reply.recorded
    np.testing.assert_allclose(reply.theta, irt.score(bank, answers(codes[::-1]), like="catR")["theta"], atol=1e-12)


def test_a_recording_answers_nothing_but_what_was_recorded(no_r):
    bank, codes = example()
    recorded = Request(bank, codes, "map", irt.Normal())
    for change in (
        {"prior": irt.Normal(0, 2)},
        {"mode": "accurate"},
        {"arguments": {"range": (-3, 3)}},
        {"show_slips": True},
        {"bank": bank.replace(D=1.702)},
        {"codes": np.where(np.arange(20) == 0, -1, codes).astype(np.int8)},
    ):
        with pytest.raises(Unavailable, match="r setup"):
            CatR().score(replace(recorded, **change))


@pytest.mark.parametrize("name", NAMES)
def test_the_recordings_are_what_live_catr_returns(catr, name, size):
    recording = recordings()[name]
    for request in requests(recording.bank, recording.codes[: size(3, None)]):
        live, recorded = CatR().score(request), RecordedCatR().score(request)
        assert live.recorded is None
        np.testing.assert_allclose([live.theta, live.se], [recorded.theta, recorded.se], rtol=1e-7, atol=1e-9)
