"""Locks that end with their holder, on any file system, and that say who holds them."""

import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLease, Timeout

from lengthgen.errors import LengthgenError

LEASE_SECONDS = 60  # without `flock`, a holder that is silent for this long is taken to be dead


class Held(LengthgenError):
    pass


@contextmanager
def locked(path: Path, what: str, wait: bool = True) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    holder = path.with_suffix(".holder")
    lock, patience = _lock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        message = f"{what} is held by another process"
        with suppress(OSError):
            message = f"{what} is held by {holder.read_text()}"
        if wait or patience:
            print(f"{message}; waiting", file=sys.stderr, flush=True)
        try:
            lock.acquire(timeout=-1 if wait else patience)
        except Timeout:
            raise Held(f"{message}; try again when it has ended") from None
    try:
        holder.write_text(f"process {os.getpid()} on {socket.gethostname()}")
        yield
    finally:
        holder.unlink(missing_ok=True)
        lock.release()


def _lock(path: Path) -> tuple[BaseFileLock, float]:
    """A lock, and the seconds that it takes to tell that its holder is dead."""
    native = FileLock(path, fallback_to_soft=False)
    try:
        with suppress(Timeout), native.acquire(blocking=False):
            pass
    except OSError:  # no `flock` here
        lease = SoftFileLease(path.with_suffix(".lease"), lease_duration=LEASE_SECONDS)
        return lease, 1.2 * LEASE_SECONDS
    return native, 0
