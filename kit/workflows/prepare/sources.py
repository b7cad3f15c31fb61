"""Where the competition's data comes from: its files, or the copy that a workspace holds."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from kit.core.console import log
from kit.core.failures import InputError
from kit.core.metrics import find_metric
from kit.core.task import Binary
from kit.data.reading import locate
from kit.data.reading.download import download_nsurl
from kit.data.reading.further_columns import CONTEXT_TITLES, FurtherColumns, guess_text_columns
from kit.data.reading.labels import Encoding, LabelHints
from kit.data.reading.pair_files import TestFile, TrainingFile, read_test_file, read_training_file
from kit.data.reading.sample_submission import SampleSubmission
from kit.data.tables import ReadOptions, TableSource, columns
from kit.data.tables.columns import header_key
from kit.data.text.alphabets import check_same_script
from kit.workflows.prepare.options import PrepareOptions
from kit.workspace.layout import Workspace
from kit.workspace.manifest import Manifest
from kit.workspace.prepared import describe_source, own_train_ids, read_stored

_ABOUT_THE_FILES = (
    *("sample", "sources", "read_options", "inferred_options"),
    *("positive_is_a_guess", "any_script", "has_test_ids"),
)


@dataclass(frozen=True)
class CompetitionData:
    """`origin` holds the manifest's fields about the files."""

    train: TrainingFile
    test: TestFile
    origin: dict[str, Any]
    train_name: str = "the training file"
    test_name: str = "the test file"


def find_files(workspace: Workspace, data: Path | None) -> locate.CompetitionFiles | None:
    return locate.require_files_in(data) if data else locate.discover(workspace / "data")


def choose_files(
    workspace: Workspace,
    data: Path | None,
    train: TableSource | None,
    test: TableSource | None,
    *,
    download: bool,
    sample: bool,
) -> locate.CompetitionFiles | None:
    if sum(map(bool, (data, train or test, download, sample))) > 1 or bool(train) != bool(test):
        raise InputError("give one of --data, --train together with --test, --download and --sample")
    if download:
        download_nsurl(workspace / "data")
    if train and test:
        return locate.CompetitionFiles(train, test)
    return find_files(workspace, locate.SAMPLE_FOLDER if sample else data)


def _given(options: ReadOptions) -> dict[str, Any]:
    return {key: value for key, value in asdict(options).items() if value is not None}


def given_options(manifest: Manifest) -> ReadOptions:
    """The reading flags that the user gave. What was inferred is inferred again."""
    return replace(manifest.reading, **dict.fromkeys(manifest.inferred_options))


def with_earlier_options(options: ReadOptions, earlier: Manifest) -> ReadOptions:
    """A file that was read before needs none of its flags again."""
    return replace(given_options(earlier), **_given(options))


def is_read_before(workspace: Workspace, source: TableSource, earlier: Manifest) -> bool:
    now = describe_source(workspace, source)
    return now is not None and now["sha256"] == earlier.sources.get("train", {}).get("sha256")


def earlier_files(home: Workspace, earlier: Manifest) -> locate.CompetitionFiles:
    """The files that the workspace was prepared from, for a choice that needs more than its copy holds."""
    paths = [home / earlier.sources[part]["path"] for part in ("train", "test") if part in earlier.sources]
    if len(paths) < 2 or not all(describe_source(home, path) for path in paths):
        raise InputError(
            "--target, --order auto and the column flags need the competition's files; "
            "give them too, with --data or with --train and --test"
        )
    return locate.CompetitionFiles(paths[0], paths[1])


def refuse_new_options(options: ReadOptions, earlier: Manifest, *, has_sample: bool) -> None:
    """The workspace's copy has been read already, so a flag about reading would silently do nothing."""
    before = _given(earlier.reading)
    for key, value in _given(options).items():
        if value != before.get(key) and not (has_sample and key == "encoding"):
            raise InputError(
                f"--{key.replace('_', '-')} is about reading the competition's files; "
                "give them too, with --data or with --train and --test"
            )


