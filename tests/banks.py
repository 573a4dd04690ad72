"""Seeded random banks."""

import numpy as np
import pandas as pd

from pyirtbridge import ItemBank

MODELS = ("1PL", "2PL", "3PL", "4PL", "GRM", "GPCM", "PCM", "RSM", "NRM")


def random_table(models="3PL", n_items=20, rng=0, *, slopes=(0.5, 2.0), categories=(2, 5), reverse=0.0, D=1.7):
    """A bank table. `models` is one name, several, or "mixed"; `reverse` is the share of negative slopes."""
    rng = np.random.default_rng(rng)
    models = MODELS if models == "mixed" else [models] if isinstance(models, str) else models
    rows = []
    for k in range(n_items):
        model = models[k % len(models)]
        a = float(np.exp(rng.uniform(*np.log(slopes))))
        a = 1.0 if model in ("1PL", "PCM", "RSM") else -a if rng.random() < reverse else a
        count = int(rng.integers(categories[0], categories[1] + 1)) - 1
        row = {"item": f"q{k + 1}", "model": model}
        if model == "NRM":
            row |= series("slope", a * rng.normal(np.arange(1, count + 1) * 0.6, 0.6))
            row |= series("intercept", rng.normal(0, 1, count))
        elif model.endswith("PL"):
            row |= {"a": a, "b": rng.normal(), "D": D}
            row |= {"c": rng.uniform(0.05, 0.3)} if model in ("3PL", "4PL") else {}
            row |= {"d": rng.uniform(0.85, 0.99)} if model == "4PL" else {}
        elif model == "RSM":
            row |= {"a": a, "b": rng.normal(), "D": D} | series("t", np.linspace(-1, 1, categories[1] - 1))
        else:
            steps = np.cumsum(rng.uniform(0.2, 1.2, count))
            steps = steps - steps.mean() if model == "GRM" else rng.normal(steps - steps.mean(), 0.5)
            row |= {"a": a, "D": D} | series("b", rng.normal(0, 0.8) + np.sign(a) * steps)
        rows.append(row)
    return pd.DataFrame(rows)


def series(stem, values):
    return {f"{stem}{k}": value for k, value in enumerate(values, start=1)}


def random_bank(*arguments, **options):
    """The bank of `random_table`, with categories counted from 0."""
    return ItemBank.from_frame(
        random_table(*arguments, **options), first_category=0, reverse="negative" if options.get("reverse") else None
    )
