"""A cache for results that are computed in batches."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class Memo(dict[Key, Value]):
    def get_many(self, keys: Iterable[Key], compute: Callable[[list[Key]], Iterable[tuple[Key, Value]]]) -> list[Value]:
        """`compute` gets each key that is new once, and gives (key, value) pairs in any order."""
        asked = list(keys)
        if new := [key for key in dict.fromkeys(asked) if key not in self]:
            self.update(compute(new))
        return [self[key] for key in asked]
