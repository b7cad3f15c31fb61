"""The model contract. It is public: a user's own model subclasses `Model`."""

from kit.data.pairs import Pairs
from kit.models.contract import Model, Range, Settings
from kit.training.context import Context

__all__ = ["Context", "Model", "Pairs", "Range", "Settings"]
