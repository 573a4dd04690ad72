"""`pyirtbridge score` from file to file, beside PyArrow reading and writing the same data.

    python -m benchmarks.files [--people 500000 5000000] [--folder SCRATCH]

The answers are synthetic. Every figure is a whole process: start, imports, work and exit. It needs about
1.5 GB of scratch space and, for PyArrow's copy, 3 GB of memory.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import pyirtbridge as irt
from benchmarks.measure import print_table, python, rate, seconds
from pyirtbridge.io import write_table

ITEMS = 45
COPY = "import sys, pyarrow.csv as csv; csv.write_csv(csv.read_csv(sys.argv[1]), sys.argv[2])"


def score(folder, responses, *options):
    return python("-m", "pyirtbridge", "score", folder / "bank.csv", responses, "-o", folder / "scores.csv", *options)


def make_bank(folder, n_items):
    rng = np.random.default_rng(1)
    table = {"item": [f"q{k}" for k in range(n_items)], "a": rng.uniform(0.6, 2, n_items)}
    table |= {"b": rng.normal(size=n_items), "c": rng.uniform(0.05, 0.3, n_items)}
    bank = irt.ItemBank.from_frame(table, D=1.7)
    irt.write_bank(bank, folder / "bank.csv")
    return bank


def answers(bank, people, missing=0.0):
    rng = np.random.default_rng(2)
    for start in range(0, people, 100_000):
        rows = range(start, min(start + 100_000, people))
        block = irt.simulate_responses(bank, rng.normal(size=len(rows)), rng=rng)
        block = block.astype("Int8").mask(rng.random(block.shape) < missing) if missing else block
        yield block.set_axis(pd.Index([f"p{row:08}" for row in rows], name="id"))


def row(label, people, measured):
    wall, peak, _ = measured
    times = {"Time": seconds(wall), "People a second": rate(people, wall)}
    return {"Input": label, "People": f"{people:,}"} | times | {"Peak memory": f"{peak:,.0f} MB"}


def beside_arrow(folder, bank, sizes):
    rows = []
    for people in sizes:
        write_table(answers(bank, people), path := folder / "answers.csv")
        ours, arrow = score(folder, path), python("-c", COPY, path, folder / "copy.csv")
        theirs = {"PyArrow's copy": arrow, "Ratio": f"{ours.elapsed / arrow.elapsed:.2f}"}
        rows.append(row(f"CSV, {path.stat().st_size / 1e6:,.0f} MB", people, ours) | theirs)
    print_table(f"CSV to CSV, EAP on {ITEMS} 3PL items", rows)


def other_forms(folder, bank, people):
    def measured(label, name, count, missing=0.0):
        write_table(answers(bank, count, missing), folder / name)
        return row(label, count, score(folder, folder / name))

    rows = [
        measured("CSV", "small.csv", 200),
        measured("CSV, 20% blank", "answers.csv", people, 0.2),
        measured("Parquet", "answers.parquet", people),
        measured("Excel", "answers.xlsx", min(people, 10_000)),
    ]
    with (folder / "answers.dat").open("w") as file:
        for block in answers(bank, people):
            strings = (block.to_numpy(np.uint8) + ord("0")).copy().view(f"S{ITEMS}").ravel()
            file.writelines(f"{id} {string.decode()}\n" for id, string in zip(block.index, strings, strict=True))
    rows.append(row("Fixed width", people, score(folder, folder / "answers.dat", "--fortran", f"(9A1,1X,{ITEMS}A1)")))

    pool, rng, people = make_bank(folder, 5000), np.random.default_rng(3), people // 5
    items = (rng.integers(5000, size=(people, 1)) + 37 * np.arange(20)).ravel() % 5000
    long = {"person": np.repeat(np.arange(people), 20), "item": pd.Categorical.from_codes(items, pool.names)}
    write_table(pd.DataFrame(long | {"answer": rng.integers(2, size=len(items))}), folder / "long.csv")
    rows.append(row("Long CSV, 20 of 5,000 items", people, score(folder, folder / "long.csv")))
    print_table("Other inputs, to CSV", rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, nargs="+", default=[500_000, 1_500_000, 5_000_000])
    parser.add_argument("--folder", help="where the scratch files go")
    arguments = parser.parse_args()
    with TemporaryDirectory(dir=arguments.folder) as scratch:
        folder = Path(scratch)
        bank = make_bank(folder, ITEMS)
        write_table(answers(bank, 200), folder / "small.csv")
        score(folder, folder / "small.csv")  # compiles the kernels, if this is their first use
        beside_arrow(folder, bank, arguments.people)
        other_forms(folder, bank, min(*arguments.people, 1_000_000))


if __name__ == "__main__":
    main()
