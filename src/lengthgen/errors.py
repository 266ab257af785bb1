"""The one exception that users see without a traceback."""

import difflib
from collections.abc import Iterable

CHANGED = "the config or the code changed after the workflow started; start it again"
WILL_RESUME = "it will resume"  # ends the message of the one failure that a retry can mend
MOST_LISTED = 30


class LengthgenError(Exception):
    """Something that the user can put right. The message is one line and names the cause."""


def unknown(kind: str, name: object, allowed: Iterable[str]) -> str:
    """Word the error for a name that is not among the allowed ones."""
    allowed = list(allowed)
    nearest = [path for path in allowed if path.endswith(f".{name}")]
    nearest += difflib.get_close_matches(str(name), allowed, n=1)
    hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
    listed = ", ".join(allowed[:MOST_LISTED]) + ", ..." * (len(allowed) > MOST_LISTED)
    return f"unknown {kind} {name!r}{hint}; allowed: {listed}"
