"""pyirtbridge sum-score-table"""

from typing import Annotated

import typer

from pyirtbridge.cli.options import (
    BankFile,
    BankOptions,
    Output,
    Scale,
    ScoringOptions,
    Texts,
    names,
    numbers,
    option,
    with_options,
)
from pyirtbridge.errors import InputError


@with_options
def sum_score_table(
    bank: BankFile,
    *,
    items: Annotated[Texts, option(None, "--items", "NAMES", "The items of a short form. Default: all.")] = None,
    output: Output = None,
    bank_options: BankOptions,
    scoring: ScoringOptions,
    scale: Scale = None,
) -> None:
    """Tabulate the EAP, its standard error and the probability of each sum score."""
    import pyirtbridge as irt
    from pyirtbridge.errors import listed

    options = scoring.keywords()
    for name in sorted(options.keys() & {"se", "bounds"}):
        raise InputError(f"A sum-score table holds posterior means and SDs as they are. Leave --{name} out.")
    form = bank_options.read(bank)[names(items)] if items else bank_options.read_test(bank)
    options |= {} if scale is None else {"scale": numbers(scale, "--scale", 2)}
    table = irt.sum_score_table(form, **options)
    irt.write_table(table, output)
    used = "; ".join(f"{name} {value!s:.70}" for name, value in table.attrs["settings"].items())
    sums = table["sum_score"]
    typer.echo(f"Sum scores {sums.iloc[0]} to {sums.iloc[-1]} on {len(form):,} items; {used}", err=True)
    if reversed_items := [name for name, reverse in zip(form, form.reversed_in_sum, strict=True) if reverse]:
        typer.echo(f"Reverse these items before summing: {listed(reversed_items, len(form))}", err=True)
