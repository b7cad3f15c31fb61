"""What a user can ask of `prepare`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kit.core.failures import unknown
from kit.core.metrics import METRICS
from kit.core.settings import check_seed
from kit.core.task import TARGETS
from kit.data.folds.assignment import SPLITS
from kit.data.tables import ReadOptions, TableSource
from kit.workspace.layout import Workspace


@dataclass(frozen=True, kw_only=True)
class PrepareOptions:
    """None keeps what the workspace already has, or what the `adopted` ones have, or else takes the default."""

    folds: int | None = None
    split: str | None = None
    assignment: TableSource | None = None
    metric: str | None = None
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
    adopted: Sequence[Workspace] = ()

    def check(self) -> None:
        allowed = {
            "split": ("auto", *SPLITS),
            "metric": tuple(METRICS),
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
        return self.target is not None or self.order == "auto" or any(columns)
