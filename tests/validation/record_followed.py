"""Record the real catR's view of our adaptive tests in data/recorded. Run it as a module, with catR installed."""

from types import SimpleNamespace

import numpy as np

import pyirtbridge as irt
from pyirtbridge.cat import Design
from r_comparison import adaptive
from tests.banks import random_bank

POOL = irt.read_bank(irt.examples.path("pool.csv"))
GRADED = random_bank("GRM", 16, rng=5)
CASES = {
    "paper": (POOL, Design.paper()),
    "randomesque": (POOL, Design(length=8, interim="map", exposure="randomesque", candidates=3, min_information=1.2)),
    "progressive_catr": (POOL, Design(length=15, target_se=0.4, exposure="progressive_catr", acceleration=2)),
    "proportional": (GRADED, Design(length=6, interim="wle", exposure="proportional", start_items=GRADED.names[:2])),
    "random": (POOL, Design(length=12, min_length=3, cut=0.2, selection="random", interim="map")),
    "content": (POOL, Design(length=6, content=dict.fromkeys(POOL.attributes["content"], 1), max_rate=0.5)),
    "fictitious": (GRADED, Design(length=5, interim="ml", final="ml", infinite="fictitious")),
    "nearest_b": (POOL[:30], Design(length=4, selection="nearest_b", exposure="randomesque")),
    "posterior_kl": (GRADED[:8], Design(length=3, selection="posterior_kl", exposure="randomesque", candidates=2)),
}


def compare_case(name, engine):
    bank, design = CASES[name]
    return irt.compare(bank, design=design, theta=np.linspace(-2, 2, 6), rng=3, engines=[engine], workers=1)


if __name__ == "__main__":
    requests = []

    def listen(request):
        requests.append(request)
        return adaptive.run(request)

    for name in CASES:
        compare_case(name, SimpleNamespace(name="catR", replay=None, follow=listen))
    adaptive.record(
        requests,
        about="RECORDED from catR, led through our adaptive tests on synthetic items and answers. A row holds, for "
        "each step, our item's rank, its share of the best merit, θ, the SE and whether to stop; then the final θ and "
        "SE. A case is named by a digest of its input.",
        command="python -m tests.validation.record_followed",
    )
