"""The bin rules: where the i-th of n strips of a span starts and stops.

They use arithmetic operators only, so that one definition serves Python, Numba, Triton and traced
tensors. All but `exact` take and give whole cells.
"""

# mypy: allow-untyped-defs
# Triton would read annotations as compiler directives.


def adaptive(start, stop, i, n):
    """The appendix of the SPP-net paper, and torch's adaptive pooling. Valid for any size."""
    size = stop - start
    return start + i * size // n, start + ((i + 1) * size + n - 1) // n


def sliding(start, stop, i, n):
    """A window of ceil(size / n) cells that moves by floor(size / n)."""
    size = stop - start
    first = start + i * (size // n)
    return first, first + (size + n - 1) // n


def padded(start, stop, i, n):
    """Caffe's SPP layer: abutting windows of ceil(size / n) cells, overhanging both ends."""
    size = stop - start
    window = (size + n - 1) // n
    first = start + i * window - (window * n - size + 1) // 2
    return first, first + window


def exact(start, stop, i, n):
    """Equal fractional strips, in a form whose rounding never reaches a cell outside the span."""
    return (start * (n - i) + stop * i) / n, (start * (n - i - 1) + stop * (i + 1)) / n


RULES = {"adaptive": adaptive, "sliding": sliding, "padded": padded}


def rule_for(mode: str, rule: str):
    return exact if mode == "area" else RULES[rule]


def check_rule_fits(rule: str, size: int, n: int) -> None:
    # A rule fails by having no stride, or by leaving its first strip wholly in the padding.
    first, second = RULES[rule](0, size, 0, n), RULES[rule](0, size, 1, n)
    if first[1] <= 0 or (rule == "sliding" and first == second):
        raise ValueError(
            f"rule={rule!r} cannot cut a side of {size} cells into {n} bins; "
            "rule='adaptive' works for every size"
        )
