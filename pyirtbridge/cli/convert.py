"""pyirtbridge convert"""

from typing import Annotated

import typer

from pyirtbridge.cli.options import BankFile, BankOptions, Output, PriorText, Text, option, with_options


@with_options
def convert(
    bank: BankFile,
    *,
    output: Output = None,
    to: Annotated[Text, option(None, "--to", "threshold|intercept", "Write a and b, or slope and intercept.")] = None,
    to_d: Annotated[float | None, option(None, "--to-D", "D", "Write a and b in the metric of this D.")] = None,
    prior: PriorText = None,
    bank_options: BankOptions,
) -> None:
    """Write any bank as a table that needs no options to be read again."""
    from pyirtbridge.io import write_bank

    items = bank_options.read(bank)
    write_bank(items if prior is None else items.replace(prior=prior), output, form=to, D=to_d)  # type: ignore[arg-type]
    typer.echo(f"Converted {len(items):,} items", err=True)
