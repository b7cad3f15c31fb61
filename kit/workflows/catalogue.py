"""`train --list`: the models and their settings."""

from dataclasses import asdict

from kit.models.registry import MODELS, find_model
from kit.results import Result
from kit.workflows.recipes import PRESETS, Request


def list_models() -> Result:
    rows = [{"model": name, "what it is": description} for name, (_, description) in MODELS.items()]
    return Result(rows, ["Your own: --model path/to/file.py:Class. A model's settings: --list --model NAME."])


def list_settings(model: str) -> Result:
    found = find_model(model)
    presets = [preset for preset in PRESETS if preset == "default" or preset in found.kind.presets]
    values = {preset: asdict(Request(model, found, preset).settings()) for preset in presets}
    return Result(
        [{"setting": key} | {preset: str(values[preset][key]) for preset in presets} for key in values["default"]]
    )
