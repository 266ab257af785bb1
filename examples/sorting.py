"""A task pair that the paper lacks: does sorting transfer from sorting the other way round?"""

from numpy.random import Generator


def sort_up(rng: Generator, length: int) -> tuple[str, str]:
    """`3141=` gives `1134`."""
    digits = "".join(map(str, rng.integers(0, 10, length)))
    return digits + "=", "".join(sorted(digits))


def sort_down(rng: Generator, length: int) -> tuple[str, str]:
    """`3141=` gives `4311`."""
    prompt, answer = sort_up(rng, length)
    return prompt, answer[::-1]
