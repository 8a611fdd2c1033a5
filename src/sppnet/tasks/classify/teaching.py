"""Taking a network through its epochs: steps, judging on held-back images, and checkpoints."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import numpy as np
import torch
from tqdm import tqdm

from sppnet.errors import InputError
from sppnet.features.augmentation import Augmentation
from sppnet.features.pictures import Pictures
from sppnet.features.schemes import Optics
from sppnet.learn.descent import Descent
from sppnet.learn.loop import Trainer
from sppnet.learn.team import Team
from sppnet.tasks.checkpoint import Checkpoint
from sppnet.tasks.classify.course import Course
from sppnet.tasks.classify.feed import Feed
from sppnet.tasks.classify.pupil import Pupil
from sppnet.tasks.job import Job

_SAMPLE = 48


def sample_of(places: np.ndarray) -> np.ndarray:
    return places[:: -(-len(places) // _SAMPLE)]


@contextmanager
def feeding(
    job: Job, course: Course, stride: int, learnt: np.ndarray, team: Team
) -> Iterator[Feed]:
    """Crops come from the picture that the "whole" view shows."""
    optics, images = Optics(course.side, stride), job.labels.images
    sizes = [optics.view((image.width, image.height), optics.whole).canvas for image in images]
    pictures = Pictures([image.path for image in images], sizes, job.value_range, team.size)
    with closing(pictures), ThreadPoolExecutor(torch.get_num_threads()) as threads:
        sample = threads.map(pictures.__getitem__, sample_of(learnt).tolist())
        side = None if course.sizes == "whole" else course.side
        augmentation = Augmentation.of(side, course.flip, sample)
        yield Feed(course, pictures, augmentation, learnt, team, threads)


def teach(
    pupil: Pupil,
    feed: Feed,
    held: np.ndarray,
    descent: Descent,
    checkpoint: Checkpoint,
    progress: bool,
) -> str:
    """Train to the end, and say how it went."""
    team, total = feed.team, feed.course.epochs * feed.steps_an_epoch
    trainer = Trainer(pupil, total, descent, team)
    descent.judged = checkpoint.restore(trainer)
    first = trainer.taken
    if not team.agrees_on(repr((checkpoint.settings, first))):
        raise InputError("the processes do not all see the same data, options and checkpoint")
    steps, figures, recent = feed.steps(first), {}, []
    quiet = not (progress and team.leads)
    with tqdm(None, "Training", total, False, unit="step", initial=first, disable=quiet) as bar:
        for _ in trainer.run(lambda _: pupil.losses(next(steps), trainer.taken / total)):
            recent.append(float(trainer.loss))
            if not np.isfinite(recent[-1]):
                raise InputError(f"rate {descent.rate:.2g}: training diverged; try a lower one")
            epoch, step = divmod(trainer.taken, feed.steps_an_epoch)
            if step == 0:
                figures, recent = {"epoch": epoch, "loss": np.mean(recent)}, []
                if len(held):
                    faults = pupil.judged(feed.plain(held, team))
                    team.average([faults])
                    descent.judged.append((trainer.taken / total, *faults.tolist()))
                    figures["held-back loss"] = float(faults[0])
                bar.set_postfix(figures, refresh=False)
            checkpoint.offer(trainer, descent.judged)
            bar.update()
    falls = ", ".join(f"{fall * feed.course.epochs:.3g}" for fall in descent.fallen())
    told = f"{feed.course}, rate {descent.rate:.2g} (lowered after epochs {falls})"
    return told + f", {team.size} processes" * (team.size > 1) + ", resumed" * (first > 0)
