"""Several models that answer as one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import torch

from sppnet.errors import InputError
from sppnet.tasks.model import Model
from sppnet.tasks.model_file import Parts


@dataclass(eq=False, kw_only=True)
class Group(Model[Any]):
    members: tuple[Any, ...] = field(repr=False)

    @classmethod
    def of(cls, members: Sequence[Any], **own: Any) -> Self:
        """It knows every member's classes, and takes the first one's threshold and ids."""
        first = members[0]
        if other := next((member for member in members if member.task != first.task), None):
            raise InputError(f"a model made to {other.task} cannot join one made to {first.task}")
        ids = dict(zip(first.classes, first.class_ids, strict=True))
        classes = tuple(dict.fromkeys(name for member in members for name in member.classes))
        return cls(
            members=tuple(members),
            classes=classes,
            class_ids=tuple(ids.get(name, name) for name in classes),
            threshold=first.threshold,
            value_range=first.value_range,
            learnt_from=frozenset().union(*(member.learnt_from for member in members)),
            **own,
        )

    @property
    def options(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(name for member in self.members for name in member.options)

    def using(self, **options: Any) -> Self:
        """A setting that only some of the members have goes to those."""

        def changed(member: Any) -> Any:
            others = set(self.options) - set(member.options)
            return member.using(**{name: options[name] for name in options.keys() - others})

        return replace(self, members=tuple(map(changed, self.members)))

    def stored(self) -> tuple[dict[str, Any], Parts]:
        raise InputError("combined models cannot be saved as one; save each of them")

    @classmethod
    def restore(
        cls, stored: dict[str, Any], parts: Parts, device: torch.device, **shared: Any
    ) -> Self:
        raise InputError("combined models are never stored")
