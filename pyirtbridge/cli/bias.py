"""pyirtbridge bias"""

from typing import Annotated

import typer

from pyirtbridge.cli.options import (
    Abilities,
    BankFile,
    BankOptions,
    File,
    Output,
    PriorText,
    ResponseOptions,
    Workers,
    abilities,
    option,
    with_options,
)
from pyirtbridge.errors import InputError


@with_options
def bias(
    bank: BankFile,
    *,
    method: Annotated[str, typer.Option("--method", "-m", help="ml, map, wle or ml_corrected.")] = "ml",
    theta: Abilities = None,
    responses: Annotated[
        File, option(None, "--responses", "FILE", "Give each person's figures: their estimate, on their items.")
    ] = None,
    prior: PriorText = None,
    output: Output = None,
    workers: Workers = None,
    bank_options: BankOptions,
    response_options: ResponseOptions,
) -> None:
    """Give an estimator's bias and standard error by the asymptotic formulas."""
    import pyirtbridge as irt
    from pyirtbridge.auditing import estimator_with_formula, usual_abilities
    from pyirtbridge.items import latent_of

    if responses is not None and theta is not None:
        raise InputError("--theta and --responses both give the abilities. Use one.")
    response_options.require_file(responses)
    if responses is None:
        items = bank_options.read_test(bank)
        points = usual_abilities(latent_of(items, "theta (--theta)")) if theta is None else abilities(theta)
        estimator = estimator_with_formula(items, method, prior)
        table = irt.bias(items, points, estimator)
    else:
        items = bank_options.read(bank)
        estimator = estimator_with_formula(items, method, prior)  # refuses a method before any reading
        answers = response_options.read(responses, items)
        estimates = irt.score(items, answers, estimator, workers=workers)["theta"].to_numpy()
        table = irt.bias(items, estimates, estimator, responses=answers, workers=workers)
    irt.write_table(table, output)
    used = "; ".join(f"{name} {value}" for name, value in estimator.described().items())
    typer.echo(f"Asymptotic figures; {used}. `pyirtbridge audit` says where they hold.", err=True)
