"""Likelihood-ratio DIF beside PyPI's mirt, on synthetic answers and one thread: python -m benchmarks.dif"""

import time
import warnings

import numpy as np
from threadpoolctl import threadpool_limits

import pyirtbridge as irt
from benchmarks.measure import print_table, seconds
from tests.differential.samples import sample

NODES = (21, 41, 61)
SAME = 0.5  # a program whose every χ² is this close to that on our grid has done the same work


def cpu_time(call):
    start = time.process_time()
    result = call()
    return time.process_time() - start, result


def main():
    from mirt.multigroup import multigroup_dif

    answers, labels = sample(n_items=40, sizes=(5_000, 5_000), shifted=8, rng=1)

    def ours(**options):
        return min(
            (cpu_time(lambda: irt.dif(answers, labels, workers=1, **options)) for _ in range(3)), key=lambda run: run[0]
        )

    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        base, plain = ours(tests="likelihood_ratio", purify=False)
        runs = [
            ("pyirtbridge", "all others as anchors", base, None),
            ("pyirtbridge", "purified", ours(tests="likelihood_ratio")[0], None),
            ("pyirtbridge", "purified, with Mantel-Haenszel (the default)", ours()[0], None),
        ]
        codes = answers.to_numpy(int)
        for nodes in NODES:
            elapsed, theirs = cpu_time(lambda nodes=nodes: multigroup_dif(codes, labels, n_quadpts=nodes))
            gap = np.abs(np.asarray(theirs["chi2"]) - plain.table["statistic"].to_numpy()).max()
            runs.append(("mirt (PyPI)", f"all others as anchors, {nodes} nodes", elapsed, gap))
            if gap < SAME:
                break
    rows = [
        {
            "Program": program,
            "Setting": setting,
            "CPU time": seconds(elapsed),
            "Largest gap in χ²": "" if gap is None else f"{gap:.2f}",
            "Times ours": f"{elapsed / base:.1f}",
        }
        for program, setting, elapsed, gap in runs
    ]
    print_table("Likelihood-ratio DIF of 40 2PL items, 2 groups × 5,000", rows)


if __name__ == "__main__":
    main()
