"""Which code trains and opens each kind of model. It is imported only when asked for."""

import pkgutil
from dataclasses import dataclass
from typing import Any

from sppnet.errors import InputError

TASKS = ("detect", "classify", "localize")
RECIPES = ("spp", "overfeat")


@dataclass(frozen=True)
class Recipe:
    train: str  # takes a `Job` and its own options
    model: str


_RECIPES = {
    ("detect", None): Recipe("detect.training:train", "detect.model:PresetDetector"),
    ("detect", "spp"): Recipe("detect_spp.training:train", "detect_spp.model:SppDetector"),
    ("detect", "overfeat"): Recipe("overfeat.training:train_detector", "overfeat.model:OverFeat"),
    ("localize", None): Recipe("overfeat.training:train_localizer", "overfeat.model:Localizer"),
    ("classify", None): Recipe("classify.probing:train", "classify.probe:ProbeClassifier"),
    ("classify", "spp"): Recipe("classify.end_to_end:train_spp", "classify.whole:NetClassifier"),
    ("classify", "overfeat"): Recipe(
        "classify.end_to_end:train_overfeat", "classify.whole:NetClassifier"
    ),
}
_RECIPES["localize", "overfeat"] = _RECIPES["localize", None]


def trainer(task: str, recipe: str | None) -> Any:
    return pkgutil.resolve_name(f"sppnet.tasks.{_recipe(task, recipe).train}")


def model_class(task: str, recipe: str | None) -> Any:
    return pkgutil.resolve_name(f"sppnet.tasks.{_recipe(task, recipe).model}")


def _recipe(task: str, recipe: str | None) -> Recipe:
    if task not in TASKS:
        raise InputError(f"task {task!r}: choose from {', '.join(TASKS)}")
    if (task, recipe) not in _RECIPES:
        known = [name for name in RECIPES if (task, name) in _RECIPES]
        raise InputError(f"recipe {recipe!r}: to {task}, choose from {', '.join(known)}")
    return _RECIPES[task, recipe]
