"""A model as it is set up, however it was made: to tell it from others, or to send it away."""

import hashlib
import json
import tempfile
from dataclasses import asdict, dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import torch

from sppnet.files import file_digest
from sppnet.proposals.stored import StoredProposals
from sppnet.tasks.group import Group
from sppnet.tasks.loading import load
from sppnet.tasks.model import Model


@dataclass(frozen=True)
class Packed:
    content: "bytes | list[Packed]"  # a model file, or the members of a group
    settings: dict[str, Any]  # a file does not hold all of them

    @classmethod
    def of(cls, model: Model[Any]) -> "Packed":
        if isinstance(model, Group):
            return cls(list(map(cls.of, model.members)), _settings(model))
        with tempfile.TemporaryDirectory() as folder:
            model.save(file := Path(folder, "model.safetensors"))
            return cls(file.read_bytes(), _settings(model))

    def opened(self, device: str) -> Model[Any]:
        if isinstance(self.content, list):
            first, *rest = (member.opened(device) for member in self.content)
            return replace(first.combined_with(rest), **self.settings)
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "model.safetensors")).write_bytes(self.content)
            return replace(load(file, device), **self.settings)


def members_of(model: Model[Any]) -> list[Model[Any]]:
    if isinstance(model, Group):
        return [one for member in model.members for one in members_of(member)]
    return [model]


def identity(model: Model[Any]) -> dict[str, Any]:
    """Plain values that differ whenever its results would, under the names that users know."""
    members = members_of(model)
    named: dict[str, Any] = {"model": list(map(_weights_digest, members)), "task": model.task}
    for settings in map(_settings, (model, *members)):
        for name, value in settings.items():
            text = json.dumps(value, default=_plain)
            named.setdefault(name, []).append(hashlib.sha256(text.encode()).hexdigest()[:16])
    return named


def _settings(model: Model[Any]) -> dict[str, Any]:
    """The fields that a model hides from its `repr` are its networks and its history."""
    names = [field.name for field in fields(model) if field.repr or field.name in model.options]
    return {name: getattr(model, name) for name in names}


def _weights_digest(model: Model[Any]) -> str:
    digest = hashlib.sha256()
    for _, part in sorted(model.stored()[1].items()):
        for _, tensor in sorted(part.items()):
            digest.update(
                tensor.detach().cpu().flatten().contiguous().view(torch.uint8).numpy().data
            )
    return digest.hexdigest()[:32]


def _plain(value: Any) -> Any:
    if isinstance(value, StoredProposals):
        return file_digest(value.source)
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    return getattr(value, "__qualname__", None) or repr(value)
