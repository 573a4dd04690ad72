"""Exposure control: what stands between the merits and the item that is given."""

from collections.abc import Callable

import numpy as np

from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.cat.draws import Purpose
from pyirtbridge.cat.selection import best, highest
from pyirtbridge.cat.state import State
from pyirtbridge.errors import InputError

Control = Callable[[State, Floats, Flags], Ints]  # from the merits and the eligible items to each one's item


def progressive(state: State, merit: Floats, eligible: Flags) -> Ints:
    """The highest (1 − s)·R + s·merit, with R uniform from 0 to the best merit (Revuelta and Ponsoda, 1998).

    At position n of N, s = (n − 1)/N, as in the paper.
    """
    return _blend(state, merit, eligible, state.step / state.design.longest(state.bank))


def progressive_catr(state: State, merit: Floats, eligible: Flags) -> Ints:
    """The same with the schedule of Barrada, Olea, Ponsoda and Abad (2008), which is catR's."""
    return _blend(state, merit, eligible, _schedule(state)[0])


def proportional(state: State, merit: Floats, eligible: Flags) -> Ints:
    """A draw with probability ∝ merit^(w·s), where w follows catR's schedule (Barrada et al., 2008)."""
    weight, scale = _schedule(state)
    gumbel = -np.log(-np.log(state.uniforms(Purpose.EXPOSURE)))
    return best(weight * scale * np.log(np.maximum(_amounts(state, merit), 1e-300)) + gumbel, eligible)


def randomesque(state: State, merit: Floats, eligible: Flags) -> Ints:
    """One of the best few, each as likely (Kingsbury and Zara, 1989)."""
    candidates = np.minimum(np.count_nonzero(eligible, axis=1), state.design.candidates)
    rank = (state.uniforms(Purpose.EXPOSURE, 1)[:, 0] * candidates).astype(int)
    eligible, items = eligible.copy(), best(merit, eligible)
    for passed in range(rank.max(initial=0)):
        people = np.flatnonzero(rank > passed)
        eligible[people, items[people]] = False
        items[people] = best(merit[people], eligible[people])
    return items


CONTROLS: dict[str, Control] = {
    control.__name__: control for control in (progressive, progressive_catr, proportional, randomesque)
}


def _blend(state: State, merit: Floats, eligible: Flags, weight: Floats | float) -> Ints:
    top = highest(_amounts(state, merit), eligible)[:, None]
    blended = state.uniforms(Purpose.EXPOSURE)
    blended *= (1 - weight) * np.maximum(top, 1e-300)
    blended += weight * merit
    return best(blended, eligible)


def _amounts(state: State, merit: Floats) -> Floats:
    """These methods take ratios of merits. The named rules that they accept fall below 0 by little, if at all."""
    if callable(state.design.selection) and (unfit := ((merit < 0) | (merit == np.inf)) & state.available).any():
        raise InputError(
            f"The selection rule gave a merit of {merit[unfit][0]:g}, but {state.design.exposure} "
            "needs finite amounts of 0 or more, like information. Return those, or use randomesque."
        )
    return merit


def _schedule(state: State) -> tuple[Floats | float, float]:
    """catR's weight w of the merit, and the scale s of the proportional method's exponent."""
    design, longest = state.design, state.design.longest(state.bank)
    if design.target_se is None or state.step == 0:
        powers = np.arange(1, max(longest, 2)) ** design.acceleration
        return powers[: state.step].sum() / powers.sum(), longest
    done = np.maximum((design.target_se / state.se[:, None]) ** 2, state.step / max(longest - 1, 1))
    return np.minimum(done, 1) ** design.acceleration, design.target_se**-2


def quota(max_rate: float, given: Ints, people: int) -> Ints:
    """How often each item may still be given, so that it passes its rate among these people by less than one.

    With one person at a time, this is the restricted method of Revuelta and Ponsoda (1998).
    """
    return int(np.ceil(max_rate * people - 1e-9)) - given
