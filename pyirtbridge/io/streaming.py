"""Scores from a response file to an output file, in memory that does not grow with the file."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pyirtbridge import scoring
from pyirtbridge.arrays import Floats
from pyirtbridge.errors import InputError
from pyirtbridge.files import PathLike, check_output
from pyirtbridge.io import cells
from pyirtbridge.io.output import is_standard_output, write_table, writer_for
from pyirtbridge.io.responses import Block, ResponseFile
from pyirtbridge.io.tables import numbers
from pyirtbridge.items import ItemBank
from pyirtbridge.parallel import Seed
from pyirtbridge.priors import Normal, Prior, as_prior
from pyirtbridge.progress import progress
from pyirtbridge.scoring.answers import check_origin, match
from pyirtbridge.scoring.settings import BAYESIAN, Pair, checked_scale, resolve

_SCORING = ("se", "bounds", "quadrature", "tuning", "like")


def score_file(
    bank: ItemBank,
    path: PathLike,
    output: PathLike | None = None,
    method: str = "eap",
    *,
    prior: Prior | str | None = None,
    prior_mean: str | None = None,
    prior_sd: str | None = None,
    scale: Pair | None = None,
    interval: float | None = None,
    plausible_values: int | None = None,
    rng: Seed = None,
    person_fit: bool = False,
    workers: int | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Score a response file of any length into `output`, which appears whole or not at all.

    Args:
        output: as in `write_table`.
        prior_mean, prior_sd: the columns that hold each person's normal prior. If one is left out, it comes from
            `prior`, the bank's prior or N(0, 1).
        interval: the level of a posterior interval, added as `lower` and `upper`.
        plausible_values, rng: how many draws from each posterior to add, as `pv1`, `pv2`, ..., and their seed.
        person_fit: whether to add `lz` and `lz_star`.
        options: those of `score` and of `read_responses`. Columns in `keep` follow the id.

    Returns:
        What was done: the `settings`, the number of `people`, a count of each `status`, the bank's `items` that
        the file holds, and its `unused` columns.
    """
    scoring_options = {name: options.pop(name) for name in _SCORING if name in options}
    if (first_category := options.pop("first_category", None)) is not None:
        bank = bank.replace(first_category=first_category)
    writer_for(output)
    keep, own_priors = cells.several(options.pop("keep", None)), [c for c in (prior_mean, prior_sd) if c is not None]
    file = ResponseFile(path, bank, keep=keep + own_priors, **options)
    if not is_standard_output(output):
        check_output(str(output), [path, *file.stated.files.values()])

    def name(column: str | int) -> str:
        return (names := file.arranged.table.names)[cells.find_column(column, names, file.source.name)]

    common = None if prior is None else as_prior(prior)
    centre = common or bank.prior or Normal()
    if own_priors and len(own_priors) < 2 and not isinstance(centre, Normal):
        raise InputError(f"The prior is {centre}, which is not normal. Give columns for both the mean and the SD.")
    if common is not None and common.n_people is not None:
        raise InputError("A file is scored in blocks. Name its columns of priors with prior_mean and prior_sd.")
    draws = interval is not None or plausible_values is not None
    # With ML or WLE, a prior serves only the posterior's columns.
    estimator_takes_prior = str(method).lower() in BAYESIAN or not draws
    generator, (mean, sd) = np.random.default_rng(rng), checked_scale(scale)
    blocks = file.blocks(workers)
    first = next(blocks)
    origin = _settled(
        bank, file, chain([first], file.blocks(workers) if isinstance(first.answers, pd.DataFrame) else ())
    )
    summary: dict[str, Any] = {"people": 0, "status": pd.Series(dtype=int)}

    def scored(block: Block) -> pd.DataFrame:
        latent = common
        if own_priors:
            means = centre.mean if prior_mean is None else _column(file, block, name(prior_mean), -np.inf)  # type: ignore[attr-defined]
            latent = Normal(means, centre.sd if prior_sd is None else _column(file, block, name(prior_sd), 0))  # type: ignore[attr-defined]
        own = latent if estimator_takes_prior else None
        data, shared = (bank, block.answers), {"first_category": origin, "workers": workers}
        scores = scoring.score(*data, method, prior=own, scale=scale, **shared, **scoring_options)
        summary["settings"], parts = dict(scores.attrs["settings"]), [scores]
        used = resolve(bank, method, prior=own, **scoring_options)
        posterior = {"prior": latent, "quadrature": used.quadrature, "scale": scale} | shared
        if interval is not None:
            parts.append(scoring.posterior_interval(*data, level=interval, **posterior))
        if plausible_values is not None:
            parts.append(scoring.plausible_values(*data, n=plausible_values, rng=generator, **posterior))
        if draws:
            summary["posterior_prior"] = parts[1].attrs["settings"]["prior"]
        if person_fit:
            theta = (scores["theta"].to_numpy() - mean) / sd
            parts.append(
                scoring.person_fit(*data, used.method, theta=theta, prior=used.prior, **shared).drop(columns="theta")
            )
        summary["people"] += len(scores)
        summary["status"] = summary["status"].add(scores["status"].value_counts(), fill_value=0)
        results = {column: part[column].array for part in parts for column in part}
        taken = {"person", *results}
        carried = {f"input_{n}" if n in taken else n: block.kept[n].array for n in map(name, keep)}
        return pd.DataFrame(carried | results, index=scores.index.rename("person"), copy=False)

    def tables() -> Iterator[pd.DataFrame]:
        with progress("Scoring", 1.0) as advance:
            done = 0.0
            for block in chain([first], blocks):
                yield scored(block)
                advance(-done + (done := block.done))

    write_table(tables(), output)
    status = {str(kind): int(count) for kind, count in summary["status"].items() if count}
    return summary | {"status": status, "items": file.items, "unused": file.unused}


def _settled(bank: ItemBank, file: ResponseFile, blocks: Iterable[Block]) -> int | None:
    """The first_category to score with. If the bank does not say, the file is read until it shows a 0."""
    if bank.first_category is not None:
        return None
    lowest = np.inf
    for block in blocks if bank.n_categories.max() > 2 else ():
        if (lowest := min(lowest, match(bank, block.answers).lowest_polytomous_code())) == 0:
            break
    check_origin(lowest, file.source.name)
    return 0


def _column(file: ResponseFile, block: Block, name: str, above: float) -> Floats:
    values = numbers(cells.texts(pa.array(block.kept[name], from_pandas=True)), block.lines, name, file.source)
    if len(unfit := np.flatnonzero(~(np.isfinite(values) & (values > above)))):
        file.source.refuse(
            f"{name} is {block.kept[name].iloc[unfit[0]]!r}. Give each person a finite prior mean and an SD above 0",
            block.lines[unfit[0]],
        )
    return values
