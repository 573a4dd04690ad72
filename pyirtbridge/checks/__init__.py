"""Checks on items that need no refit: distractors and keys, infit and outfit, and local dependence."""

from pyirtbridge.checks.api import check_items
from pyirtbridge.checks.result import ItemCheck

__all__ = ["ItemCheck", "check_items"]
