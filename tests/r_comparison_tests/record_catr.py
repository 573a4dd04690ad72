"""Record the real catR's scores in data/recorded. Run it as a module, with catR installed."""

import numpy as np

import pyirtbridge as irt
from pyirtbridge import examples
from pyirtbridge.responses.answers import align
from pyirtbridge.validation.engine import Request
from r_comparison import packages
from r_comparison.engines import CatR
from r_comparison.recordings import FOLDER, Recording
from tests.banks import MODELS
from tests.r_comparison_tests.agreement import METHODS, sample

COMMAND = "python -m tests.r_comparison_tests.record_catr"


def requests(bank, codes):
    for method in METHODS:
        yield Request(bank, codes, method, irt.Normal() if method in ("map", "eap") else None)


def example():
    bank = examples.paper_bank()
    return bank, align(bank, irt.read_responses(examples.path("answers.csv"), bank), 0).dense()


def record(name, bank, codes, inputs):
    codes = np.unique(codes, axis=0)
    replies = {request.method: CatR().score(request) for request in requests(bank, codes)}
    about = f"RECORDED from catR's thetaEst and semTheta at their defaults, D folded into the slopes. {inputs}"
    Recording(bank, codes, replies).write(FOLDER / f"catr_{name}.json", about=about, command=COMMAND)


if __name__ == "__main__":
    packages.require("catR")  # or the recordings would only be copied
    record("example", *example(), "The items and synthetic answers of data/examples.")
    for model in MODELS:
        record(model.lower(), *sample(model, 30, 12)[1:], "Synthetic items and answers.")
