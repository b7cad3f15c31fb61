"""Where the competition's data comes from: its files, or the copy that a workspace holds."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from kit.core.failures import InputError
from kit.core.metrics.own import chosen_metric
from kit.core.questions import Question
from kit.core.task import TARGETS, Binary
from kit.data.reading import locate
from kit.data.reading.column_roles import ColumnRoles
from kit.data.reading.download import download_nsurl
from kit.data.reading.further_columns import CONTEXT_TITLES, FurtherColumns
from kit.data.reading.labels import Encoding, LabelHints
from kit.data.reading.lookups import Lookups
from kit.data.reading.pair_files import TestFile, TrainingFile, read_test_file, read_training_file
from kit.data.reading.sample_submission import SampleSubmission, read_keys
from kit.data.reading.sides import SIDES, side_title, with_keys_named
from kit.data.reading.survey import Survey, has_prose
from kit.data.tables import ReadOptions, TableSource, columns
from kit.data.tables.columns import header_key
from kit.data.text.alphabets import check_same_script
from kit.workflows.prepare.options import PrepareOptions
from kit.workspace.layout import Workspace
from kit.workspace.manifest import Manifest
from kit.workspace.prepared_files import STORED_TITLES, own_train_ids, read_stored
from kit.workspace.sources import describe_lookups, describe_source, remembered_lookups

_ABOUT_THE_FILES = (
    *("sample", "sources", "read_options", "inferred_options"),
    *("positive_is_a_guess", "any_script", "has_test_ids", "lookup_keys", "ignores_sample"),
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


def given_options(manifest: Manifest) -> ReadOptions:
    """The reading flags that the user gave. What was inferred is inferred again."""
    return replace(manifest.reading, **dict.fromkeys(manifest.inferred_options))


def with_earlier_options(options: ReadOptions, earlier: Manifest) -> ReadOptions:
    """A file that was read before needs none of its flags again."""
    return replace(given_options(earlier), **options.given())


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
    before = earlier.reading.given()
    for key, value in options.given().items():
        if value != before.get(key) and not (has_sample and key == "encoding"):
            raise InputError(
                f"--{key.replace('_', '-')} is about reading the competition's files; "
                "give them too, with --data or with --train and --test"
            )


class Reader:
    """Reads a competition's files for a workspace. One that `remembers` is for trying several answers."""

    def __init__(self, workspace: Workspace, *, remembers: bool = False) -> None:
        self.workspace = workspace
        self._describe, self._lookups = cache(partial(describe_source, workspace)), cache(Lookups)
        self._survey = cache(Survey.of) if remembers else Survey.of
        self._read_test_file = cache(read_test_file) if remembers else read_test_file

    def is_read_before(self, source: TableSource, earlier: Manifest) -> bool:
        now = self._describe(source)
        return now is not None and now["sha256"] == earlier.sources.get("train", {}).get("sha256")

    def shown_columns(self, files: locate.CompetitionFiles, options: ReadOptions) -> str:
        with suppress(InputError):
            train, test = self._surveys(files, options)
            return train.shown(test)
        return ""

    def _surveys(
        self, files: locate.CompetitionFiles, options: ReadOptions, keys: Sequence[str] = ()
    ) -> tuple[Survey, Survey]:
        train = self._survey(files.train, options.for_any_table()).spelt_as(keys)
        return train, self._survey(files.test, options.for_any_table()).spelt_as(train.cells)

    def read(
        self,
        home: Workspace,
        files: locate.CompetitionFiles,
        sample: SampleSubmission | None,
        choices: PrepareOptions,
        earlier: Manifest,
    ) -> CompetitionData:
        """`earlier` is the manifest of `home`."""
        is_known, options = self.is_read_before(files.train, earlier), choices.options
        is_settled = is_known and not choices.force
        if is_settled and not (options.first_column or options.second_column):
            options = replace(options, **_texts_of(earlier.reading))
        given = tuple(choices.lookup)
        if _texts_of(options) == _texts_of(earlier.reading):
            given = tuple(remembered_lookups(home, earlier, given, files.train).given)
        lookups = self._lookups(given, options.encoding)
        options = with_keys_named(options, lookups)
        # Under --force, other files owe nothing to the workspace's earlier task.
        before = earlier if is_known or not choices.force else Manifest()
        groups = list(filter(None, [earlier.task.group]) if choices.group is None else choices.group)
        hints = _label_hints(choices, sample, before, is_known=is_known)
        further = _further_columns(choices, earlier, groups)

        def completed(options: ReadOptions, fault: InputError | None = None) -> ReadOptions:
            try:
                surveys = self._surveys(files, options, lookups.keys)
            except InputError as error:
                raise fault or error from None
            named = [title for title in (*further.texts, *further.numbers) if title not in (*CONTEXT_TITLES, *groups)]
            taken = [*named, *(choices.context or ()), *([sample.id_title, *sample.value_titles] if sample else ())]
            return ColumnRoles(files, *surveys, options, lookups, hints, taken, groups, choices.context).completed()

        try:
            train = read_training_file(files.train, options, hints, further, lookups)
        except InputError as fault:
            if isinstance(fault, Question) or options == (options := completed(options, fault)):
                raise
            train = read_training_file(files.train, options, hints, further, lookups)
        if sample and sample.numbers_rows:
            options = replace(options, id_column=options.id_column or "none")
        about_test = replace(options.for_any_table(), **_texts_of(options), id_column=options.id_column)
        id_title, ids = (sample.id_title, tuple(sample.ids)) if sample else (None, ())
        test = self._read_test_file(files.test, about_test, id_title, ids, further, lookups)
        test = replace(test, keys=read_keys(files.test, sample.copied_titles if sample else (), options))
        if not is_settled and _is_in_doubt(train, test):
            completed(options)
        any_script = choices.any_script or before.any_script
        if not any_script:
            check_same_script(train.pairs, test.pairs, str(files.train), str(files.test))
        options = _with_inferred(options, train, test, sample, lookups)
        sources = {"train": self._describe(files.train), "test": self._describe(files.test)}
        origin = {
            "sample": isinstance(files.train, Path) and files.train.parent == locate.SAMPLE_FOLDER,
            "sources": {part: one for part, one in sources.items() if one} | describe_lookups(self.workspace, given),
            "read_options": options.given(),
            "inferred_options": sorted(options.given().keys() - choices.options.given().keys()),
            "positive_is_a_guess": train.encoding.positive_is_a_guess,
            "any_script": any_script,
            "has_test_ids": bool(test.id_title),
            "lookup_keys": lookups.keys or None,
            "ignores_sample": choices.ignores_sample or None,
        }
        return CompetitionData(train, test, origin, str(files.train), str(files.test))


