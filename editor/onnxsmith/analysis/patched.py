"""A changed copy of a large mapping that costs only as much as the change."""

from collections.abc import Iterator, Mapping
from typing import Generic, TypeVar

V = TypeVar("V")

_SIZE_PER_PATCH = 100  # with more patches than that allows, they are merged into a plain dict


def patched(known: Mapping[str, V], changes: Mapping[str, V | None]) -> Mapping[str, V]:
    """`known` stays as it is. None removes a key."""
    if isinstance(known, _Patched):
        changes = {**known.patches, **changes}
        known = known.base
    if len(changes) * _SIZE_PER_PATCH < len(known):
        return _Patched(known, changes)
    return {key: value for key, value in {**known, **changes}.items() if value is not None}


class _Patched(Mapping[str, V], Generic[V]):
    def __init__(self, base: Mapping[str, V], patches: Mapping[str, V | None]) -> None:
        self.base, self.patches = base, patches

    def __getitem__(self, key: str) -> V:
        value = self.patches[key] if key in self.patches else self.base[key]
        if value is None:
            raise KeyError(key)
        return value

    def __iter__(self) -> Iterator[str]:
        return (key for key, value in {**self.base, **self.patches}.items() if value is not None)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return True  # the patches are too few to remove all
