"""Checking the options that recipes take."""

from numbers import Integral
from typing import Any

from sppnet.errors import InputError


def whole_numbers(name: str, given: Any, least: int, most: int) -> tuple[int, ...]:
    """One number or several, each once."""
    numbers = list(given) if isinstance(given, list | tuple) else [given]
    if not numbers or not all(isinstance(n, Integral) and least <= int(n) <= most for n in numbers):
        raise InputError(f"{name} {given}: must be whole numbers from {least} to {most}")
    return tuple(dict.fromkeys(map(int, numbers)))
