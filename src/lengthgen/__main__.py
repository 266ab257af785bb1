"""The process around the command line. Every job is a new one, so its start and end are tuned."""

import atexit
import ctypes
import gc
import os
import platform
import sys

from lengthgen.cli import main

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def run() -> None:
    gc.set_threshold(100_000)  # importing torch and Lightning would spend a second collecting
    if platform.libc_ver()[0] == "glibc":
        # Keep freed tensors' memory: handing it back costs page faults in every step.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
        mallopt(M_MMAP_MAX, 0)

    status = 1
    # Registered first, so run last: other clean-up happens, and a second of teardown does not.
    atexit.register(lambda: os._exit(status))
    try:
        status = main()
    except SystemExit as stop:  # from argparse
        status = int(stop.code or 0)
    sys.stdout.flush()


if __name__ == "__main__":
    run()