def _texts_of(options: ReadOptions) -> dict[str, Any]:
    return {"first_column": options.first_column, "second_column": options.second_column}


def _is_in_doubt(train: TrainingFile, test: TestFile) -> bool:
    """Texts without a space may be keys. A `score` that the test file has too may be a search engine's."""
    label = train.label_titles[0]
    is_plain = header_key(label) in ("label", "labels", "goldlabel", "isduplicate")
    is_shared = label in test.header and not is_plain and not set(train.header) <= set(test.header)
    return is_shared or not (has_prose(train.pairs.first) and has_prose(train.pairs.second))


def _label_hints(
    choices: PrepareOptions, sample: SampleSubmission | None, earlier: Manifest, *, is_known: bool
) -> LabelHints:
    kind, before = choices.target, earlier.task.target
    if kind is None and (is_known or not isinstance(before, Binary)):
        kind = before.kind
    return LabelHints(
        kind=TARGETS[kind].kind if kind in TARGETS else None,
        metric_kinds=chosen_metric(choices.metric).kinds if choices.metric else (),
        sample_titles=sample.value_titles if sample else (),
        sample_values=sample.values if sample else (),
        known=earlier.known_labels if is_known and not (choices.target or choices.force) else (),
    )


def _further_columns(choices: PrepareOptions, earlier: Manifest, groups: list[str]) -> FurtherColumns:
    """Every column that the task may turn out to need, so that each file is read once."""
    before = earlier.task
    contexts = (*before.context, *CONTEXT_TITLES) if choices.context is None else choices.context
    return FurtherColumns(
        (*contexts, *groups), tuple(before.features if choices.features is None else choices.features)
    )


def _with_inferred(
    options: ReadOptions, train: TrainingFile, test: TestFile, sample: SampleSubmission | None, lookups: Lookups
) -> ReadOptions:
    """The flags that read the pairs again without the sample submission, and from other tables of texts."""
    usual = [header_key(title) for title in train.header if header_key(title) in map(header_key, columns.LABEL.names)]
    is_usual = usual == list(map(header_key, train.label_titles))
    id_names = ("", *columns.ID.names, sample.id_title if sample else "")
    return replace(
        options,
        first_column=lookups.spelt_out(options.names_for("first")),
        second_column=lookups.spelt_out(options.names_for("second")),
        label_column=options.label_column or (None if is_usual else train.label_titles),
        id_column=options.id_column
        or (None if header_key(test.id_title) in map(header_key, id_names) else test.id_title),
        positive_label=options.positive_label or train.encoding.positive,
    )


def read_copy(workspace: Workspace) -> CompetitionData:
    stored = read_stored(workspace)
    manifest, layout = stored.manifest, stored.layout
    encoding = Encoding(
        target=stored.task.target, reason="as it was stored", codes={}, expected="", spellings=layout.labels
    )
    titles = (side_title(manifest.reading.names_for(role), manifest.lookup_keys or ()) for role in SIDES)
    train = TrainingFile(
        pairs=stored.train,
        encoding=encoding,
        own_ids=own_train_ids(workspace, stored),
        text_titles=[title or stored for title, stored in zip(titles, STORED_TITLES, strict=True)],
    )
    id_title = (layout.id_title or "id") if manifest.has_test_ids else ""
    test = TestFile(stored.test_ids, stored.test, id_title, keys=stored.test_keys)
    return CompetitionData(train, test, {name: getattr(manifest, name) for name in _ABOUT_THE_FILES})
