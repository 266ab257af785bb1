"""The tasks in plain words, for readers who don't know their names."""

from collections.abc import Sequence

PLAIN = {
    "reverse_add": "addition",
    "no_carry": "digit sums",
    "carry_only": "carries",
    "reverse_subtract": "subtraction",
    "copy_first_op": "operand copying",
    "cot_multiply": "multiplication",
    "copy": "copying",
    "reverse": "reversal",
    "capitalize": "case flip",
    "capitalize_reverse": "flipped reversal",
    "mqar": "recall",
    "shortest_path": "shortest path",
    "dfs_trace": "search trace",
}


def in_words(tasks: Sequence[str]) -> str:
    """`digit sums and carries`. A user's own task goes by its name."""
    *others, last = (PLAIN.get(task, task) for task in tasks)
    return f"{', '.join(others)} and {last}" if others else last


def group_in_words(tasks: Sequence[str]) -> str:
    """`addition with digit sums and carries`, given the main task first."""
    main, *aux = tasks
    return f"{in_words([main])} {f'with {in_words(aux)}' if aux else 'alone'}"
