"""Adaptive tests: a design, and one engine behind both `simulate` and `next_item`."""

from pyirtbridge.cat.content import content_areas, missed_in_words
from pyirtbridge.cat.design import Design
from pyirtbridge.cat.draws import person_seeds
from pyirtbridge.cat.engine import NO_ITEM, Engine, Stop, Tests, administer
from pyirtbridge.cat.estimation import STEPS, Estimator
from pyirtbridge.cat.live import Turn, next_item
from pyirtbridge.cat.results import Simulation
from pyirtbridge.cat.selection import merits
from pyirtbridge.cat.simulation import simulate
from pyirtbridge.cat.state import State

__all__ = [
    "NO_ITEM",
    "STEPS",
    "Design",
    "Engine",
    "Estimator",
    "Simulation",
    "State",
    "Stop",
    "Tests",
    "Turn",
    "administer",
    "content_areas",
    "merits",
    "missed_in_words",
    "next_item",
    "person_seeds",
    "simulate",
]
