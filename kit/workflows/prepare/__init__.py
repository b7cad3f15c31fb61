"""`prepare`: check the competition's files, and fix the task, the folds, the metric and the submission."""

from kit.workflows.prepare.command import ensure_prepared, prepare
from kit.workflows.prepare.options import PrepareOptions

__all__ = ["PrepareOptions", "ensure_prepared", "prepare"]
