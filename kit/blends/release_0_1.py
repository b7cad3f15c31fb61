"""Blends of release 0.1, which stored their weights but neither their trees nor which runs they used.

They are fitted again as they were then, and accepted if that repeats their stored test probabilities.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from kit.blends.fitting import as_seed
from kit.blends.methods import stacking
from kit.blends.methods.averaging import Mean
from kit.blends.methods.fitted import FittedBlend
from kit.blends.methods.inputs import BlendInputs, Combiner, KnownRows
from kit.blends.methods.voting import Vote
from kit.blends.new_pairs import Outdated, StoredBlend
from kit.data.text.steps import fold_text
from kit.members.member import SeedRuns, load_seeds
from kit.workspace import blends
from kit.workspace.layout import Workspace
from kit.workspace.predictions import read_probabilities
from kit.workspace.prepared import Prepared

_TOLERANCE = 1e-4
_stack = partial(stacking.stack, sets=["similarities"])


def restore(workspace: Workspace, prepared: Prepared, name: str, record: blends.BlendRecord) -> StoredBlend:
    needed, labels = record.needed, prepared.train.labels
    if gone := [member for member in needed if not blends.present_keys(workspace, member)]:
        raise Outdated("; ".join(blends.member_faults(workspace, record, gone)))
    seeds = load_seeds(workspace, prepared, needed)
    if record.rows == len(labels) and record.is_stacked and (lacking := [str(seed) for seed in seeds if seed.missing]):
        raise Outdated(f"its member {', '.join(lacking)} was deleted in part")
    folder = blends.blend_folder(workspace, name)
    stored = read_probabilities(folder / "test.csv", prepared.test_ids, "test pairs")
    known, pairs = KnownRows(np.arange(len(labels)), labels), prepared.train + prepared.test
    for then in _as_they_may_have_been(seeds):
        inputs = BlendInputs([as_seed(seed) for seed in then], pairs, len(labels), normalise=fold_text)
        fitted = FittedBlend(_combiner(record, prepared, inputs, known), None, record.decision)
        if np.abs(fitted.predict(inputs, known, np.arange(len(labels), len(pairs)))[0] - stored).max() <= _TOLERANCE:
            text_only = replace(fitted, combiner=_stack(inputs, known).combiner) if record.graph_used else None
            return StoredBlend(prepared, record, then, fitted, text_only)
    faults = blends.member_faults(workspace, record, needed)
    faults += [f"its member {seed} lacks fold(s)" for seed in seeds if seed.missing and record.rows == len(labels)]
    raise Outdated("; ".join(faults) or f"one of its members {', '.join(needed)} was replaced")


def _as_they_may_have_been(seeds: list[SeedRuns]) -> Iterator[list[SeedRuns]]:
    """As they are, and then without the --full runs, which may have come later."""
    yield seeds
    if any(None in seed.runs for seed in seeds):
        yield [
            replace(seed, runs={fold: run for fold, run in seed.runs.items() if fold is not None or seed.missing})
            for seed in seeds
        ]


def _combiner(record: blends.BlendRecord, prepared: Prepared, inputs: BlendInputs, known: KnownRows) -> Combiner:
    if record.method == "vote":
        return Vote(dict.fromkeys(record.weights, 0.5))
    if record.method in ("mean", "greedy"):
        return Mean(record.weights)
    links = prepared.links
    cut_off = 1 - links.test / links.held_out if links.test < links.held_out else 0.0
    graph = stacking.GraphUse(order=False, cut_off=cut_off) if record.method == "graph" else None
    return _stack(inputs, known, graph).combiner
