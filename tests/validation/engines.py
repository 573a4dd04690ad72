"""Engines made for the tests: honest ones with conventions of their own, and ones with a planted fault."""

from dataclasses import dataclass, replace

import numpy as np

import pyirtbridge as irt
from pyirtbridge.validation import Claims, Reply


@dataclass
class Scripted:
    """Returns what `answer(request)` does."""

    answer: object
    name: str = "other"

    def score(self, request):
        return self.answer(request)


def scoring(claims=None, **options):
    """Another program, played by `score` with other options."""

    def answer(request):
        answers = np.where(request.codes < 0, np.nan, request.codes)
        scores = irt.score(request.bank, answers, request.method, prior=request.prior, first_category=0, **options)
        return Reply(scores["theta"].to_numpy(), scores["se"].to_numpy(), claims=claims or Claims())

    return Scripted(answer)


def shifted(engine, by=0.05):
    def answer(request):
        reply = engine.score(request)
        return replace(reply, theta=reply.theta + by)

    return Scripted(answer, engine.name)


def swapped(engine, items=(1, 7)):
    def answer(request):
        codes = request.codes.copy()
        codes[:, items] = codes[:, items[::-1]]
        return engine.score(replace(request, codes=codes))

    return Scripted(answer, engine.name)


def wrong_prior(engine):
    return Scripted(lambda request: engine.score(replace(request, prior=irt.Normal(0.3, 1.2))), engine.name)
