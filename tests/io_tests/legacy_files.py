"""Synthetic files in the layouts of the legacy programs."""

import math

ITEMS = [("ALG1", 1.25, -0.5, 0.2), ("ALG2", 0.8, 1.125, 0.15), ("GEO 1", 2.0, -12.25, 0.0), ("GEO2", 0.5, 0.0, 0.25)]
GRADED = [("E1", 1.5, 0.25, [1.0, 0.0, -1.0]), ("E2", 0.75, -0.5, [0.5, -0.5])]  # slope, location, categories


def fields(*values, width=10):
    return "".join(f"{value:{width}.5f}" for value in values)


def bilog_bank(subtests=(("MATH", ITEMS),)):
    counts = [len(items) for _, items in subtests]
    lines = [
        "A title, with a comma".ljust(80),
        " " * 80,
        f"{len(counts):4}{sum(counts):4}",
        "".join(f"{n:4}" for n in counts),
    ]
    for subtest, items in subtests:
        for k, (name, a, b, c) in enumerate(items, 1):
            numbers = fields(-a * b, 0.1, a, 0.11, b, 0.12, a / math.hypot(1, a), 0.1, c, 0.13, 0, 0)
            lines.append(f"{name:8}{subtest:8}{numbers}{k:14}{'BCAD'[k % 4]}0")
    return "\n".join(lines) + "\n"


def parscale_bank(code=3):
    blocks = [([(f"{k:04}", a, b, c)], [0.0]) for k, (_, a, b, c) in enumerate(ITEMS[:2], 1)]
    blocks += [([("E1", 1.5, 0.25, 0), ("E3", 1.0, 1.0, 0)], GRADED[0][3]), ([("E2", 0.75, -0.5, 0)], GRADED[1][3])]
    lines = [
        "Title",
        "",
        f"{'TEST':8}{4:5}{5:5}{code:5}{0:5}{1:5}",
        "".join(f"{len(b):5}" for b, _ in blocks),
        "GROUP 01",
    ]
    for items, steps in blocks:
        padded = [*steps, 0] if code < 5 else [0, *steps]
        lines += [f"{'BLOCK':8}{len(padded):5}{name:4}{fields(a, 0.1, b, 0.1, c, 0)}" for name, a, b, c in items]
        lines += [fields(*padded), fields(*[0.03] * len(padded))]
    return "\n".join(lines) + "\n"


def multilog_bank():
    rows = [(1.25, -0.5), (0.8, 1.125), (1.5, -0.75, 0.25, 1.25), (-1, 0, 1)]
    return "".join(fields(*row, width=12) + "\n" for row in rows)


def flexmirt_bank(group="0\t0.5000000\t4.0000000"):
    return (
        "1\tv1\t1\t1\t1\t2\t-1.3862944\t0.6250000\t1.2500000\n"
        "1\tv2\t1\t1\t2\t2\t-0.9000000\t0.8000000\n"
        "1\tv3\t1\t1\t2\t4\t1.1250000\t-0.3750000\t-1.8750000\t1.5000000\n"
        f"0\tGroup1\t1\t1\t{group}\n"
    )


SCORES = [("007", -1.234567, 0.412345), ("A 12", 0.5, 0.3), ("x", 0.0, 999.0)]


def bilog_scores(subtests=("MATH",)):
    lines = ["Title", ""]
    for id, theta, se in SCORES:
        lines.append(f"{1:3}  {id:30}")
        lines += [
            f"{1:6.2f} {name:8}{20:5}{11:5}{55:10.2f}{theta + k:12.6f}{se:12.6f}{0:10.6f}"
            for k, name in enumerate(subtests)
        ]
    return "\n".join(lines) + "\n"


def parscale_scores():
    return "".join(
        f"{id:21}|{k:6}  GROUP 01{1:10.2f}\n{'  1  TEST     |    2.35':53}{theta:12.4f}{se:12.4f}\n"
        for k, (id, theta, se) in enumerate(SCORES, 1)
    )


def multilog_scores():
    return "".join(f"{theta:10.3f}{min(se, 0.9):10.3f}{1:4}\n" for _, theta, se in SCORES)


def flexmirt_scores():
    return "".join(
        f"{1:3}{k:8}{2:6}{theta:13.6f}{min(se, 99.99):13.6f}\n" for k, (_, theta, se) in enumerate(SCORES, 1)
    )
