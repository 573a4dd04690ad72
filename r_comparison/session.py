"""Call a function of an R file in a worker process, so that nothing R does can take Python down."""

import atexit
import os
import pickle
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

import numpy as np

from pyirtbridge.errors import EngineError, InputError, TimedOut
from r_comparison.installation import SETUP, Installation, find

HERE = Path(__file__).parent
TIMEOUT = 600.0

# Work is shared among processes, so each keeps to one thread.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Returned(NamedTuple):
    value: Any
    warnings: list[str]


class Worker:
    """One R process, which serves one call at a time."""

    def __init__(self, installation: Installation) -> None:
        self.installation = installation
        self.scratch = Path(tempfile.mkdtemp(prefix="pyirtbridge-r-"))
        script = [str(HERE / "worker.py"), str(self.scratch), str(installation.libraries)]
        with (self.scratch / "log").open("wb") as log:
            try:
                self.process = subprocess.Popen(
                    [*installation.python, *script, *(["--vanilla"] if installation.private else [])],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    bufsize=-1,
                    env=_ONE_THREAD | installation.environment() | {"TMPDIR": str(self.scratch)},
                )
            except OSError as error:
                shutil.rmtree(self.scratch)
                raise EngineError(f"R could not be started: {error}. {SETUP} --force.") from None
        self.requests = cast(IO[bytes], self.process.stdin)
        self.replies = cast(IO[bytes], self.process.stdout)

    def ask(self, request: tuple[str, str, Any], timeout: float | None) -> dict[str, Any]:
        """R's reply. After anything but a whole reply, the process is stopped."""
        late = threading.Event()

        def give_up() -> None:
            late.set()
            self.process.kill()

        alarm = threading.Timer(timeout or threading.TIMEOUT_MAX, give_up)
        alarm.daemon = True
        alarm.start()
        try:
            pickle.dump(request, self.requests, protocol=4)
            self.requests.flush()
            return pickle.load(self.replies)
        except (EOFError, OSError, pickle.UnpicklingError):
            output = self.stop()
            if late.is_set():
                raise TimedOut(f"R did not answer within the timeout of {timeout:g} s.") from None
            raise EngineError(f"R stopped without answering. Its last output was:\n{output}") from None
        except BaseException:
            self.stop()
            raise
        finally:
            alarm.cancel()

    def stop(self) -> str:
        """End the process, and return the last lines that it printed."""
        self.process.kill()
        self.process.wait()
        output = ""
        with suppress(OSError):
            output = (self.scratch / "log").read_text(encoding="utf-8", errors="replace")
        for pipe in (self.requests, self.replies):
            with suppress(OSError):
                pipe.close()
        shutil.rmtree(self.scratch, ignore_errors=True)
        return "\n".join(output.strip().splitlines()[-8:]) or "(nothing)"


_idle: list[Worker] = []


def call(
    file: str | Path,
    function: str,
    arguments: Mapping[str, Any] | None = None,
    *,
    timeout: float | None = TIMEOUT,
) -> Returned:
    """Call `function` of an R file (a path, or a name in this package) with named arguments.

    To R: numbers and arrays become doubles with their shape (NaN is NA), text becomes character, a dict a
    named list, a ragged list a list, None NULL. From R: numbers and logicals are always arrays, character
    vectors are lists, named lists and data frames are dicts. Names and dimnames of vectors are dropped.

    A worker starts on first use and is kept. Calls from several threads get a worker each.
    """
    request = (str(HERE / file), function, _plain(arguments or {}))
    worker = _take(find())
    reply = worker.ask(request, timeout)
    _idle.append(worker)
    if "error" in reply:
        raise EngineError(f"R reported: {' '.join(reply['error'])}")
    return Returned(reply["value"], reply["warnings"])


def close(*, keep: int = 0) -> None:
    """Stop the idle workers, but for the `keep` that were used last. A call starts a new one if it must."""
    with suppress(IndexError):
        while len(_idle) > keep:
            _idle.pop(0).stop()


def _take(installation: Installation) -> Worker:
    """The worker used last, which has its packages loaded, or else a new one."""
    with suppress(IndexError):
        while True:
            worker = _idle.pop()
            if worker.installation == installation and worker.process.poll() is None:
                return worker
            worker.stop()
    return Worker(installation)


def _plain(value: Any) -> Any:
    """Only None, dicts, lists and arrays, which the worker can read without our libraries."""
    if value is None:
        return None
    if isinstance(value, Mapping):
        return {str(name): _plain(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        parts = [_plain(part) for part in value]
        kinds = {(part.shape, part.dtype.kind == "U") if isinstance(part, np.ndarray) else None for part in parts}
        return np.array(parts) if len(kinds) == 1 and None not in kinds else parts
    array = np.asarray(os.fspath(value) if isinstance(value, os.PathLike) else value)
    if array.dtype.kind in "OT" and all(isinstance(part, str) for part in array.flat):
        array = np.array(array.tolist(), dtype=str)
    if array.dtype.kind not in "biufU":
        raise InputError(f"{value!r} cannot be sent to R. Use numbers, text, arrays, lists or dicts.")
    return array


def _forget() -> None:
    """A forked child leaves its parent's workers alone."""
    while _idle:
        _idle.pop().requests.close()


atexit.register(close)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)
