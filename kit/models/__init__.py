"""The model contract. It is public: a user's own model subclasses `Model`."""

from kit.core.settings import setting
from kit.core.task import Binary, Classes, Graded, Task
from kit.data.pairs import Pairs
from kit.models.base.contract import Context, Model, Range, Settings

__all__ = ["Binary", "Classes", "Context", "Graded", "Model", "Pairs", "Range", "Settings", "Task", "setting"]
