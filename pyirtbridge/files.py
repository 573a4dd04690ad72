"""Output that appears whole or not at all."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from uuid import uuid4

from pyirtbridge.errors import InputError

PathLike = str | os.PathLike[str]


def check_output(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any work is done, an output that cannot be written or that is one of the inputs."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{path} is a folder. Name a file for the output.")
    if not target.parent.is_dir():
        raise InputError(f"{path}: the folder {target.parent} does not exist. Create it, or write elsewhere.")
    if target.is_file() or not target.exists():
        try:
            TemporaryFile(dir=target.resolve().parent).close()
            if target.exists():
                target.open("r+b").close()
        except OSError as error:
            reason = error.strerror or error
            raise InputError(
                f"{path} cannot be written: {reason}. Close it if it is open, or write elsewhere."
            ) from None
    for source in inputs:
        if source is not None and target.exists() and Path(source).exists() and target.samefile(source):
            raise InputError(f"{path} is also an input, and would be lost. Choose another output file.")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a draft path, which takes the place of `path` only if the block ends without an error."""
    check_output(path)
    if Path(path).exists() and not Path(path).is_file():  # a device or a pipe cannot be replaced
        yield Path(path)
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid4().hex[:8]}.{target.name}")
    try:
        draft.touch()
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: PathLike | None, text: str) -> str:
    """The text, also written to `path` if there is one."""
    if path is not None:
        with replacing(path) as draft:
            draft.write_text(text, encoding="utf-8")
    return text
