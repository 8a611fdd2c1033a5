"""The names of ImageNet's classes, for networks that come trained on it."""

from collections import Counter

from timm.data import ImageNetInfo, infer_imagenet_subset

from sppnet.errors import InputError


def imagenet_classes(name: str, count: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """A distinct short name for each class of a network, and its WordNet id."""
    subset = infer_imagenet_subset({"num_classes": count})
    if subset is None:
        raise InputError(
            f"{name}: has no ImageNet classifier; train a classifier or detector on it"
        )
    info = ImageNetInfo(subset)
    ids = info.label_names()
    names = [info.label_name_to_description(synset).split(",")[0] for synset in ids]
    uses = Counter(names)
    pairs = zip(names, ids, strict=True)
    return tuple(n if uses[n] == 1 else f"{n} ({synset})" for n, synset in pairs), tuple(ids)
