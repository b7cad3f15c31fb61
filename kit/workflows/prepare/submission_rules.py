"""What the sample submission and the data say of the competition's rules: its ids, its labels and its metric."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from kit.core.console import log, some
from kit.core.failures import InputError
from kit.core.metrics import Metric
from kit.data.reading.labels import PLACEHOLDERS, is_blank, is_number, label_key, match_classes
from kit.data.reading.sample_submission import SampleSubmission, read_sample_submission
from kit.data.tables import TableSource, columns
from kit.workflows.prepare.sources import CompetitionData
from kit.workspace.codecs import codec_of
from kit.workspace.layout import Workspace
from kit.workspace.manifest import Manifest
from kit.workspace.prepared import hash_test_pairs
from kit.workspace.prepared_files import read_stored
from kit.workspace.submissions import DEFAULT_HEADER, SubmissionLayout, in_numbers, row_numbers

_OPPOSITES = (("no", "yes"), ("false", "true"), ("n", "y"), ("f", "t"))


def remembered_sample(earlier: Manifest) -> SampleSubmission | None:
    """What an earlier sample taught the workspace, so that preparing without it resets nothing."""
    if not earlier or not earlier.has_sample_submission:
        return None
    layout = SubmissionLayout.of(earlier)
    ids, values = list(layout.sample_ids), list(layout.labels)
    shape = SampleSubmission(list(layout.header), layout.id_position, layout.separator, ids, values)
    numbers_rows = layout.id_position is None and not earlier.has_test_ids
    return replace(shape, copied_positions=layout.copied_positions, numbers_rows=numbers_rows)


def would_reset_layout(sample: TableSource, earlier: Manifest) -> bool:
    """An older workspace noted only its sample's header, so a sample with that header has more to tell."""
    if not remembered_sample(earlier):
        return False
    return earlier.separator is not None or read_sample_submission(sample, earlier.reading).header != earlier.header


def competition_ids(data: CompetitionData, sample: SampleSubmission | None) -> list[str]:
    """The ids that a submission must hold."""
    if not sample or not sample.ids:
        return data.test.ids
    if not data.test.id_title and len(set(sample.ids)) == len(data.test.ids):
        return sample.ids
    if not data.test.id_title and sample.ids == row_numbers(len(sample.ids), first=1):
        log.info("the sample submission counts from 1, so the test pairs do too")
        return row_numbers(len(data.test.ids), first=1)
    return data.test.ids


def id_warning(ids: list[str], data: CompetitionData, sample: SampleSubmission | None) -> str:
    """Why a submission with these ids may be refused. Beside a sample that lists every test pair, it would be."""
    listed = sample.ids if sample else []
    if sample and sample.id_position is None:
        ids, listed = ([",".join(map(str.strip, key)) for key in keys] for keys in (data.test.keys, sample.keys))
    known = set(ids)
    if not (strangers := [value for value in listed if value not in known]):
        return ""
    instead = sorted(known - set(listed)) or ids
    fault = (
        f"the sample submission has ids that the test pairs lack ({some(strangers, 3)}, where they have "
        f"{some(instead, 3)})"
    )
    if len(listed) == len(ids):
        raise InputError(f"{fault}. Use the competition's own files, or name the test file's ids with --id-column")
    return f"{fault}, so Kaggle may refuse a submission. Check the test file's id column."


def stored_ids(home: Workspace, data: CompetitionData, own_ids: list[str], earlier: Manifest) -> list[str]:
    """Test pairs without an id column keep the ids that they were prepared with, so that their runs stay valid."""
    if data.test.id_title or not earlier:
        return own_ids
    numbered = row_numbers(len(data.test.ids))
    candidates = [own_ids, numbered]
    if own_ids == numbered:
        with suppress(InputError):
            candidates.append(read_stored(home).test_ids)
    before = earlier.hashes.get("test")
    return next((ids for ids in candidates if hash_test_pairs(ids, data.test.pairs) == before), own_ids)


