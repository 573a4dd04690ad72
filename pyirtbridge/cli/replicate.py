"""pyirtbridge replicate"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pyirtbridge.cli.options import Output, Texts, Workers, names, option, with_options
from pyirtbridge.cli.results import JsonOption, ReportOption, deliver
from pyirtbridge.errors import InputError

if TYPE_CHECKING:
    from pyirtbridge.replication import Replication

DEFAULT_REPORT = "replication.html"


@with_options
def replicate(
    *,
    replications: Annotated[int, typer.Option(help="Of each of the 88 abilities. The paper has 100.")] = 1000,
    engines: Annotated[
        Texts,
        option(None, "--engines --engine -e", "NAMES", "Also score in these. Default: mirt and catR, if installed."),
    ] = None,
    no_r: Annotated[bool, option(None, "--no-r", None, "Use no other program.")] = False,
    engine_replications: Annotated[
        int | None, option(None, "--engine-replications", "N", "Of the simulation that they score. Default: 20.")
    ] = None,
    seed: Annotated[int, typer.Option("--seed", min=0, help="Seed of the random numbers.")] = 1,
    workers: Workers = None,
    output: Output = None,
    report: ReportOption = None,
    json: JsonOption = False,
) -> None:
    """Run the paper again. The report goes to --report, or to a new replication.html."""
    if no_r and engines:
        raise InputError("--engines and --no-r contradict each other. Use one.")

    def work() -> "Replication":
        from pyirtbridge import replication

        return replication.replicate(
            replications=replications,
            engines=() if no_r else names(engines) or None,
            engine_replications=engine_replications,
            rng=seed,
            workers=workers,
        )

    deliver(work, report=report or (None if json else _unused(Path(DEFAULT_REPORT))), json=json, output=output)


def _unused(path: Path) -> Path:
    """A file that nobody named is never replaced."""
    number, free = 1, path
    while free.exists():
        number += 1
        free = path.with_stem(f"{path.stem}-{number}")
    return free