def read_files(
    workspace: Workspace,
    files: locate.CompetitionFiles,
    sample: SampleSubmission | None,
    choices: PrepareOptions,
    earlier: Manifest,
) -> CompetitionData:
    is_known, asked = is_read_before(workspace, files.train, earlier), choices.options
    # Under --force, other files owe nothing to the workspace's earlier task.
    before = earlier if is_known or not choices.force else Manifest()
    groups = list(filter(None, [earlier.task.group]) if choices.group is None else choices.group)
    hints = _label_hints(choices, sample, before, is_known=is_known)
    further = _further_columns(choices, earlier, groups)
    options, train = _read_training_file(files, asked, sample, hints, further, groups)
    test = read_test_file(
        files.test, options, sample.id_title if sample else None, sample.ids if sample else (), further
    )
    any_script = choices.any_script or before.any_script
    if not any_script:
        check_same_script(train.pairs, test.pairs, str(files.train), str(files.test))
    options = _with_inferred_labels(options, train)
    sources = {"train": describe_source(workspace, files.train), "test": describe_source(workspace, files.test)}
    origin = {
        "sample": isinstance(files.train, Path) and files.train.parent == locate.SAMPLE_FOLDER,
        "sources": {part: source for part, source in sources.items() if source},
        "read_options": _given(options),
        "inferred_options": sorted(_given(options).keys() - _given(asked).keys()),
        "positive_is_a_guess": train.encoding.positive_is_a_guess,
        "any_script": any_script,
        "has_test_ids": bool(test.id_title),
    }
    return CompetitionData(train, test, origin, str(files.train), str(files.test))


def _label_hints(
    choices: PrepareOptions, sample: SampleSubmission | None, earlier: Manifest, *, is_known: bool
) -> LabelHints:
    kind, before = choices.target, earlier.task.target
    if kind is None and (is_known or not isinstance(before, Binary)):
        kind = before.kind
    return LabelHints(
        kind=None if kind == "auto" else kind,
        metric_kinds=find_metric(choices.metric).kinds if choices.metric else (),
        sample_titles=sample.value_titles if sample else (),
        sample_values=sample.values if sample else (),
    )


def _further_columns(choices: PrepareOptions, earlier: Manifest, groups: list[str]) -> FurtherColumns:
    """Every column that the task may turn out to need, so that each file is read once."""
    before = earlier.task
    contexts = (*before.context, *CONTEXT_TITLES) if choices.context is None else choices.context
    return FurtherColumns([*contexts, *groups], before.features if choices.features is None else choices.features)


def _read_training_file(
    files: locate.CompetitionFiles,
    options: ReadOptions,
    sample: SampleSubmission | None,
    hints: LabelHints,
    further: FurtherColumns,
    groups: list[str],
) -> tuple[ReadOptions, TrainingFile]:
    try:
        return options, read_training_file(files.train, options, hints, further)
    except InputError:
        named = [title for title in further.texts if title not in (*CONTEXT_TITLES, *groups)]
        others = [*named, *(sample.header if sample else ()), *filter(None, [options.id_column])]
        # The group column may be one of the two texts, as Patent's anchor is.
        guess = partial(guess_text_columns, files.test, options)
        texts = guess(others) or guess([*others, *groups])
        if options.first_column or options.second_column or not texts:
            raise
    log.info(f"the texts are taken from {texts[0]!r} and {texts[1]!r} (--first-column, --second-column)")
    options = replace(options, first_column=texts[0], second_column=texts[1])
    return options, read_training_file(files.train, options, hints, further)


def _with_inferred_labels(options: ReadOptions, train: TrainingFile) -> ReadOptions:
    """The flags that read the labels again without the sample submission."""
    usual = [header_key(title) for title in train.header if header_key(title) in map(header_key, columns.LABEL.names)]
    is_usual = usual == list(map(header_key, train.label_titles))
    label_column = options.label_column or (None if is_usual else train.label_titles)
    return replace(options, label_column=label_column, positive_label=options.positive_label or train.encoding.positive)


def read_copy(workspace: Workspace) -> CompetitionData:
    stored = read_stored(workspace)
    manifest, layout = stored.manifest, stored.layout
    encoding = Encoding(
        target=stored.task.target, reason="as it was stored", codes={}, expected="", spellings=layout.labels
    )
    options = manifest.reading
    train = TrainingFile(
        pairs=stored.train,
        encoding=encoding,
        own_ids=own_train_ids(workspace, stored),
        text_titles=(options.first_column or "question1", options.second_column or "question2"),
    )
    test = TestFile(stored.test_ids, stored.test, layout.id_title if manifest.has_test_ids else "")
    return CompetitionData(train, test, {name: getattr(manifest, name) for name in _ABOUT_THE_FILES})
