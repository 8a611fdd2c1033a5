"""One pass over a run's images: replaying those that are done, and keeping each new result."""

import sys
from collections.abc import Generator
from contextlib import closing, nullcontext, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from sppnet.batch.cluster import Cluster
from sppnet.batch.journal import Journal, stamp_of
from sppnet.batch.predictor import Found, Predictor
from sppnet.batch.summary import Summary
from sppnet.batch.worker import Arrays
from sppnet.data.destinations import writing
from sppnet.data.inputs import Readable
from sppnet.errors import InputError
from sppnet.files import replacing


@dataclass
class Pass:
    predictor: Predictor
    paths: list[Path]
    drawings: dict[Path, Path]  # where each image's goes, if any are wanted
    journal: Journal | None
    cluster: Cluster | None

    def __post_init__(self) -> None:
        self._stamps = {path: stamp_of(path) for path in self.paths}
        self.done = set(filter(self._is_done, self.paths))

    def results(
        self, summary: Summary, progress: bool
    ) -> Generator[tuple[Path, Found], None, None]:
        """Each readable image with its result, in order, counted in `summary`."""
        with closing(self._outcomes()) as outcomes:
            for place, arrays in Readable(self.paths, progress, summary.errors).among(outcomes):
                found = self.predictor.result(self.paths[place], arrays)
                summary.count(self.predictor.confident(found))
                yield self.paths[place], found

    def _is_done(self, path: Path) -> bool:
        noted = self.journal is not None and self.journal.holds(path, self._stamps[path])
        return noted and (not self.drawings or self.drawings[path].exists())

    def _outcomes(self) -> Generator[Arrays | InputError, None, None]:
        fresh = self.predictor.each([p for p in self.paths if p not in self.done], self.cluster)
        # Ray reports a lost worker on standard output, where results may be going.
        with redirect_stdout(sys.stderr) if self.cluster else nullcontext(), closing(fresh):
            for path in self.paths:
                if self.journal is not None and path in self.done:
                    yield self.journal[path]
                    continue
                outcome = next(fresh)
                if not isinstance(outcome, InputError):
                    self._keep(path, outcome)
                elif not path.parent.exists():  # as with a disk that drops out: worth resuming
                    raise InputError(f"{path.parent}: is gone, so the run has stopped")
                yield outcome
            next(fresh, None)  # lets it finish, rather than be cut short

    def _keep(self, path: Path, arrays: Arrays) -> None:
        """The drawing comes first, so that an image in the journal has this run's drawing."""
        if self.drawings:
            with writing(self.drawings[path]), replacing(self.drawings[path]) as scratch:
                scratch.write_bytes(arrays.pop("drawing").tobytes())
        if self.journal is not None:
            self.journal.add(path, self._stamps[path], arrays)
