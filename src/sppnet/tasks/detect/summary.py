"""What a training run has to tell."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    """COCO AP on images that the model had not learnt from."""

    images: int
    ap: float
    low: float  # a 95% bootstrap interval of `ap`
    high: float
    ap50: float

    def __str__(self) -> str:
        return (
            f"AP {self.ap:.3f} (95% interval {self.low:.2f} to {self.high:.2f}), "
            f"AP50 {self.ap50:.3f}, on {_counted(self.images, 'image')}"
        )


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
    steps: int
    maps_reused: int  # views whose maps came from the cache
    seconds: float
    threshold: float
    estimate: Estimate | None  # on held-back training images
    validation: Estimate | None

    def __str__(self) -> str:
        classes = ", ".join(f"{name} {count}" for name, count in self.objects.items())
        reuse = f" ({self.maps_reused} reused from the cache)" if self.maps_reused else ""
        lines = [
            ("Data", f"{_counted(self.images, 'image')} ({self.format}); objects: {classes}"),
            *(("Note", note) for note in self.notes),
            (
                "Model",
                f"preset {self.preset}, {self.backbone}, images at about {self.working_size[0]}x{self.working_size[1]}",
            ),
            (
                "Training",
                f"{_counted(self.views * self.images, 'view')}{reuse}, {self.steps} steps, {self.seconds:.0f} s",
            ),
        ]
        if self.estimate:
            lines.append(("Estimate", f"{self.estimate} held back until the last stretch"))
            lines.append(("Threshold", f"{self.threshold:.2f}, the best F1 on those images"))
        else:
            lines.append(("Estimate", "too few images to hold any back, so AP is unknown"))
            lines.append(("Threshold", f"{self.threshold:.2f}, a general default"))
        if self.validation:
            lines.append(("Validation", str(self.validation)))
        return "\n".join(f"{title:<11}{text}" for title, text in lines)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