def _is_fraction(cell: str) -> bool:
    return columns.PROBABILITY.accepts(cell) and 0 < columns.parse_probability(cell) < 1


def competition_labels(spellings: Sequence[str], sample_values: Sequence[str]) -> tuple[str, ...]:
    """The training file's labels, unless the sample shows that a submission spells them in another way."""
    keys = list(map(label_key, spellings))
    shown = {label_key(value): value for value in dict.fromkeys(sample_values)}
    shown = {key: value for key, value in shown.items() if key in keys or not (is_blank(key) or key in PLACEHOLDERS)}
    written = [shown.get(key, spelt) for key, spelt in zip(keys, spellings, strict=True)]
    own = tuple("+" * cell.startswith("+") + label_key(cell) if is_number(cell) else cell for cell in written)
    if all(map(is_number, spellings)):
        # A fraction, or one number for every pair, is a filler and not a label.
        shown = {key: value for key, value in shown.items() if not _is_fraction(value)}
        if len(shown) < 2 and all(map(is_number, shown)):
            return own
    if shown.keys() <= set(keys):
        return own
    if len(keys) == 2 and (words := _no_and_yes(shown)):
        return tuple(words[int(number)] for number in in_numbers(spellings[1]))
    raise InputError(
        f"the sample submission holds {some(shown.values())}, but the training labels are {some(own, 10)}, so it is "
        "not known which stands for which. Spell the training labels as the competition scores them, or give a "
        "--sample-submission that holds them"
    )


def _no_and_yes(shown: dict[str, str]) -> Sequence[str]:
    """The sample's no and yes, of which it may show one only."""
    if all(key in ("0", "1") or _is_fraction(key) for key in shown):
        return ("0", "1")
    words = {columns.parse_label(value): value for value in shown.values() if columns.LABEL.accepts(value)}
    if len(words) == 2:
        return (words[0], words[1])
    (key, value), *others = shown.items()
    case = str.upper if value.isupper() else str.title if value.istitle() else str.lower
    return next((tuple(map(case, pair)) for pair in _OPPOSITES if key in pair and not others), ())


def _class_positions(sample: SampleSubmission, spellings: Sequence[str]) -> list[int]:
    """Every column of the sample must be written, so each beside the id must be a class."""
    titles = sample.value_titles
    found = match_classes(titles, spellings) if spellings else None
    if not found and len(spellings) == len(titles) == 2 and all(map(columns.LABEL.accepts, titles)):
        found = match_classes([str(columns.parse_label(title)) for title in titles], in_numbers(spellings[1]))
    if not found:
        wanted = f", or one for each of the labels {some(spellings, 10)}" if spellings else ""
        raise InputError(
            f"the sample submission has the columns {some(titles, 10)}, and not all of them can be filled: expected "
            f"one column beside the id{wanted}. Others must be the test file's own, so give that file too, or "
            "a --sample-submission without them, or rename the labels"
        )
    return [sample.value_positions[at] for at in found]


def layout_fields(data: CompetitionData, sample: SampleSubmission | None, metric: Metric) -> dict[str, Any]:
    """The manifest's fields from which `SubmissionLayout.of` reads the layout."""
    target, spellings = data.train.encoding.target, data.train.encoding.spellings
    class_titles = codec_of(target, tuple(spellings), True).class_titles if metric.needs_scores else ()
    shape = sample or SampleSubmission([data.test.id_title or DEFAULT_HEADER[0], *(class_titles or DEFAULT_HEADER[1:])])
    positions = _class_positions(shape, spellings) if len(shape.value_titles) > 1 else None
    if class_titles and not positions:
        raise InputError(
            f"{metric} needs a column for each class, but the sample submission has only {shape.value_titles[0]!r}. "
            "Give the competition's own --metric"
        )
    return {
        "header": shape.header,
        "id_position": shape.id_position,
        "copied_positions": list(shape.copied_positions) or None,
        "class_positions": positions,
        "separator": shape.separator,
        "labels": list(competition_labels(spellings, () if positions else shape.values)) if spellings else [],
        "has_sample_submission": sample is not None,
    }
