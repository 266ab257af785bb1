"""What made a result, short of anything that identifies the machine."""

import platform
import shutil
import subprocess
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from lengthgen import __version__


def provenance(*libraries: str) -> dict[str, str]:
    versions = {library: _version(library) for library in libraries}
    return {
        "commit": _commit(),
        "lengthgen": __version__,
        "python": platform.python_version(),
        **versions,
    }


def _version(library: str) -> str:
    try:
        return version(library)
    except PackageNotFoundError:
        return "absent"


def _commit() -> str:
    """The study's commit, with `-dirty` where tracked files differ from it."""
    if not (shutil.which("git") and Path(".git").exists()):
        return "unknown"
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or "unknown"
