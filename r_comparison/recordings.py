"""Results recorded from the real catR, so that it is checked even where it cannot be installed."""

import json
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyirtbridge.examples import DATA
from pyirtbridge.files import write_text
from pyirtbridge.items import ItemBank
from pyirtbridge.priors import Normal
from pyirtbridge.validation import Reply, Request

FOLDER = DATA / "recorded"

_PARTS = ("theta", "se", "flags")


@dataclass(frozen=True)
class Recording:
    """One bank's distinct patterns, scored by each method at catR's defaults under the prior N(0, 1)."""

    bank: ItemBank
    codes: NDArray[np.int8]
    replies: dict[str, Reply]

    def write(self, path: Path, *, about: str, command: str) -> None:
        """Patterns are a digit an item, with a dot for a blank."""
        rows = self.bank.to_frame().to_dict("records")
        contents: dict[str, Any] = {
            "about": about,
            "command": command,
            "version": next(iter(self.replies.values())).version,
            "items": [{name: cell for name, cell in row.items() if cell == cell} for row in rows],
            "patterns": ["".join("." if code < 0 else str(code) for code in row) for row in self.codes],
        }
        for method, reply in self.replies.items():
            contents[method] = {part: getattr(reply, part).tolist() for part in _PARTS}
        lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in contents.items())
        write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")

    @classmethod
    def read(cls, path: Path) -> "Recording":
        contents: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
        codes = [[-1 if code == "." else int(code) for code in row] for row in contents["patterns"]]
        origin = f"catR {contents['version']}, recorded in data/recorded/{path.name}"
        replies = {
            method: Reply(version=contents["version"], recorded=origin, **_arrays(contents[method]))
            for method in ("ml", "map", "eap", "wle")
        }
        return cls(ItemBank.from_frame(contents["items"]), np.array(codes, dtype=np.int8), replies)

    def holds(self, bank: ItemBank) -> bool:
        return self.bank.models == bank.models and all(
            getattr(self.bank, part).shape == getattr(bank, part).shape
            and np.allclose(getattr(self.bank, part), getattr(bank, part), rtol=0, atol=1e-12, equal_nan=True)
            for part in ("slopes", "intercepts", "lower", "upper")
        )


@cache
def recordings() -> dict[str, Recording]:
    return {path.stem: Recording.read(path) for path in sorted(FOLDER.glob("catr_*.json"))}


def find(request: Request) -> Reply | None:
    """The recorded reply, if the request's items, settings and every one of its patterns were recorded."""
    if request.mode != "defaults" or request.arguments or request.show_slips:
        return None
    if request.prior not in (None, Normal()):
        return None
    for recording in recordings().values():
        if not recording.holds(request.bank):
            continue
        places = {pattern.tobytes(): row for row, pattern in enumerate(recording.codes)}
        rows = [places.get(pattern.tobytes(), -1) for pattern in request.codes.astype(np.int8)]
        if -1 not in rows:
            whole = recording.replies[request.method]
            return replace(whole, **{part: getattr(whole, part)[rows] for part in _PARTS})
    return None


def _arrays(lists: dict[str, list[float]]) -> dict[str, Any]:
    return {part: np.array(lists[part]) for part in _PARTS}
