"""Which words of a held-out pair the best focus model matches with each other."""

from typing import Any

from kit.core.console import log
from kit.core.failures import InputError
from kit.members.loading import has_weights, load_model
from kit.members.member import SeedRuns
from kit.members.recipes import stored_text_steps
from kit.models.registry import MODELS
from kit.reporting.differences import direction
from kit.workspace.prepared import Prepared


def word_alignment(seeds: list[SeedRuns], prepared: Prepared) -> dict[str, Any] | None:
    runs = [run for seed in seeds for run in seed.runs.values() if run.key.fold is not None and has_weights(run)]
    aligning = {name for name, model in MODELS.items() if model.aligns_words}
    candidates = [run for run in runs if run.recipe["model"] in aligning]
    run = max(candidates, key=lambda run: run.record.metrics.get("accuracy", 0), default=None)
    if run is None:
        return None
    try:
        model: Any = load_model(run)
    except InputError as error:
        log.warning(f"no word alignment: {error}")
        return None
    held_out = prepared.train.take(prepared.rows_in(run.key.fold or 0).tolist()).map_text(stored_text_steps(run))

    def fitness(row: int) -> tuple[int, int]:
        """A paraphrase that is long enough to show something, and short enough to read."""
        return held_out.labels[row], -sum(abs(len(side[row].split()) - 7) for side in (held_out.first, held_out.second))

    row = max(range(len(held_out)), key=fitness)
    first, second, cosines, taken = model.alignment(held_out.first[row], held_out.second[row])
    rows = [(word, list(zip(cosines[index].tolist(), taken[index], strict=True))) for index, word in enumerate(first)]
    return {"run": str(run.key), "direction": direction(held_out.first[row]), "second": second, "rows": rows}
