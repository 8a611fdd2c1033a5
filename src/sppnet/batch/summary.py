"""What a run over many images found."""

from collections import Counter
from dataclasses import dataclass, field

from sppnet.batch.predictor import Found
from sppnet.data.wording import counted

_MOST_LISTED = 30


@dataclass
class Summary:
    task: str
    threshold: float
    images: int = 0  # with a result, `resumed` ones included
    resumed: int = 0
    # A detector's objects of each class; for the other tasks, images.
    counts: Counter[str] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)  # "file: cause" for what could not be read

    def count(self, found: Found) -> None:
        self.images += 1
        self.counts.update(found.labels[:1].tolist() if self.task == "localize" else found.counts())

    def __str__(self) -> str:
        images, objects = counted(self.images, "image"), counted(self.counts.total(), "object")
        opening = {
            "detect": f"Found {objects} in {images}, at a threshold of {self.threshold:.3g}.",
            "classify": f"Classified {images}.",
            "localize": f"Located the main object in {self.counts.total():,} of {images}.",
        }
        rows = (+self.counts).most_common()
        if self.task == "detect" and len(self.counts) <= _MOST_LISTED:
            rows = list(self.counts.items())  # that a class was never found is a finding too
        lines = [opening[self.task], *(f"{n:>8,}  {name}" for name, n in rows[:_MOST_LISTED])]
        if rest := [n for _, n in rows[_MOST_LISTED:]]:
            lines.append(f"{sum(rest):>8,}  in {counted(len(rest), 'other class')}")
        if self.errors:
            lines.append(f"Could not read {counted(len(self.errors), 'image')}.")
        return "\n".join(lines)
