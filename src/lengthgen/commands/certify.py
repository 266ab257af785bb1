"""`lengthgen certify`."""

import sys

from lengthgen.store.ledger import UNITS, read_ledger, source_hash


def certify(check: bool, new: bool) -> int:
    ledger = read_ledger()
    edited = [unit for unit in UNITS if source_hash(*UNITS[unit]) not in ledger.get(unit, {})]
    if check and edited:
        print(f"not certified: {', '.join(edited)}; run `lengthgen certify`", file=sys.stderr)
        return 1
    if not (edited or new):
        print("The code is certified.")
        return 0

    from lengthgen.certify import replay  # imports torch, which hashing must precede

    status = 0
    for unit in UNITS if new else edited:
        traces, problem = replay.replay(unit)
        if problem and not (new and traces):
            print(f"{unit}: refused: {problem}", file=sys.stderr)
            status = 1
        elif problem or unit in edited:
            replay.certify(unit, traces, as_new=bool(problem))
            outcome = f"recorded anew, since {problem}" if problem else "certified"
            print(f"{unit}: {outcome} ({len(traces)} traces)")
    if status:
        print("What depends on refused code will be made again, under new keys.", file=sys.stderr)
    return status
