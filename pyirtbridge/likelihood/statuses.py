"""What becomes of each person: an estimate, and a status that says what kind it is."""

from enum import IntEnum
from typing import NamedTuple

from pyirtbridge.arrays import Floats, Ints


class Status(IntEnum):
    OK = 0
    MULTIMODAL = 1  # the highest of several peaks
    CLIPPED = 2  # at a bound
    ADJUSTED = 3  # an extreme score that a convention moved inward
    UNSTABLE = 4  # a bias correction larger than the SE, or a robust root at which no item has weight
    INFINITE = 5
    UNDEFINED = 6  # equally likely at both infinities, or impossible under the prior
    NO_ANSWERS = 7
    INCOMPLETE = 8  # a sum score needs every answer


STATUSES = tuple(status.name.lower() for status in Status)


class Estimates(NamedTuple):
    theta: Floats
    se: Floats
    status: Ints  # of Status
    n_answered: Ints
