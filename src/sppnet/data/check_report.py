"""A check of a labelled set as figures and as text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sppnet.data.checking import Check
from sppnet.data.wording import by_kind, counted


def figures(check: Check) -> dict[str, Any]:
    """Everything found, ready for JSON. A spread is the least, the median and the greatest."""
    return {
        "splits": {name: _split_figures(check, name) for name in check.splits},
        "shared": [[{"split": s, "file": str(p)} for s, p in group] for group in check.shared()],
        "errors": check.errors,
        "notes": check.notes,
    }


def lines(check: Check) -> Iterator[str]:
    """The same for people: each split's figures, and then every problem."""
    splits = figures(check)["splits"]
    for name, split in splits.items():
        yield from _split_lines(name, split)
    yield from check.notes
    sections = {"Could not read": list(check.errors)} if check.errors else {}
    for name, labels in check.splits.items():
        if labels.damaged:
            sections[f"{name}: Could not use {counted(len(labels.damaged), 'image')}"] = [
                *labels.damaged
            ]
        for title, alike in by_kind(check.problems(name)):
            entries = [f"{p.file}: {p.detail}" if p.detail else str(p.file) for p in alike]
            sections[f"{name}: {title}"] = entries
    if shared := [" = ".join(f"{p} ({s})" for s, p in group) for group in check.shared()]:
        sections[f"Found {counted(len(shared), 'image')} in more than one split"] = shared
    for title, entries in sections.items():
        yield f"{title}:"
        yield from (f"  {entry}" for entry in entries)
    total = sum(map(len, sections.values()))
    yield f"Found {counted(total, 'problem') if total else 'no problems'}."


def _split_figures(check: Check, name: str) -> dict[str, Any]:
    labels = check.splits[name]
    sides: dict[int, list[float]] = {}
    images: Counter[int] = Counter()
    for image in labels.images:
        kept = image.labels[~image.ignored].tolist()
        images.update(set(kept))
        extents = np.diff(image.boxes[~image.ignored].reshape(-1, 2, 2), axis=1)[:, 0]
        for label, side in zip(kept, np.sqrt(extents.prod(axis=1)).tolist(), strict=True):
            sides.setdefault(label, []).append(side)
    classes = {
        title: {"objects": len(sides.get(place, ())), "images": images[place]}
        | ({"box_side": _spread(sides.get(place, ()))} if labels.boxed else {})
        for place, title in enumerate(labels.classes)
    }
    problems = [
        {
            "what": p.sentence.replace("{}", f"1 {p.noun}", 1),
            "file": str(p.file),
            "detail": p.detail,
        }
        for p in check.problems(name)
    ]
    return {
        "format": labels.format,
        "source": str(labels.source),
        "boxed": labels.boxed,
        "images": len(labels.images),
        "empty_images": sum(not len(image.labels) for image in labels.images),
        "objects": sum(map(len, sides.values())),
        "ignored": sum(int(image.ignored.sum()) for image in labels.images),
        "width": _spread([image.width for image in labels.images]),
        "height": _spread([image.height for image in labels.images]),
        "objects_per_image": _spread([len(image.labels) for image in labels.images]),
        "classes": classes,
        "damaged": list(labels.damaged),
        "problems": problems,
    }


def _split_lines(name: str, split: dict[str, Any]) -> Iterator[str]:
    def span(spread: list[float] | None) -> str:
        return "{:,.0f} / {:,.0f} / {:,.0f}".format(*spread) if spread else "-"

    noun = "object" if split["boxed"] else "label"
    counts = [counted(split["images"], "image"), counted(split["objects"], noun)]
    counts += [f"{split['ignored']:,} more that are difficult or crowds"] * bool(split["ignored"])
    counts += [f"{counted(split['empty_images'], 'image')} with none"] * bool(split["empty_images"])
    yield f"{name} ({split['format']}, {split['source']}): {', '.join(counts)}"
    yield (
        f"  least / median / most: width {span(split['width'])}, height {span(split['height'])}, "
        f"{noun}s in an image {span(split['objects_per_image'])}"
    )
    sizes = "box side in pixels    " if split["boxed"] else ""
    yield f"  {noun + 's':>9}  share   images  {sizes}class"
    for title, found in sorted(split["classes"].items(), key=lambda item: -item[1]["objects"]):
        share = found["objects"] / max(1, split["objects"])
        size = f"{span(found['box_side']):20}  " if sizes else ""
        yield f"  {found['objects']:9,} {share:6.1%} {found['images']:8,}  {size}{title}"
    yield ""


def _spread(values: Sequence[float]) -> list[float] | None:
    return np.percentile(values, (0, 50, 100)).round(1).tolist() if values else None
