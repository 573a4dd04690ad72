"""pyirtbridge check-items"""

from typing import Annotated

from pyirtbridge.cli.options import (
    BankOptions,
    File,
    Output,
    ResponseOptions,
    ResponsesFile,
    Text,
    Workers,
    given,
    option,
    output_option,
    with_options,
)
from pyirtbridge.cli.results import JsonOption, ReportOption, deliver
from pyirtbridge.errors import InputError


@with_options
def check_items(
    responses: ResponsesFile,
    *,
    bank: Annotated[File, option(None, "--bank", "BANK", "Item parameters, for infit, outfit and Q3.")] = None,
    method: Annotated[Text, option(None, "--method", "METHOD", "The estimator of θ for those. Default: wle.")] = None,
    workers: Workers = None,
    output: Output = None,
    distractors: Annotated[File, output_option("Results", "--distractors", "Write a row for each option.")] = None,
    pairs: Annotated[File, output_option("Results", "--pairs", "Write Q3 of the most dependent pairs.")] = None,
    report: ReportOption = None,
    json: JsonOption = False,
    bank_options: BankOptions,
    response_options: ResponseOptions,
) -> None:
    """Look for wrong keys (with --key), misfit and local dependence (with --bank). Exits with 1 if it finds any."""
    from pyirtbridge import checks, io

    options = response_options.keywords()
    if bank is None and (pairs or given(bank_options)):
        raise InputError("--pairs and the options of a bank need one. Add --bank, or leave them out.")
    if distractors and not io.is_keyed(options):
        raise InputError("--distractors needs raw options and their key. Add --key, or leave it out.")
    for path in filter(None, (distractors, pairs)):
        io.writer_for(path)

    def work() -> "checks.ItemCheck":
        items = None if bank is None else bank_options.read(bank)
        result = checks.check_items(responses, items, method=method, workers=workers, **options)
        for table, path in ((result.options, distractors), (result.pairs, pairs)):
            if path and table is not None:
                io.write_table(table, path)
        return result

    deliver(work, report=report, json=json, output=output)
