"""What the R engines share: checking the user's arguments, and sending distinct patterns to the workers."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from pyirtbridge import parallel
from pyirtbridge.arrays import Floats, finite
from pyirtbridge.errors import InputError, suggestion
from pyirtbridge.likelihood import Quadrature
from pyirtbridge.priors import Normal, Uniform
from pyirtbridge.validation import Claims, Reply, Request
from r_comparison import packages, session

_BLOCK_SECONDS = 2.0
_LARGEST_BLOCK = 2_000_000  # answers
_SECONDS_WORTH_A_WORKER = 8.0  # attaching mirt takes about three
_MOST_WORKERS = 8  # unless more are asked for: each holds some 300 MB


@dataclass(frozen=True)
class RCall:
    """A request in one program's terms."""

    items: Mapping[str, Any]
    codes: NDArray[np.int8]
    arguments: Mapping[str, Any]
    claims: Claims
    call: str
    seconds_per_answer: float  # a rough cost, which only sizes the blocks and the number of workers


class REngine:
    """An R package whose file has `argument_names()` and `score(items, answers, priors, arguments)`.

    Args:
        timeout: the seconds that R may take over one block of people, which is sized to take a few.
    """

    name: ClassVar[str]
    reserved: ClassVar[tuple[str, ...]]  # arguments that carry the data or change the shape of the result

    def __init__(self, *, timeout: float | None = session.TIMEOUT) -> None:
        self.timeout = timeout

    def translate(self, request: Request) -> RCall:
        """Raises `Unsupported` for what the program cannot do."""
        raise NotImplementedError

    def score(self, request: Request) -> Reply:
        job = self.translate(request)
        version = packages.require(self.name)
        self._check(request.arguments)
        priors = _normal_priors(request)
        first, inverse = distinct(job.codes, priors)
        people = np.bincount(inverse)
        seconds = job.seconds_per_answer * job.codes.shape[1]
        size = max(1, int(min(_BLOCK_SECONDS / seconds, _LARGEST_BLOCK / job.codes.shape[1])))
        blocks = parallel.blocks(len(first), size)
        worthwhile = min(ceil(seconds * len(first) / _SECONDS_WORTH_A_WORKER), parallel.cores(), _MOST_WORKERS)

        def score_block(block: slice) -> session.Returned:
            codes = job.codes[first[block]]
            answers = np.where(codes < 0, np.nan, codes)
            data = {"answers": answers, "priors": priors[first[block]], "arguments": job.arguments}
            return session.call(self._file, "score", {"items": job.items} | data, timeout=self.timeout)

        scores, warnings = np.empty((len(first), 3)), []
        replies = parallel.run(score_block, blocks, workers=request.workers or max(worthwhile, 1))
        for block, reply in zip(blocks, replies, strict=True):
            scores[block] = reply.value
            warnings += reply.warnings
            request.advance(people[block].sum())
        theta, se, flags = scores[inverse].T
        return Reply(theta, se, flags.astype(int), job.claims, version, job.call, list(dict.fromkeys(warnings)))

    def close(self) -> None:
        """Stop the extra workers of a slow job. One stays, for the next call."""
        session.close(keep=1)

    @property
    def _file(self) -> str:
        return f"engines/{self.name.lower()}.R"

    def _check(self, arguments: Mapping[str, Any]) -> None:
        """R's `...` would swallow a misspelt argument in silence."""
        known = session.call(self._file, "argument_names").value if arguments else []
        for name in arguments:
            if name in self.reserved:
                raise InputError(f"pyirtbridge sets {self.name}'s argument {name!r} itself. Leave it out.")
            if name not in known:
                raise InputError(f"{self.name} has no argument {name!r}.{suggestion(name, known)}")


def distinct(*tables: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first row of each kind in the tables side by side, and each row's kind."""
    rows = np.hstack([np.ascontiguousarray(table).view(np.uint8) for table in tables])
    return np.unique(rows.view(f"V{rows.shape[1]}")[:, 0], return_index=True, return_inverse=True)[1:]


def fine_grid(request: Request) -> tuple[float, float, int]:
    """The ends and size of an even grid that holds any posterior, and is finer than the narrowest."""
    if isinstance(request.prior, Uniform):
        return request.prior.low, request.prior.high, 801
    means, sds = _normal_priors(request).T
    low, high = np.min(means - 8 * sds, initial=-10), np.max(means + 8 * sds, initial=10)
    information = request.bank.information(np.linspace(-6, 6, 241)).max() + np.max(sds**-2.0, initial=1)
    spacing = min(0.8 / np.sqrt(information), 0.8 / np.nanmax(np.abs(request.bank.slopes)))
    return float(low), float(high), ceil((high - low) / spacing) + 1


def ends_and_count(grid: Quadrature) -> tuple[float, float, int]:
    return float(grid.nodes[0]), float(grid.nodes[-1]), len(grid.nodes)


def numbers(name: str, arguments: Mapping[str, Any], default: Any) -> Any:
    """An argument that takes a number, or as many numbers as its default has."""
    value = arguments.get(name, default)
    if np.shape(value) != np.shape(default):
        raise InputError(f"The argument {name} is {value!r}. Give it in the form of its default, {default}.")
    return finite(f"The argument {name}", value).tolist()


def r_call(function: str, arguments: Mapping[str, Any]) -> str:
    """The call as an R user would write it. It is shown, never run."""
    return f"{function}({', '.join(f'{name} = {_r_text(value)}' for name, value in arguments.items())})"


def _r_text(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "NULL", True: "TRUE", False: "FALSE"}[value]
    if isinstance(value, str):
        return f'"{value}"'
    if isinstance(value, Mapping):
        return r_call("list", value)
    if np.ndim(value) == 0:
        return f"{value:g}"
    parts = [_r_text(part) for part in value]
    return f"c({', '.join(parts if len(parts) <= 4 else [*parts[:2], '...', parts[-1]])})"


def _normal_priors(request: Request) -> Floats:
    """Each person's prior mean and SD. They are 0 and 1 where the prior is not normal."""
    normal = request.prior if isinstance(request.prior, Normal) else Normal()
    return np.column_stack([np.broadcast_to(part, len(request.codes)) for part in (normal.mean, normal.sd)])
