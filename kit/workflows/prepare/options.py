"""What a user can ask of `prepare`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kit.core.failures import unknown
from kit.core.metrics import Metric
from kit.core.settings import check_seed
from kit.core.task import TARGETS
from kit.data.folds.assignment import SPLITS
from kit.data.reading.lookups import Lookup
from kit.data.tables import ReadOptions, TableSource
from kit.data.tables.table import listed
from kit.workspace.layout import Workspace

_COLUMN_FIELDS = {"context_column": "context", "group_column": "group", "feature_column": "features"}


@dataclass(frozen=True, kw_only=True)
class PrepareOptions:
    """None keeps what the workspace already has, or what the `adopted` ones have, or else takes the default."""

    folds: int | None = None
    split: str | None = None
    assignment: TableSource | None = None
    metric: str | Metric | None = None
    target: str | None = None
    order: str | None = None
    context: Sequence[str] | None = None
    group: Sequence[str] | None = None  # one title, or none
    features: Sequence[str] | None = None
    any_script: bool = False
    seed: int | None = None
    force: bool = False
    options: ReadOptions = field(default_factory=ReadOptions)
    sample_submission: TableSource | None = None
    ignores_sample: bool = False
    lookup: Sequence[Lookup] = ()
    adopted: Sequence[Workspace] = ()
    said: Mapping[str, object] = field(default_factory=dict)  # the caller's keywords, for a command that keeps them
    goes_on: bool = False  # whether another command is preparing the workspace on its way

    def answered(self, flags: Mapping[str, Any]) -> "PrepareOptions":
        """With these keywords of `prepare` and of `ReadOptions`."""
        reading = {name: value for name, value in flags.items() if name in vars(self.options)}
        own = {_COLUMN_FIELDS.get(name, name): value for name, value in flags.items() if name not in reading}
        for name in own.keys() & set(_COLUMN_FIELDS.values()):
            own[name] = [title for title in listed(own[name]) if title != "none"]
        if own.pop("sample_submission", None):
            own |= {"sample_submission": None, "ignores_sample": True}
        return replace(self, options=replace(self.options, **reading), **own)

    def check(self) -> None:
        allowed = {
            "split": ("auto", *SPLITS),
            "target": ("auto", *TARGETS),
            "order": ("auto", "ordered", "symmetric"),
        }
        for name, known in allowed.items():
            if (value := getattr(self, name)) is not None and value not in known:
                raise unknown(name, value, known)
        check_seed(self.seed or 0)

    @property
    def needs_the_files(self) -> bool:
        """The workspace's copy holds only the labels and the columns that were chosen then."""
        columns = (self.context, self.group, self.features)
        return self.target is not None or self.order == "auto" or any(columns) or bool(self.lookup)
