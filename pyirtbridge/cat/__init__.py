"""Adaptive tests: a design, and one engine behind both `simulate` and `next_item`."""

from pyirtbridge.cat.design import Design
from pyirtbridge.cat.engine import administer
from pyirtbridge.cat.live import Turn, next_item
from pyirtbridge.cat.results import Simulation
from pyirtbridge.cat.simulation import simulate
from pyirtbridge.cat.state import State

__all__ = ["Design", "Simulation", "State", "Turn", "administer", "next_item", "simulate"]
