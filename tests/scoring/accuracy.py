"""Print the accuracy table of docs/methods.md: python -m tests.scoring.accuracy"""

import numpy as np

import pyirtbridge as irt
from tests.banks import MODELS, random_table
from tests.scoring.test_accuracy import ESTIMATORS, check, mixed_patterns

LENGTHS = {1: 60, 2: 60, 3: 60, 5: 60, 10: 60, 20: 60, 60: 60, 200: 30, 2000: 6}  # items: patterns


def main():
    worst = {method: np.zeros(2) for method, _ in ESTIMATORS}
    for seed, model in enumerate((*MODELS, "mixed")):
        for n_items, count in LENGTHS.items():
            table = random_table(model, n_items, [seed, n_items], slopes=(0.3, 10), reverse=0.2)
            patterns = mixed_patterns(irt.ItemBank.from_frame(table), count, seed)
            for method, prior in ESTIMATORS:
                worst[method] = np.fmax(worst[method], check(table, patterns, method, prior))
    for method, (theta, se) in worst.items():
        print(f"| {method.upper()} | {theta:.0e} | {se:.0e} |")


if __name__ == "__main__":
    main()
