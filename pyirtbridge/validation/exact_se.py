"""An estimator's exact SD over every pattern, which a program may report as the SE."""

from typing import Any

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Floats
from pyirtbridge.auditing import audit
from pyirtbridge.errors import InputError
from pyirtbridge.priors import Normal
from pyirtbridge.validation.criterion import Criterion
from pyirtbridge.validation.engine import Claims


def sampling_sd(criterion: Criterion, theta: Floats, claims: Claims) -> Floats:
    """At each person's θ, on the items that the person answered, within the claimed bounds or on the claimed grid."""
    answered, prior, spread = criterion.codes >= 0, criterion.prior, np.full(len(theta), np.nan)
    means, sds = (prior.mean, prior.sd) if isinstance(prior, Normal) else (0, 1)
    tests = pd.DataFrame(answered).assign(mean=means, sd=sds)[np.isfinite(theta) & ~criterion.blank]
    for (*items, mean, sd), people in tests.groupby(list(tests)).groups.items():
        abilities, places = np.unique(theta[people], return_inverse=True)
        own = Normal(mean, sd) if isinstance(prior, Normal) else prior
        options: dict[str, Any] = {"prior": own, "bounds": claims.bounds, "quadrature": claims.quadrature}
        try:
            table = audit(criterion.bank[np.array(items)], abilities, criterion.method, source="exact", **options).table
        except InputError:  # too many patterns
            continue
        spread[people] = table.loc[table["source"] == "exact", "se"].to_numpy()[places]
    return spread
