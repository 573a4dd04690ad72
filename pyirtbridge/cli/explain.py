"""pyirtbridge explain"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pyirtbridge.cli.options import (
    BankFile,
    BankOptions,
    Output,
    ResponseOptions,
    ResponsesFile,
    ScoreFileOptions,
    Text,
    Texts,
    Workers,
    conditions,
    names,
    option,
    with_options,
)
from pyirtbridge.cli.results import JsonOption, ReportOption, deliver

if TYPE_CHECKING:
    from pyirtbridge.explanation import Explanation


@with_options
def explain(
    bank: BankFile,
    responses: ResponsesFile,
    scores: Annotated[Path, typer.Argument(metavar="SCORES", help="The other program's scores, with or without SEs.")],
    *,
    methods: Annotated[Texts, option(None, "--methods --method -m", "METHODS", "Try only these methods.")] = None,
    tolerance: Annotated[
        float | None, option(None, "--tolerance", "GAP", "On the θ scale. Default: the rounding, plus 0.0005.")
    ] = None,
    by: Annotated[Text, option(None, "--by", "COLUMN", "The scores' column of groups with a scale each.")] = None,
    workers: Workers = None,
    bank_options: BankOptions,
    response_options: ResponseOptions,
    score_file_options: ScoreFileOptions,
    report: ReportOption = None,
    json: JsonOption = False,
    output: Output = None,
) -> None:
    """Find the settings that reproduce another program's scores. D is searched unless --D gives it.

    It exits with 1 unless the score of everyone with answers is reproduced.
    """

    def work() -> "Explanation":
        import pyirtbridge as irt

        items, theirs = bank_options.read_assuming(bank, D=1.0), score_file_options.read(scores)
        if by is not None:
            theirs.table[by] = _column(scores, by, score_file_options)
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

    def command(found: "Explanation") -> str | None:
        from pyirtbridge.cli.rescoring import score_command

        line = score_command(found, bank, responses, bank_options, response_options)
        return line and f"On the command line:\n  {line}"

    deliver(work, report=report, json=json, output=output, private=command)  # it may hold the answer key


def _column(path: Path, name: str, options: ScoreFileOptions) -> Any:
    from pyirtbridge.io import cells, read_table

    where = conditions(options.where, "--scores-where") if options.where else None
    table = read_table(path, where=where, sheet=options.sheet, encoding=options.encoding)
    return table.iloc[:, cells.find_column(name, list(table.columns), str(path))].to_numpy()
