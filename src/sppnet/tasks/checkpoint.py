"""The state of a training run on disk, for going on after it has been stopped."""

import json
import os
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sppnet.errors import InputError
from sppnet.learn.loop import Trainer
from sppnet.tasks.model_file import read_model, write_model

VERSION = 1  # raise it when the same settings would train in another way

_LEAST_SECONDS_APART = 20
_WORK_PER_WRITE = 20  # the state of a large network is written less often


@dataclass
class Checkpoint:
    path: Path | None  # without one, nothing is kept
    settings: dict[str, Any]  # what a run must share with the one that it goes on from
    due: float = field(default_factory=lambda: time.monotonic() + _LEAST_SECONDS_APART)

    @staticmethod
    def checked_path(path: str | os.PathLike[str] | None, resume: bool) -> Path | None:
        if resume and path is None:
            raise InputError("resume: needs the path of a checkpoint")
        if path is not None and Path(path).exists() and not resume:
            raise InputError(f"{path}: exists; go on from it with --resume, or remove it")
        return None if path is None else Path(path)

    def restore(self, trainer: Trainer[Any]) -> Any:
        """Bring the trainer to the stored step, if there is one, and return the stored history."""
        if not (self.path and self.path.exists()):
            return []
        with read_model(self.path) as (stored, parts):
            if stored.get("checkpoint") != VERSION:
                raise InputError("is not a checkpoint that this version of sppnet can go on from")
            settings = json.loads(json.dumps(self.settings))
            if changed := [name for name in settings if stored["settings"][name] != settings[name]]:
                raise InputError(
                    f"is from a run with other {', '.join(changed)}; repeat that run, or remove it"
                )
            trainer.restore(parts["trainer"])
            return stored["history"]

    def offer(self, trainer: Trainer[Any], history: Any) -> None:
        """Write the state every so often, and after the last step."""
        start = time.monotonic()
        wanted = start >= self.due or trainer.taken == trainer.steps
        if self.path and trainer.team.leads and wanted:
            described = {"checkpoint": VERSION, "settings": self.settings, "history": history}
            try:
                write_model(self.path, described, {"trainer": trainer.state()})
            except OSError as error:
                raise InputError(f"{self.path}: {error.strerror}") from error
            end = time.monotonic()
            self.due = end + max(_LEAST_SECONDS_APART, _WORK_PER_WRITE * (end - start))
