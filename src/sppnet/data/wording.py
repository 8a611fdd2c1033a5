"""Counts and lists in messages."""

from collections.abc import Iterable

from sppnet.data.labels import Problem


def counted(count: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith(("s", "x")) else "s")
    return f"{count:,} {noun if count == 1 else plural}"


def by_kind(problems: Iterable[Problem]) -> list[tuple[str, list[Problem]]]:
    """Each kind of problem, under a sentence that counts them."""
    kinds: dict[tuple[str, str], list[Problem]] = {}
    for problem in problems:
        kinds.setdefault((problem.sentence, problem.noun), []).append(problem)
    return [
        (sentence.replace("{}", counted(len(alike), noun), 1), alike)
        for (sentence, noun), alike in kinds.items()
    ]


def problem_notes(problems: Iterable[Problem]) -> list[str]:
    """A sentence for each kind of problem, with their number and the first few files."""
    return [f"{title}: {some(p.file.name for p in alike)}." for title, alike in by_kind(problems)]


def some(names: Iterable[object], most: int = 3) -> str:
    """The first few of `names`, for a message."""
    unique = list(dict.fromkeys(map(str, names)))
    rest = f" and {len(unique) - most:,} more" if len(unique) > most else ""
    return ", ".join(unique[:most]) + rest
