"""pyirtbridge audit"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pyirtbridge.cli.design import DesignFile
from pyirtbridge.cli.options import (
    Abilities,
    BankFile,
    BankOptions,
    File,
    Output,
    ScoringOptions,
    Seed,
    Text,
    Texts,
    Tuning,
    Workers,
    abilities,
    names,
    option,
    read_each,
    with_options,
)
from pyirtbridge.cli.results import JsonOption, ReportOption, deliver
from pyirtbridge.errors import InputError

if TYPE_CHECKING:
    from pyirtbridge.auditing import Audit

_audit, _scoring = partial(option, "Audit"), partial(option, "Scoring")


@with_options
def audit(
    bank: BankFile,
    *,
    methods: Annotated[
        Texts, option(None, "--methods --method -m", "METHODS", "Methods of score. Default: ml,map,eap,wle.")
    ] = None,
    theta: Abilities = None,
    source: Annotated[
        Text, _audit("--source", "exact|simulation|theory", "Default: exact where the patterns are few enough.")
    ] = None,
    replications: Annotated[
        int | None, _audit("--replications", "N", "At each θ. Default: 10,000; 2,000 for an adaptive test.")
    ] = None,
    population: Annotated[
        Text, _audit("--population", "PRIOR", "The distribution to average over. Default: the bank's, else N(0, 1).")
    ] = None,
    sample: Annotated[File, _audit("--sample", "FILE", "A score file, to average over its abilities.")] = None,
    cut: Annotated[float | None, _audit("--cut", "THETA", "A cut score, for classification accuracy.")] = None,
    level: Annotated[float, _audit("--level", "SHARE", "Of the intervals. Default: 0.95.")] = 0.95,
    true_bank: Annotated[File, _audit("--true-bank", "FILE", "The items that produce the answers.")] = None,
    true_d: Annotated[float | None, _audit("--true-D", "D", "The D that produces the answers.")] = None,
    design: DesignFile = None,
    seed: Seed = None,
    workers: Workers = None,
    bank_options: BankOptions,
    scoring: ScoringOptions,
    other_priors: Annotated[Texts, _scoring("--also-prior", "PRIOR", "A further prior to audit; repeatable.")] = None,
    tuning: Tuning = None,
    report: ReportOption = None,
    json: JsonOption = False,
    output: Output = None,
) -> None:
    """Find the bias, SE, RMSE and coverage of estimators on a test: exactly, or by simulation."""

    def work() -> "Audit":
        import pyirtbridge as irt

        if sample is not None and population is not None:
            raise InputError("--population and --sample both give the people to average over. Use one.")
        readings = [(bank_options, partial(BankOptions.read_test if design is None else BankOptions.read, path=bank))]
        if true_bank is not None:
            true_options = bank_options if true_d is None else replace(bank_options, D=true_d)
            readings.append((true_options, partial(BankOptions.read, path=true_bank)))
        items, *others = read_each(*readings)
        truth = others[0] if others else None
        options = scoring.keywords()
        if other_priors:
            options["prior"] = [options.get("prior"), *other_priors]
        if true_bank is None and true_d is not None:
            if items.D is None:
                raise InputError(f"{bank} has no one D that --true-D could replace. Use --true-bank.")
            truth = items.replace(D=true_d)
        return irt.audit(
            items,
            None if theta is None else abilities(theta),
            names(methods) or None,
            source=source,
            replications=replications,
            population=population if sample is None else _sample(sample),
            cut=cut,
            level=level,
            design=None if design is None else irt.cat.Design.read(design),
            true_bank=truth,
            tuning=tuning,
            rng=seed,
            workers=workers,
            **options,
        )

    deliver(work, report=report, json=json, output=output)


def _sample(path: Path) -> Any:
    from pyirtbridge.io import read_scores

    theta = read_scores(path)["theta"]
    for person, value in theta[~(theta.abs() < float("inf"))].items():
        raise InputError(
            f"{path}: person {str(person)!r} has the score {value}. A sample needs finite abilities: "
            "remove the row, or score by wle or eap."
        )
    return theta
