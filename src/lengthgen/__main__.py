"""The process around the command line. Every job starts one, so its start and end are tuned."""

import atexit
import ctypes
import gc
import os
import platform
import sys
from pathlib import Path

from lengthgen import workers
from lengthgen.cli import main
from lengthgen.workflow import WORKERS

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def run() -> None:
    gc.set_threshold(100_000)  # importing torch and Lightning would spend a second collecting
    if platform.libc_ver()[0] == "glibc":
        # Keep freed tensors' memory: handing it back costs page faults in every step.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
        mallopt(M_MMAP_MAX, 0)

    _use_writable_caches()
    status = 1
    # Registered first, so run last: other clean-up happens, and a second of teardown does not.
    atexit.register(lambda: os._exit(status))
    try:
        status = _dispatch(sys.argv[1:])
    except SystemExit as stop:  # from argparse
        status = int(stop.code or 0)
    sys.stdout.flush()


def _dispatch(arguments: list[str]) -> int:
    if arguments[:1] == ["serve"]:  # only the workflow asks for this
        workers.serve(Path(arguments[1]), int(arguments[2]), arguments[3:])
        return 0
    is_job = "--log" in arguments and os.environ.get("OMP_NUM_THREADS") == "1"
    if is_job and (folder := os.environ.get(WORKERS)):
        status = workers.hand_over(Path(folder), arguments)
        if status is not None:
            return status
    return main(arguments)


def _use_writable_caches() -> None:
    """In a container or a shared install, the study may be all that the user can write to."""
    os.environ.setdefault("LOGNAME", str(os.getuid()))  # torch asks for a name, which may not exist
    home = Path(os.path.expanduser(os.environ.get("XDG_CACHE_HOME") or "~/.cache"))  # noqa: PTH111
    existing = next(path for path in (home, *home.absolute().parents) if os.access(path, os.F_OK))
    if not os.access(existing, os.W_OK):
        os.environ["XDG_CACHE_HOME"] = str(home := Path(".cache").absolute())
    if not os.access(os.path.expanduser("~"), os.W_OK):  # noqa: PTH111 (Path.home() may raise)
        os.environ.setdefault("MPLCONFIGDIR", str(home / "matplotlib"))
        os.environ.setdefault("TRITON_HOME", str(home))


if __name__ == "__main__":
    run()
