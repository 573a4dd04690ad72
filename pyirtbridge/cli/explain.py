"""pyirtbridge explain"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pyirtbridge.cli.options import (
    BankFile,
    BankOptions,
    ResponseOptions,
    ResponsesFile,
    ScoreFileOptions,
    Text,
    Texts,
    Workers,
    _conditions,
    check_files,
    names,
    option,
    with_options,
)
from pyirtbridge.cli.results import JsonOption, OutputOption, ReportOption, deliver
from pyirtbridge.errors import InputError

if TYPE_CHECKING:
    from pyirtbridge.explanation import Explanation
    from pyirtbridge.items import ItemBank


@with_options
def explain(
    bank: BankFile,
    responses: ResponsesFile,
    scores: Annotated[Path, typer.Argument(metavar="SCORES", help="The other program's scores, with or without SEs.")],
    *,
    methods: Annotated[Texts, option(None, "--methods --method -m", "METHODS", "Try only these methods.")] = None,
    tolerance: Annotated[
        float, option(None, "--tolerance", "GAP", "Allowed on the θ scale, beyond rounding. Default: 0.0005.")
    ] = 5e-4,
    by: Annotated[Text, option(None, "--by", "COLUMN", "The scores' column of groups with a scale each.")] = None,
    workers: Workers = None,
    bank_options: BankOptions,
    response_options: ResponseOptions,
    score_file_options: ScoreFileOptions,
    report: ReportOption = None,
    json: JsonOption = False,
    output: OutputOption = None,
) -> None:
    """Find the settings that reproduce another program's scores. D is searched unless --D gives it.

    It exits with 1 unless every score is reproduced.
    """

    def work() -> "Explanation":
        import pyirtbridge as irt

        check_files(None, bank, responses, scores)
        items, theirs = _read_bank(bank, bank_options), score_file_options.read(scores)
        if by is not None:
            theirs[by] = _column(scores, by, score_file_options)
        return irt.explain(
            items,
            response_options.read(responses, items),
            theirs,
            methods=names(methods) or None,
            D=bank_options.D if items.D else None,
            by=by,
            tolerance=tolerance,
            workers=workers,
        )

    deliver(work, inputs=[bank, responses, scores], report=report, json=json, output=output)


def _column(path: Path, name: str, options: ScoreFileOptions) -> Any:
    from pyirtbridge.io import cells, read_table

    where = _conditions(options.where, "--scores-where") if options.where else None
    table = read_table(path, where=where, sheet=options.sheet, encoding=options.encoding)
    return table.iloc[:, cells.find_column(name, list(table.columns), str(path))].to_numpy()


def _read_bank(path: Path, options: BankOptions) -> "ItemBank":
    """A table that does not state D is read with 1, from which the search starts."""
    from pyirtbridge.items.models import ASK_FOR_D

    try:
        return options.read(path)
    except InputError as error:
        if ASK_FOR_D not in str(error):
            raise
    return replace(options, D=1.0).read(path)
