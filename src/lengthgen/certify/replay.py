"""Compare today's traces with the stored ones, and keep the ledger."""

import json
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np

from lengthgen.certify.traces import TRACES, Trace
from lengthgen.store.files import write_text
from lengthgen.store.ledger import LEDGER, UNITS, check_loaded_code, read_ledger, source_hash

STORED = Path(__file__).with_name("traces.json")  # unit -> its mathematics' name, and its traces


def first_difference(stored: dict[str, Any], traces: list[Trace]) -> str | None:
    """The name of the first stored trace that no longer holds."""
    found = {trace.name: trace for trace in traces}
    return next((name for name in stored if not _holds(found.get(name), stored[name])), None)


def replay(unit: str) -> tuple[list[Trace], str | None]:
    """Today's traces, and why they are not the stored ones, if so."""
    try:
        with redirect_stderr(StringIO()):  # some traces' encodings have no stand-in, and say so
            traces = list(TRACES[unit]())
    except Exception as error:  # edited code may fail in any way
        return [], f"its traces can't be replayed: {error!r}"
    if unit not in (stored := json.loads(STORED.read_bytes())):
        return traces, "it has no stored traces"
    differing = first_difference(stored[unit]["traces"], traces)
    return traces, differing and f"the trace `{differing}` differs"


def certify(unit: str, traces: list[Trace], as_new: bool) -> None:
    """Enter a unit's source in the ledger, under its stored name or, as new, under its own hash."""
    source, stored, ledger = (
        source_hash(*UNITS[unit]),
        json.loads(STORED.read_bytes()),
        read_ledger(),
    )
    check_loaded_code()
    recorded = {trace.name: _stored(trace) for trace in traces}
    if as_new:
        stored[unit] = {"mathematics": ledger.get(unit, {}).get(source, source), "traces": recorded}
    for name, values in recorded.items():  # those of a new feature
        stored[unit]["traces"].setdefault(name, values)
    ledger.setdefault(unit, {})[source] = stored[unit]["mathematics"]
    write_text(STORED, json.dumps(stored) + "\n")
    write_text(LEDGER, json.dumps(ledger, indent=1) + "\n")


def _stored(trace: Trace) -> str | list[float]:
    if not trace.tolerance:
        return trace.values.tobytes().hex()
    return [float(f"{value:.8g}") for value in trace.values.ravel()]


def _holds(trace: Trace | None, stored: str | list[float]) -> bool:
    if trace is None or isinstance(stored, str):
        return trace is not None and _stored(trace) == stored
    if trace.values.size != len(stored):
        return False
    error = np.linalg.norm(trace.values.ravel() - stored)
    return bool(error <= trace.tolerance * np.linalg.norm(stored))
