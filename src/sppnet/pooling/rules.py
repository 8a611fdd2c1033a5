"""The bin rules: where the i-th of n strips starts and stops.

They use arithmetic operators only, so that one definition serves Python numbers, Numba and traced
tensors. Back ends never see a rule, only the edges that it yields.
"""

from typing import Any

Number = Any  # an int, a float or a tensor of them


def adaptive(size: Number, i: Number, n: Number) -> tuple[Number, Number]:
    """The appendix of the SPP-net paper, and torch's adaptive pooling. Valid for any size."""
    return i * size // n, ((i + 1) * size + n - 1) // n


def sliding(size: Number, i: Number, n: Number) -> tuple[Number, Number]:
    """A window of ceil(size / n) cells that moves by floor(size / n)."""
    start = i * (size // n)
    return start, start + (size + n - 1) // n


def padded(size: Number, i: Number, n: Number) -> tuple[Number, Number]:
    """Caffe's SPP layer: abutting windows of ceil(size / n) cells, overhanging both ends."""
    window = (size + n - 1) // n
    start = i * window - (window * n - size + 1) // 2
    return start, start + window


def exact(start: Number, stop: Number, i: Number, n: Number) -> tuple[Number, Number]:
    """Equal fractional strips, in a form whose rounding never reaches a cell outside the span."""
    return (start * (n - i) + stop * i) / n, (start * (n - i - 1) + stop * (i + 1)) / n


RULES = {"adaptive": adaptive, "sliding": sliding, "padded": padded}


def map_strip(size: Number, i: Number, n: Number, mode: str, rule: str) -> tuple[Number, Number]:
    """A strip of a whole map."""
    return exact(0, size, i, n) if mode == "area" else RULES[rule](size, i, n)


def check_rule_fits(rule: str, size: int, n: int) -> None:
    # The first strip is the first to fail: with no stride, or by lying wholly in the padding.
    first, second = RULES[rule](size, 0, n), RULES[rule](size, 1, n)
    if first[1] <= 0 or (rule == "sliding" and first == second):
        raise ValueError(
            f"rule={rule!r} cannot cut a side of {size} cells into {n} bins; "
            "rule='adaptive' works for every size"
        )
