"""What `prepare` decided about a workspace."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from kit.core.metrics import Metric, find_metric, usual_metrics
from kit.core.metrics.own import OwnMetric
from kit.core.task import Binary, Task
from kit.data.tables import ReadOptions
from kit.workspace.layout import FORMAT, NEWEST_FORMAT
from kit.workspace.records import Record

SAMPLE_NOTICE = (
    "This is the bundled sample of model-written, model-labelled pairs: its scores say nothing about the competition. "
    "For the real data run `python -m kit.prepare --download` in another workspace, or give its folder to --data."
)
_REQUIRED = ("hashes", "split", "metric", "header", "id_position")
_METRICS_OF_FORMAT_2 = ("accuracy", "f1", "macro_f1", "logloss", "auc", "pearson", "spearman", "rmse")


@dataclass(frozen=True, kw_only=True)
class Manifest(Record):
    """An empty one stands for a workspace without data, and is false. None means that a release did not note it."""

    newest_format: ClassVar[int] = NEWEST_FORMAT

    hashes: dict[str, str] = field(default_factory=dict)  # of `train`, `test` and `folds`; every run carries them
    pairs_hash: str | None = None  # of the training pairs alone, where `hashes` covers more of the task
    columns_hash: str | None = None
    rows: dict[str, int] = field(default_factory=dict)
    stored_task: dict[str, Any] | None = None
    split: str = ""
    metric: str = ""
    own_metric: dict[str, Any] | None = None  # what a metric of the user's own is like
    optimistic: list[str] | None = None  # why scores on these folds may not hold
    competition: str | None = None

    # The submission
    header: list[str] = field(default_factory=list)
    id_position: int | None = 0
    copied_positions: list[int] | None = None  # of the columns that repeat the test file's
    class_positions: list[int] | None = None
    separator: str | None = None
    labels: list[str] | None = None
    sample_ids: list[str] | None = None
    has_sample_submission: bool = True
    id_warning: str | None = None

    # The files
    sample: bool = False  # whether they are the bundled ones
    sources: dict[str, dict[str, str]] = field(default_factory=dict)
    read_options: dict[str, Any] = field(default_factory=dict)
    inferred_options: list[str] = field(default_factory=list)  # those of `read_options` that the user did not give
    positive_is_a_guess: bool = False
    any_script: bool = False
    has_test_ids: bool = True
    has_train_ids: bool | None = None
    ignores_sample: bool | None = None  # whether the sample submission beside them is passed over
    lookup_keys: list[str] | None = None  # the columns whose texts are in the `sources` with that key

    @classmethod
    def upgraded(cls, raw: dict[str, Any]) -> dict[str, Any]:
        if "task" in raw:
            Task.from_json(raw["task"])  # A damaged task is a damaged manifest.
        if own := raw.get("own_metric"):
            OwnMetric.stored(raw["metric"], own)
        return raw | {key: raw[key] for key in _REQUIRED} | {"stored_task": raw.get("task")}

    def to_json(self) -> dict[str, Any]:
        return {key.removeprefix("stored_"): value for key, value in super().to_json().items()}

    def __bool__(self) -> bool:
        return bool(self.header)

    @property
    def task(self) -> Task:
        return Task.from_json(self.stored_task) if self.stored_task else Task()

    @property
    def scored_by(self) -> Metric:
        if self.own_metric:
            return OwnMetric.stored(self.metric, self.own_metric)
        return find_metric(self.metric) if self.metric else usual_metrics(self.task.target)[0]

    @property
    def reading(self) -> ReadOptions:
        """How the competition's files were read."""
        return ReadOptions(**self.read_options)

    @property
    def least_format(self) -> int:
        """Releases that would misread the workspace refuse its format, and the others go on reading it."""
        reading = self.reading
        is_joined = any(len(reading.names_for(role)) > 1 for role in ("first", "second"))
        is_read_anew = is_joined or self.lookup_keys or reading.unlabelled or reading.id_column == "none"
        if is_read_anew or self.copied_positions or self.metric not in _METRICS_OF_FORMAT_2:
            return NEWEST_FORMAT
        return FORMAT if isinstance(self.task.target, Binary) else 2

    @property
    def known_labels(self) -> list[str]:
        """The labels, or the lowest and the highest grade."""
        target = (self.stored_task or {}).get("target", {})
        return [*(self.labels or ()), *(str(target[end]) for end in ("low", "high") if end in target)]

    @property
    def data_hashes(self) -> dict[str, str]:
        """Of the pairs, whatever the task and the folds."""
        return {"train": self.pairs_hash or self.hashes["train"], "test": self.hashes["test"]} if self.hashes else {}
