"""What the parts of a design share: each is frozen, and checks its own parameters."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

from pyirtbridge.errors import InputError


def check_fields(part: Any, **checks: Callable[[str, Any], Any]) -> None:
    """Replace each field that is not None by what `check(name, value)` returns."""
    for name, check in checks.items():
        if (value := getattr(part, name)) is not None:
            object.__setattr__(part, name, check(name, value))


def changed_fields(part: Any) -> dict[str, Any]:
    """The fields that are not at their defaults."""
    return {each.name: getattr(part, each.name) for each in fields(part) if getattr(part, each.name) != each.default}


def no_effect(name: str, without: str) -> InputError:
    return InputError(f"{name} has no effect without {without}. Add that, or leave {name} out.")
