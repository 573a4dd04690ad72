"""An engine is added in one place, and from outside the package."""

import numpy as np

import pyirtbridge as irt
from pyirtbridge.validation import Claims, Reply, Unsupported


class NineNodes:
    name = "nine"

    def score(self, request):
        if request.method != "eap":
            raise Unsupported("it has only EAP")
        nodes = np.linspace(-4, 4, 9)
        p = request.bank.probabilities(nodes)[:, np.arange(len(request.bank)), request.codes]
        weights = p.prod(axis=2).T * np.exp(request.prior.log_density(nodes))
        return Reply(weights @ nodes / weights.sum(axis=1), claims=Claims(quadrature=irt.Quadrature.even(-4, 4, 9)))


def test_a_toy_engine_is_added_by_an_entry_point(paper_bank, command, tmp_path, monkeypatch):
    (package := tmp_path / "toy-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: toy\nVersion: 1\n")
    (package / "entry_points.txt").write_text(f"[pyirtbridge.engines]\nnine = {__name__}:NineNodes\n")
    monkeypatch.syspath_prepend(tmp_path)

    result = irt.compare(paper_bank, engines="nine", replications=100, rng=1)
    assert result.passed
    assert result.runs["status"].tolist() == ["unsupported", "unsupported", "live", "unsupported"]
    assert "coarse grid" in set(result.causes["cause"])
    code, printed, _ = command("compare", "--example", "--engine", "nine")
    assert (code, "Comparison with nine" in printed) == (0, True)
