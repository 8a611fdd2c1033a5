"""The images that a job is given, and a pass over them that outlasts the damaged ones."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from sppnet.data.folders import DRAWING_SUFFIX, find_images, in_full, is_clutter
from sppnet.errors import InputError

Result = TypeVar("Result")


def image_paths(inputs: Sequence[Path]) -> list[Path]:
    """The files named, and the images in the folders named, each once."""
    paths = []
    for given in inputs:
        if not given.exists():
            raise InputError(f"{given}: no such file or folder")
        if given.is_dir():
            paths += find_images(given)
        elif not is_clutter(given.name) and not given.name.endswith(DRAWING_SUFFIX):
            paths.append(given)
    if not paths:
        raise InputError(f"{inputs[0]}: found no images" if inputs else "no images were given")
    firsts: dict[Path, Path] = {}
    for path in paths:
        firsts.setdefault(in_full(path) if len(inputs) > 1 else path, path)
    return list(firsts.values())


def attempt(work: Callable[[Path], Result], path: Path) -> Result | InputError:
    try:
        return work(path)
    except InputError as error:
        return InputError(*error.args)  # without the traceback, which would keep pixels alive


@dataclass
class Readable:
    """A pass over images that notes the damaged ones and goes on."""

    paths: Sequence[Path]
    progress: bool = True  # whether to name them on standard error, under a bar on a terminal
    errors: list[str] = field(default_factory=list)

    def each(self, work: Callable[[Path], Result]) -> Iterator[tuple[int, Result]]:
        """Each readable image's place in `paths`, and what `work` makes of it."""
        return self.among(map(partial(attempt, work), self.paths))

    def among(self, outcomes: Iterable[Result | InputError]) -> Iterator[tuple[int, Result]]:
        """The same, from one outcome for each of `paths`."""
        hidden = None if self.progress else True
        shown = tqdm(outcomes, total=len(self.paths), unit="image", leave=False, disable=hidden)
        for place, outcome in enumerate(shown):
            if not isinstance(outcome, InputError):
                yield place, outcome
                continue
            self.errors.append(str(outcome))
            if len(self.errors) == len(self.paths):
                raise outcome  # with nothing to write, an earlier output stays as it is
            if self.progress:
                tqdm.write(f"Error: {outcome}", file=sys.stderr)
