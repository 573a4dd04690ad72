"""pyirtbridge simulate"""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from pyirtbridge.cli.options import (
    Abilities,
    BankFile,
    BankOptions,
    Output,
    Seed,
    Text,
    Workers,
    abilities,
    option,
    with_options,
)
from pyirtbridge.errors import InputError

MOST_ANSWERS = 10**11
_BLOCK_CELLS = 1 << 22


@with_options
def simulate(
    bank: BankFile,
    *,
    people: Annotated[int, typer.Option("--people", "-n", min=1, help="How many; with --theta, at each value.")] = 1000,
    theta: Abilities = None,
    true_theta: Annotated[bool, option(None, "--true-theta", None, "Add each person's ability as a column.")] = False,
    blank: Annotated[float, option(None, "--blank", "SHARE", "Leave this share of the answers blank, at random.")] = 0,
    seed: Seed = None,
    output: Output = None,
    workers: Workers = None,
    prior: Annotated[
        Text,
        option(
            None,
            "--population --prior",
            "PRIOR",
            "Draw the abilities from this. Default: the bank's prior, else N(0, 1).",
        ),
    ] = None,
    bank_options: BankOptions,
) -> None:
    """Write synthetic answers of people whose abilities are drawn from a population."""
    import numpy as np
    import pandas as pd

    from pyirtbridge import parallel
    from pyirtbridge.io import write_table
    from pyirtbridge.items import latent_of
    from pyirtbridge.priors import as_population
    from pyirtbridge.progress import progress
    from pyirtbridge.scoring import simulate_responses

    if theta is not None and prior is not None:
        raise InputError("--theta and --population both give the abilities. Use one.")
    items = bank_options.read(bank)
    levels = None if theta is None else np.array(abilities(theta))
    population: Any = None
    if theta is None:
        population = latent_of(items, "--population or --theta") if prior is None else as_population(prior)
    total, seed = people * (1 if levels is None else len(levels)), parallel.seeded(seed)
    if total * len(items) > MOST_ANSWERS:
        raise InputError(
            f"{total:,} people on {len(items):,} items pass the limit of {MOST_ANSWERS:,} answers. Ask for fewer."
        )
    rng = np.random.default_rng(seed)

    def tables() -> Iterator[Any]:
        with progress("Simulating", total) as advance:
            for block in parallel.blocks(total, _BLOCK_CELLS // len(items) + 1):
                rows = np.arange(block.start, block.stop)
                true = population.sample(len(rows), rng) if levels is None else levels[rows // people]
                table = simulate_responses(items, true, blank=blank, rng=rng, workers=workers)
                if true_theta:
                    table.insert(0, "true_theta", true, allow_duplicates=True)
                yield table.set_axis(pd.Index(rows + 1, name="person"))
                advance(len(rows))

    write_table(tables(), output)
    source = f"from {population}"[:70] if theta is None else f"at {theta}"
    typer.echo(f"Simulated {total:,} people on {len(items):,} items; abilities {source}; seed {seed}", err=True)
