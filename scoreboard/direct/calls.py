"""Each program, called as its documentation shows. A call returns θ and, if the program has one, its SE."""

import json
import subprocess
from functools import partial
from pathlib import Path

import catpie
import catsim.estimation
import girth
import mirt
import numpy as np

from r_comparison.installation import find
from scoreboard.direct.inputs import Input
from scoreboard.programs import RSCRIPT

FIT = dict.fromkeys(("log_likelihood", "aic", "bic", "n_iterations", "n_observations", "n_parameters"), 0)
JSCAT = """
const [items, answers] = JSON.parse(process.argv[1]);
const cat = new (require("@bdelab/jscat").Cat)({ method: "eap" });
cat.updateAbilityEstimate(items.map(([a, b, c, d]) => ({ a, b, c, d })), answers);
console.log(cat.theta);
"""


def fscores(model: dict, parameters: dict, answers: list[int], method: str) -> list[float]:
    model = model | {"n_items": len(answers), "item_names": [f"q{k}" for k in range(len(answers))]}
    fit = mirt.FitResult.from_dict({"model": model, "parameters": parameters, "converged": True, **FIT})
    scores = mirt.fscores(fit, np.array([answers]), method.upper())
    return [scores.theta.item(), scores.standard_error.item()]


def call_pypi_mirt(case: Input, method: str) -> list[float]:
    parameters = dict(zip(("discrimination", "difficulty", "guessing", "upper"), case.items.T, strict=True))
    return fscores({"name": "4PL"}, parameters, case.answers, method)


def call_girth(case: Input, method: str) -> list[float]:
    a, b, c, _ = case.items.T
    answers, name = girth.tag_missing_data(np.array([case.answers]).T, [0, 1]), method.replace("ml", "mle")
    if c.any():
        return [getattr(girth, f"ability_3pl_{name}")(answers, b, a, c).item()]
    return [getattr(girth, f"ability_{name}")(answers, b, a).item()]


def call_catsim(case: Input, method: str) -> list[float]:
    theta = catsim.estimation.NumericalSearchEstimator().estimate(
        item_bank=catsim.ItemBank(case.items),
        administered_items=list(range(len(case.answers))),
        response_vector=[bool(answer) for answer in case.answers],
        est_theta=0.0,
    )
    return [theta, catsim.irt.see(theta, case.items)]


def call_catpie(case: Input, method: str) -> list[float]:
    name = {"map": "BM", "wle": "WL"}.get(method, method.upper())
    return list(catpie.estimateTheta(case.items.tolist(), range(len(case.answers)), case.answers, name))


def call_jscat(case: Input, method: str) -> list[float]:
    return printed(["node", "-e", JSCAT, json.dumps([case.items.tolist(), case.answers])])


def call_r(package: str, case: Input, method: str) -> list[float]:
    columns = [",".join(f"{value:.6g}" for value in column) for column in (*case.items.T, case.answers)]
    script = [Path(__file__).with_suffix(".R"), package, method, *columns]
    if package == "rpf":
        return printed([RSCRIPT, *script])
    r = find()
    return printed(["Rscript", *script], r.environment() | {"R_LIBS_USER": str(r.libraries / "%v")})


def printed(command: list, environment: dict[str, str] | None = None) -> list[float]:
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    if run.returncode:
        raise RuntimeError(" ".join(run.stderr.split()))
    return [float(word) for word in run.stdout.splitlines()[-1].split()]


CALLS = {name: partial(call_r, name) for name in ("mirt", "catR", "TAM", "rpf")} | {
    "pypi-mirt": call_pypi_mirt,
    "girth": call_girth,
    "catsim": call_catsim,
    "catpie": call_catpie,
    "jsCAT": call_jscat,
}
