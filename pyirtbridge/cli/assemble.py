"""pyirtbridge assemble"""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pyirtbridge.cli.options import (
    Amount,
    BankFile,
    BankOptions,
    Output,
    Seed,
    Text,
    Texts,
    abilities,
    names,
    numbers,
    option,
    pairs,
    with_options,
)
from pyirtbridge.cli.results import JsonOption, ReportOption, deliver

if TYPE_CHECKING:
    from pyirtbridge.assembly import Assembly

_goal, _constraint, _search = (partial(option, panel) for panel in ("Objective", "Constraints", "Search"))


@with_options
def assemble(
    bank: BankFile,
    *,
    length: Annotated[int, typer.Option("--length", min=1, help="Items in a form.")],
    objective: Annotated[
        Text, _goal("--objective", "NAME", "population (the default), cut, maximin, target or paper.")
    ] = None,
    population: Annotated[Text, _goal("--population", "PRIOR", "Such as 'normal(0.57, 0.92)'.")] = None,
    cut: Annotated[Text, _goal("--cut", "THETAS", "The most information at these cut scores.")] = None,
    theta: Annotated[Text, _goal("--theta", "THETAS", "The most information at the weakest of these.")] = None,
    target: Annotated[Texts, _goal("--target", "THETA=I", "An information curve: -1=4,0=8,1=4.")] = None,
    content: Annotated[Texts, _constraint("--content", "AREA=COUNT", "Such as nouns=10,verbs=4-6,other=2-.")] = None,
    content_column: Annotated[str, _constraint("--content-column", "COLUMN", "Default: content.")] = "content",
    required: Annotated[Texts, _constraint("--required", "NAMES", "Items in every form.")] = None,
    excluded: Annotated[Texts, _constraint("--excluded --exclude", "NAMES", "Items in no form.")] = None,
    enemies: Annotated[Texts, _constraint("--enemies", "NAMES", "At most one of these. Repeat for each group.")] = None,
    forms: Annotated[int, _constraint("--forms", "N", "Parallel forms, which share only required items.")] = 1,
    tolerance: Annotated[
        Amount, _constraint("--tolerance", "SHARE", "How far their information may differ. Default: 0.1.")
    ] = None,
    gap: Annotated[Amount, _search("--gap", "SHARE", "Stop this near the optimum. 0 asks for proof.")] = None,
    time_limit: Annotated[Amount, _search("--time-limit", "SECONDS", "Then return the best so far.")] = None,
    seed: Seed = None,
    output: Output = None,
    report: ReportOption = None,
    json: JsonOption = False,
    bank_options: BankOptions,
) -> None:
    """Choose the best fixed form from a bank. --output writes it as a bank."""

    def work() -> "Assembly":
        from pyirtbridge import assembly

        curve = {
            numbers(at, "--target", 1)[0]: numbers(wanted, "--target", 1)[0]
            for at, wanted in pairs(names(target), "--target").items()
        }
        search = {"tolerance": tolerance, "gap": gap, "time_limit": time_limit}
        return assembly.assemble(
            bank_options.read(bank),
            length,
            objective=objective,
            population=population,
            cut=None if cut is None else numbers(cut, "--cut"),
            theta=None if theta is None else abilities(theta),
            target=curve or None,
            content={area: _counts(text) for area, text in pairs(names(content), "--content").items()},
            content_column=content_column,
            required=names(required),
            excluded=names(excluded),
            enemies=[names([group]) for group in enemies or ()],
            forms=forms,
            rng=seed,
            **{name: value for name, value in search.items() if value is not None},
        )

    deliver(work, report=report, json=json, output=output)


def _counts(text: str) -> Any:
    """10, 4-6, 2- or -6."""
    if "-" not in text:
        return numbers(text, "--content", 1)[0]
    return tuple(numbers(end, "--content", 1)[0] if end else None for end in text.split("-", 1))
