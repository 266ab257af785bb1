"""Warm processes for the workflow's local jobs, most of which would spend their time importing.

A server imports the libraries once and forks workers. A job's own process hands its arguments and
its terminal to a worker, and ends as that job does. A worker that succeeded takes the next job too,
with its kernels and its GPU still loaded.
"""

import gc
import json
import os
import resource
import select
import shutil
import signal
import socket
import sys
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from lengthgen.cli import main

IDLE_SECONDS = 20
GROWTH_KILOBYTES = 1_500_000  # a worker whose peak memory grew by more gives it back by ending


def hand_over(folder: Path, arguments: list[str]) -> int | None:
    """The job's exit status, or None if no worker can be had."""
    for path in (*folder.glob("idle-*"), folder / "server"):
        with socket.socket(socket.AF_UNIX) as connection, suppress(OSError):
            if path.name != "server":
                path = path.rename(folder / f"taken-{path.name}")  # only one job can
            connection.connect(str(path))
            socket.send_fds(connection, [json.dumps(arguments).encode()], [1, 2])
            with connection.makefile() as replies:
                if worker := replies.readline():
                    _forward_signals(int(worker))
                    return int(replies.readline() or 128 + signal.SIGKILL)
    return None


def _forward_signals(worker: int) -> None:
    signal.signal(signal.SIGTERM, lambda number, _: os.kill(worker, number))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the terminal tells the worker too


def serve(folder: Path, descriptor: int, libraries: list[str]) -> None:
    """Until its standard input closes, as it does when the workflow ends in any way."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for library in libraries:  # none of ours, so that each worker loads the code as it is then
        with suppress(ImportError):
            import_module(library)
    gc.freeze()
    with socket.socket(fileno=descriptor) as listener:
        while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
            with listener.accept()[0] as connection:
                if not os.fork():
                    try:
                        listener.close()
                        _work(connection, folder)
                    finally:
                        os._exit(0)
    shutil.rmtree(folder, ignore_errors=True)


def _work(connection: socket.socket, folder: Path) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    start = _peak_memory()
    while True:
        succeeded = _run_job(connection)
        on_gpu = "torch" in sys.modules and sys.modules["torch"].cuda.is_initialized()
        if not succeeded or (_peak_memory() > start + GROWTH_KILOBYTES and not on_gpu):
            return
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(waiting := folder / f"waiting-{os.getpid()}"))
            listener.listen()
            waiting.rename(folder / f"idle-{os.getpid()}")
            connection.close()
            gc.collect()
            if on_gpu:
                sys.modules["torch"].cuda.empty_cache()
            if select.select([listener, sys.stdin], [], [], IDLE_SECONDS)[0] != [listener]:
                return
            connection = listener.accept()[0]


def _run_job(connection: socket.socket) -> bool:
    message, terminal, *_ = socket.recv_fds(connection, 1 << 20, 2)
    connection.sendall(b"%d\n" % os.getpid())
    _redirect(terminal)
    ended = threading.Event()
    threading.Thread(target=_end_with, args=(connection.dup(), ended), daemon=True).start()
    try:
        status = main(json.loads(message))
    except SystemExit as stop:  # from argparse
        status = int(stop.code or 0)
    ended.set()
    _redirect([os.open(os.devnull, os.O_WRONLY) for _ in terminal])  # or a pipe would never end
    connection.sendall(b"%d\n" % status)
    return status == 0


def _end_with(connection: socket.socket, ended: threading.Event) -> None:
    """If the job's own process is killed, its work stops too."""
    with connection, suppress(OSError):
        connection.recv(1)
    if not ended.is_set():
        os.kill(os.getpid(), signal.SIGTERM)


def _redirect(descriptors: list[int]) -> None:
    for stream, descriptor in zip((sys.stdout, sys.stderr), descriptors, strict=True):
        stream.flush()
        os.dup2(descriptor, stream.fileno())
        os.close(descriptor)


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
