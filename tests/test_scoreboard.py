"""The scoreboard's page shows the recorded results, and they are of today's suite."""

from pyirtbridge.conformance.suite import opened_suite
from scoreboard import page
from scoreboard.programs import FILES, PROGRAMS
from scoreboard.records import recorded


def test_the_page_shows_the_records():
    assert page.table() in page.PAGE.read_text(encoding="utf-8")


def test_the_records_are_of_this_suite():
    with opened_suite(None) as suite:
        assert {record["suite"] for name in PROGRAMS if (record := recorded(name))} == {suite.version}
        assert set(page.KINDS) <= set(suite.features)
        assert set(FILES) == {case.feature for case in suite.cases if case.files_only}
        ours = recorded("pyirtbridge")
        count = sum(len(case.methods) for case in suite.cases if not case.files_only)
        assert ours["right"] + ours["convention"] + len(ours["wrong"]) == count
