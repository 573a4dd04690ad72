"""girth's `ability_*` functions, which give no SE. It is an engine, to state a grid whose weights follow the prior."""

import girth
import numpy as np
from scipy.stats import norm

from pyirtbridge import Quadrature
from pyirtbridge.validation import Claims, Reply, Request
from scoreboard.adapters import logistic_items

WITHOUT_GUESSING = {"ml": girth.ability_mle, "map": girth.ability_map, "eap": girth.ability_eap}
WITH_GUESSING = {"ml": girth.ability_3pl_mle, "map": girth.ability_3pl_map, "eap": girth.ability_3pl_eap}


class Girth:
    name = "girth"

    def score(self, request: Request) -> Reply:
        a, b, c, _ = logistic_items(request.bank).T
        answers = girth.tag_missing_data(request.codes.T.astype(int), [0, 1])
        arguments, claims = {}, Claims()
        if request.prior is not None:
            density = norm(request.prior.mean, request.prior.sd).pdf
            arguments = {"options": {"distribution": density}}
        if request.method == "eap":
            defaults = girth.default_options()
            nodes, weights = np.polynomial.legendre.leggauss(defaults["quadrature_n"])
            nodes *= defaults["quadrature_bounds"][1]
            claims = Claims(quadrature=Quadrature(nodes, weights * density(nodes)))
        if c.any():
            theta = WITH_GUESSING[request.method](answers, b, a, c, **arguments)
        else:
            theta = WITHOUT_GUESSING[request.method](answers, b, a, **arguments)
        return Reply(np.atleast_1d(theta), claims=claims)


scorer = Girth()
