"""`train --extra`: reading labelled pairs from tables like the training file, or from an edited `errors` file."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from kit.core.console import log
from kit.core.failures import InputError
from kit.core.files import unguarded
from kit.data.augmentation.more_pairs import pair_keys
from kit.data.pairs import Pairs
from kit.data.tables import ReadOptions, TableSource
from kit.members.extra_labels import opposing_correlation
from kit.models.registry import BASELINE
from kit.workspace.layout import Workspace
from kit.workspace.new_pairs import read_extra_pairs
from kit.workspace.prepared import Prepared


def read_extra(workspace: Workspace, prepared: Prepared, sources: Sequence[TableSource], read: ReadOptions) -> Pairs:
    known, tables = set(prepared.train.questions()), []
    for source in sources:
        pairs = read_extra_pairs(source, read, prepared, workspace)
        # `errors` puts an apostrophe before a question that starts like a formula.
        pairs = pairs.map_text(lambda text: unguarded(text) if text not in known and unguarded(text) in known else text)
        if correlation := opposing_correlation(workspace, prepared, pairs):
            raise InputError(
                f"the labels in {source} run against the training labels: they correlate at {correlation:.2f} with "
                f"what {BASELINE} learns from those. They seem inverted, or numbered in another order; "
                "spell them as the training file does"
            )
        # Feature and group columns are no part of a recipe.
        context = {name: values for name, values in pairs.columns.items() if name in prepared.task.context}
        tables.append(replace(pairs, columns=context))
    pairs = sum(tables[1:], tables[0])
    labels = defaultdict(set)
    titles = [title for title in prepared.task.context if title in pairs.columns]
    keys = pair_keys(pairs, ordered=prepared.task.ordered, context=titles)
    for key, label in zip(keys, pairs.labels.tolist(), strict=True):
        labels[key].add(label)
    if both := sum(len(given) > 1 for given in labels.values()):
        log.warning(f"{both:,} extra pair(s) come with different labels; the last row of each counts")
    return pairs
