"""What a training run has to tell."""

from dataclasses import dataclass

from sppnet.data.wording import counted
from sppnet.tasks.holdout import Estimate
from sppnet.tasks.job import laid_out


@dataclass(frozen=True)
class Summary:
    format: str
    images: int
    objects: dict[str, int]  # for each class
    notes: tuple[str, ...]
    preset: str
    backbone: str
    working_size: tuple[int, int]  # of the median image
    views: int
    views_reused: int  # their maps came from the cache
    steps: int
    seconds: float
    threshold: float
    estimate: Estimate | None  # on held-back training images
    validation: Estimate | None

    def __str__(self) -> str:
        classes = ", ".join(f"{name} {count}" for name, count in self.objects.items())
        reuse = f" ({self.views_reused:,} from the cache)" if self.views_reused else ""
        width, height = self.working_size
        work = f"{counted(self.views, 'view')}{reuse}, {self.steps:,} steps, {self.seconds:.0f} s"
        lines = [
            ("Data", f"{counted(self.images, 'image')} ({self.format}); objects: {classes}"),
            *(("Note", note) for note in self.notes),
            ("Model", f"{self.preset} preset, {self.backbone}, images at about {width}x{height}"),
            ("Training", work),
        ]
        if self.estimate:
            lines.append(("Estimate", f"{self.estimate} held back until the last stretch"))
            lines.append(("Threshold", f"{self.threshold:.2f}, the best F1 on those images"))
        else:
            lines.append(("Estimate", "too few images to hold any back, so AP is unknown"))
            lines.append(("Threshold", f"{self.threshold:.2f}, a general default"))
        if self.validation:
            lines.append(("Validation", str(self.validation)))
        return laid_out(lines)
