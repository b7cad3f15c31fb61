"""`train --config run.json` repeats a run that was short of time, step for step."""

from contextlib import suppress
from pathlib import Path

from kit.members.recipes import Recipe
from kit.training.clock import Reading
from kit.workspace.layout import DamagedRecord
from kit.workspace.prepared import Prepared
from kit.workspace.records import load_record
from kit.workspace.runs import RunKey, RunRecord


def stored_clock(config: Path, key: RunKey, recipe: Recipe, prepared: Prepared) -> list[Reading]:
    """The clock readings of this seed and fold, from the config itself or from the run beside it.

    Those of another recipe or other data are not used, and the run then takes all its steps.
    """
    beside = config.resolve().parent.parent.parent / f"seed{key.seed}" / key.part / "run.json"
    for path in (config, beside):
        with suppress(DamagedRecord):  # The config may be plain settings, and the run beside it missing or damaged.
            record = load_record(path, RunRecord)
            is_this_run = (record.seed, record.fold, record.hashes) == (key.seed, key.fold, prepared.hashes)
            if is_this_run and not recipe.differences_from(record.recipe):
                return record.clock
    return []
