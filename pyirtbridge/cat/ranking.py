"""The item with the highest merit, for each person."""

import numpy as np

from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.jit import lean_kernel

NO_ITEM = -1
TIE = 1e-12  # merits this close, relatively, are equal, and the bank's order decides


def best(merit: Floats, eligible: Flags) -> Ints:
    """Each person's eligible item with the highest merit, or −1 if none is eligible."""
    items = np.empty(len(merit), dtype=np.int32)
    _find_best(np.ascontiguousarray(merit), eligible, items)
    return items


def highest(merit: Floats, eligible: Flags) -> Floats:
    """That item's merit. It means nothing where no item is eligible."""
    return merit[np.arange(len(merit)), best(merit, eligible)]


@lean_kernel
def _find_best(merit: Floats, eligible: Flags, items: Ints) -> None:
    for person in range(len(merit)):
        leader, to_beat = NO_ITEM, -np.inf
        for item in range(merit.shape[1]):
            value = merit[person, item]
            if (value > to_beat or leader < 0) and eligible[person, item]:
                leader, to_beat = item, value * (1 + TIE if value > 0 else 1 - TIE)
        items[person] = leader
