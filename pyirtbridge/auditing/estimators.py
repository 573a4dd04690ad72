"""The estimators of an audit: each method under each prior, with the labels that the tables give it."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Unpack

from pyirtbridge.cat import Design
from pyirtbridge.errors import InputError, listed
from pyirtbridge.items import ItemBank
from pyirtbridge.priors import Histogram, Prior, as_prior
from pyirtbridge.scoring import METHODS, Estimator, KeywordsWithoutPrior, Methods, as_estimators

Priors = Prior | str | Sequence[Prior | str]

USUAL_METHODS = ("ml", "map", "eap", "wle")


class AuditedEstimator(NamedTuple):
    stated: Estimator  # with the options that the user gave it, in whichever place
    in_force: Estimator  # with the defaults filled in for the bank

    @property
    def labels(self) -> dict[str, str]:
        prior = str(self.in_force.prior) if self.stated.traits.uses_prior else ""
        return {"method": self.stated.name, "prior": prior}


def audited_estimators(
    bank: ItemBank,
    methods: Methods | None,
    prior: Priors | None,
    design: Design | None,
    **options: Unpack[KeywordsWithoutPrior],
) -> list[AuditedEstimator]:
    """Each once, in the order of the methods and then of the priors."""
    if design is not None and (given := [name for name, value in options.items() if value is not None]):
        raise InputError(f"An adaptive test takes {listed(given)} from its design. Set that there.")
    priors: list[Any] = list(prior) if isinstance(prior, list | tuple) else [prior]
    if not priors:
        raise InputError("prior is empty. Give at least one, or leave it out.")
    if methods is None:
        methods = _usual_methods(bank, priors) if design is None else design.estimation.final
    by_prior = [as_estimators(methods, prior=each, **options) for each in priors]
    found = {}
    for one_method in zip(*by_prior, strict=True):
        for estimator in one_method:
            if estimator.differs_by_person:
                raise InputError("An audit takes priors that all people share. Give one mean and one SD.")
            stated = estimator if design is None else design.estimation.completed(estimator)
            audited = AuditedEstimator(stated, stated.for_bank(bank))
            found[tuple(audited.labels.values())] = audited
    return list(found.values())


def _usual_methods(bank: ItemBank, priors: list[Any]) -> list[str]:
    """A histogram prior has a mean, but no mode."""
    if not any(isinstance(bank.prior if each is None else as_prior(each), Histogram) for each in priors):
        return list(USUAL_METHODS)
    return [name for name in USUAL_METHODS if METHODS[name].is_posterior_mean or not METHODS[name].uses_prior]
