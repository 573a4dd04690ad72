"""The process in which R lives. It is a script that needs only rpy2 and NumPy, so any Python can run it.

It reads pickled (file, function, arguments) requests, and answers each with a pickled dictionary.
"""

import os
import pickle
import shutil
import signal
import sys
import threading
from pathlib import Path
from queue import SimpleQueue
from typing import Any, BinaryIO

# The pipes are kept from R, whose output goes to the log on standard error.
REQUESTS, REPLIES = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)

# rpy2 comes first: NumPy can load a C++ runtime that is too old for R.
from rpy2 import rinterface as r  # noqa: E402

# isort: split
import numpy as np  # noqa: E402

NA_INTEGER = np.iinfo(np.int32).min
NA_REAL = np.array(0x7FF00000000007A2, dtype=np.uint64).view(np.float64)


def to_r(value: Any) -> Any:
    """Build R data. Nothing is parsed, so text stays text."""
    if value is None:
        return r.NULL
    if isinstance(value, dict):
        named = r.ListSexpVector([to_r(part) for part in value.values()])
        named.names = r.StrSexpVector(list(value))
        return named
    if isinstance(value, list):
        return r.ListSexpVector([to_r(part) for part in value])
    flat = value.ravel(order="F")
    if flat.dtype.kind == "U":
        vector = r.StrSexpVector(flat.tolist())
    elif flat.dtype.kind == "b":
        vector = r.BoolSexpVector(flat.tolist())
    else:
        numbers = np.where(np.isnan(flat), NA_REAL, flat.astype(np.float64))
        vector = r.FloatSexpVector.from_memoryview(numbers.data)
    if value.ndim > 1:
        vector.do_slot_assign("dim", r.IntSexpVector(value.shape))
    return vector


def from_r(value: Any) -> Any:
    """Copy R data out. Whole numbers and logicals that hold an NA become floats, with NaN."""
    if value.typeof == r.RTYPES.NILSXP:
        return None
    if value.typeof == r.RTYPES.STRSXP:
        return [None if text is r.NA_Character else text for text in value]
    if value.typeof == r.RTYPES.VECSXP:
        parts = [from_r(part) for part in value]
        return parts if value.names is r.NULL else dict(zip(value.names, parts, strict=True))
    array = np.array(value.memoryview()) if len(value) else np.empty(0)
    if value.typeof == r.RTYPES.REALSXP:
        array[np.isnan(array)] = np.nan  # R's NA is a signalling NaN, at which NumPy warns
    elif (array == NA_INTEGER).any():
        array = np.where(array == NA_INTEGER, np.nan, array)
    else:
        array = array.astype(bool if value.typeof == r.RTYPES.LGLSXP else np.int64)
    return array.reshape(tuple(value.do_slot("dim"))) if "dim" in value.list_attrs() else array


def listen(requests: BinaryIO, queue: SimpleQueue[Any], scratch: str) -> None:
    """Pass requests on. When the parent is gone, end this process, even if R is busy."""
    try:
        while True:
            queue.put(pickle.load(requests))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)


def main(scratch: str, libraries: str, *options: str) -> None:
    queue: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=listen, args=(REQUESTS, queue, scratch), daemon=True).start()
    r.embedded.set_initoptions(("rpy2", "--quiet", "--no-save", "--no-restore", *options))
    r.initr(interactive=False)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    server = r.baseenv["new.env"]()
    r.baseenv["sys.source"](str(Path(__file__).with_suffix(".R")), server)
    server["use_libraries"](libraries)
    while True:
        file, function, arguments = queue.get()
        reply = server["serve"](file, function, to_r(arguments))
        pickle.dump(from_r(reply), REPLIES, protocol=4)
        REPLIES.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
