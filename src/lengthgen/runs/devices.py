"""Hands each job a place on a GPU. Snakemake assigns none, so jobs claim them with file locks."""

import getpass
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import torch
from filelock import FileLock, Timeout

JOB_BYTES = 20e9  # the most that one job takes, given its token budget


@contextmanager
def claim_device() -> Iterator[torch.device]:
    """The CPU, or the least busy GPU that has room. Waits while none has."""
    if not torch.cuda.is_available():
        yield torch.device("cpu")
        return
    cards = [torch.cuda.get_device_properties(index) for index in range(torch.cuda.device_count())]
    with claim_place({str(card.uuid): card.total_memory for card in cards}) as index:
        torch.cuda.set_device(index)
        yield torch.device("cuda", index)


@contextmanager
def claim_place(memory_by_card: dict[str, int]) -> Iterator[int]:
    """The index of a card. Every card's first place is taken before any card's second."""
    folder = Path(tempfile.gettempdir(), f"lengthgen-{getpass.getuser()}")
    places = sorted(
        (place, index, FileLock(folder / f"{card}-{place}.lock"))
        for index, (card, memory) in enumerate(memory_by_card.items())
        for place in range(max(1, int(memory / JOB_BYTES)))
    )
    while True:
        for _, index, lock in places:
            with suppress(Timeout):
                lock.acquire(blocking=False)
            if lock.is_locked:
                try:
                    yield index
                finally:
                    lock.release()
                return
        time.sleep(0.5)
