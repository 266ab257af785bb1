"""Starts the server of `lengthgen.workers`, with the libraries that the planned jobs need."""

import os
import socket
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lengthgen.workflow import WORKERS

TRAINING = ["lightning.pytorch", "numba", "safetensors.torch"]
TABLES = ["pandera.pandas", "scipy.stats", "seaborn"]
LIBRARIES = dict.fromkeys(("train", "evaluate"), TRAINING) | dict.fromkeys(
    ("figure", "tables", "verdicts"), TABLES
)
# As Snakemake sets them for a job of one thread.
THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS")


def start_server(command: list[str], rules: Iterable[str]) -> subprocess.Popen | None:
    """The server ends when the result does. Jobs do without it where it can't start."""
    libraries = dict.fromkeys(name for rule in rules for name in LIBRARIES.get(rule, ()))
    with suppress(OSError), socket.socket(socket.AF_UNIX) as listener:
        folder = Path(tempfile.mkdtemp(prefix="lengthgen-"))  # only this user can enter it
        listener.bind(str(folder / "server"))
        listener.listen(1024)
        server = subprocess.Popen(
            [*command, "serve", str(folder), str(listener.fileno()), "pydantic.main", *libraries],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            env=os.environ | dict.fromkeys(THREADS, "1"),
        )
        os.environ[WORKERS] = str(folder)
        return server
    return None
