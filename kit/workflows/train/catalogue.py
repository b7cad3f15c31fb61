"""`train --list`: the models and their settings."""

from dataclasses import asdict

from kit.core.results import Result
from kit.core.settings import meaning_of
from kit.members.recipes import PRESETS, ModelRequest
from kit.models.registry import MODELS, ModelChoice, find_model


def list_models() -> Result:
    rows = [{"model": name, "what it is": model.description} for name, model in MODELS.items()]
    return Result(rows, ["Your own: --model path/to/file.py:Class. A model's settings: --list --model NAME."])


def list_settings(model: ModelChoice) -> Result:
    entry = find_model(model)
    presets = [preset for preset in PRESETS if preset == "default" or preset in entry.kind.presets]
    values = {preset: asdict(ModelRequest(entry, preset).settings()) for preset in presets}
    rows = [
        {"setting": key}
        | {preset: str(values[preset][key]) for preset in presets}
        | {"what it does": meaning_of(entry.kind.settings_type, key)}
        for key in values["default"]
    ]
    return Result(rows)
