"""`train --config run.json` repeats runs that were hurried by the clock, step for step."""

from pathlib import Path

from kit.core.failures import InputError
from kit.core.files import read_json
from kit.members.recipes import Recipe
from kit.training.clock import Reading
from kit.workspace.prepared import Prepared
from kit.workspace.records import load_record
from kit.workspace.runs import RunKey, RunRecord


def stored_clock(config: Path, key: RunKey, recipe: Recipe, prepared: Prepared) -> list[Reading]:
    """The readings of this seed and fold, from the config itself or the run beside it.

    On another recipe or other data they would mean nothing, and the run takes all its steps.
    """
    beside = config.resolve().parent.parent.parent / f"seed{key.seed}" / key.part / "run.json"
    for path in filter(Path.is_file, (config, beside)):
        try:
            raw = read_json(path)
            if not raw.get("clock") or (raw["seed"], raw["fold"]) != (key.seed, key.fold):
                continue
            readings = [(int(step), float(share)) for step, share in raw["clock"]]
        except (ValueError, TypeError, KeyError, AttributeError):
            raise InputError(f"{path} is damaged, so the run that it describes cannot be repeated") from None
        record = load_record(path, RunRecord)
        if record.hashes == prepared.hashes and not recipe.differences_from(record.recipe):
            return readings
    return []
