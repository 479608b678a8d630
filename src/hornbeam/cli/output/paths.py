"""Checking an output before any work is done."""

import errno
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from hornbeam.store.replacing import replacing


class _Rehearsal(Exception):
    """Ends a trial of writing, so that the draft is removed and the output stays as it was."""


def check_output(output: Path | None, inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, an output that cannot be written or would destroy an input."""
    if output is None:
        return
    if not output.resolve().parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder", os.fspath(output.parent))
    if output.is_dir():
        raise ValueError(f"The output {str(output)!r} is a folder. Name a file.")
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"The output {str(output)!r} is also an input. Name another file.")
    with suppress(_Rehearsal), replacing(output) as draft:
        draft.write_bytes(b"\0")  # permissions alone say nothing of a read-only or full disk
        raise _Rehearsal
