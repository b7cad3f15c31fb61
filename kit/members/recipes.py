"""One name is one recipe: a model, its settings, its text steps, and which pretrained files and pairs it adds."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from kit.core.failures import InputError, unknown
from kit.core.files import read_json
from kit.core.settings import build_settings
from kit.core.task import Task
from kit.data.augmentation.augment import expand_augmentations
from kit.data.pairs import Pairs
from kit.data.text.countries import read_countries
from kit.data.text.steps import TextSteps, expand_steps, steps_for
from kit.members.teachers import Teachers
from kit.models.base.managed import ManagedModel
from kit.models.registry import BASELINE, MODELS, ModelChoice, ModelEntry, find_model
from kit.training.runtime import Runtime
from kit.workspace.extras import describe_extra, load_extra
from kit.workspace.layout import Workspace, as_name, check_format
from kit.workspace.prepared import Prepared
from kit.workspace.recipes import RecipeRecord, TrainingRecord, differences, without_places
from kit.workspace.runs import Run

PRESETS = ("default", "paper")
# Settings that were added to a model after its first release.
_LATER_SETTINGS = ("average", "layer_decay", "pooling", "gradient_checkpointing", "matching")
_SAMPLED_PAIRS = 2000


@dataclass(frozen=True)
class ModelRequest:
    """What the user asked for: a preset, values that override it, and more pairs to learn from."""

    entry: ModelEntry
    preset: str = "default"
    values: Mapping[str, object] = field(default_factory=dict)
    extra: Pairs | None = None
    teachers: Sequence[str] = ()
    config: Path | None = None

    @property
    def asked(self) -> dict[str, Any]:
        own = {"model": self.entry.argument} if self.entry.file_hash else {}
        return {"preset": self.preset, "keys": sorted(self.values)} | own

    def settings(self, earlier: TrainingRecord | None = None) -> Any:
        """`earlier` is the record of a run or study that already has the name."""
        presets = self.entry.kind.presets
        values = {**presets.get("default", {}), **self.chosen(earlier)}
        settings = build_settings(self.entry.kind.settings_type, values)
        expand_steps(settings.preprocess)
        expand_augmentations(settings.augment)
        return settings

    def chosen(self, earlier: TrainingRecord | None) -> dict[str, object]:
        """The values that no default may replace."""
        values = {} if self.preset == "default" else dict(self.entry.kind.presets[self.preset])
        if earlier and self._is_model_of(earlier.recipe) and earlier.asked.get("preset") == self.preset:
            # What was a default when the name was made stays, even if this release has another default.
            stored = with_later_settings(self.entry, earlier.recipe["settings"])
            values |= {key: value for key, value in stored.items() if key not in earlier.asked["keys"]}
        return values | dict(self.values)

    def _is_model_of(self, recipe: RecipeRecord) -> bool:
        """An edit of a user's model may be an edit of its defaults, which must then count."""
        return (recipe["model"], recipe.get("source", {}).get("file")) == (self.entry.recorded, self.entry.file_hash)

    def check_serves(self, task: Task) -> None:
        if self.entry.kind.serves(task):
            return
        way_out = (
            "A model of your own says which tasks it can learn in its class method `serves(task)`"
            if self.entry.file_hash
            else f"Choose another model, such as {BASELINE}; `python -m kit.train --list` shows them all"
        )
        raise InputError(f"{self.entry.recorded} cannot learn {task.target.plural}. {way_out}")

    def default_name(self) -> str:
        return as_name(self.entry.managed.run_name(self.settings()) or self.entry.recorded.rpartition(":")[2])


def with_later_settings(entry: ModelEntry, stored: Mapping[str, object]) -> dict[str, object]:
    """A record lacks the settings that later releases added. Their declared defaults keep the old behaviour."""
    declared = fields(entry.kind.settings_type)
    return {setting.name: setting.default for setting in declared if setting.default is not MISSING} | dict(stored)


def make_request(
    model: ModelChoice | None, preset: str, config: Path | None, values: Mapping[str, object]
) -> ModelRequest:
    if preset not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    stored = _read_config(config)
    stored_model, stored_values = stored.model, stored.settings
    if model is None and stored_model not in MODELS:
        own = f"{config} is for a model in a file, which is only imported when you name it. " if stored_model else ""
        raise InputError(f"{own}Give --model: a name from `python -m kit.train --list`, or path/to/file.py:Class")
    entry = find_model(model or str(stored_model))
    if stored_model not in (None, entry.recorded):
        raise InputError(f"{config} holds settings of {stored_model}, not of {entry.recorded}")
    if preset != "default" and preset not in entry.kind.presets:
        raise InputError(f"{entry.recorded} has no published recipe, so no --preset {preset}")
    if stored_model:
        stored_values = with_later_settings(entry, stored_values)
    given = {key: _at_home(value) for key, value in values.items()}
    return ModelRequest(entry, preset, stored_values | given, config=config)


def _at_home(value: object) -> object:
    """A shell leaves the `~` in `checkpoint=~/bert` as it is."""
    is_path = isinstance(value, os.PathLike) or (isinstance(value, str) and value.startswith("~/"))
    return os.path.expanduser(value) if is_path else value  # type: ignore[call-overload]


def with_more_pairs(
    request: ModelRequest, workspace: Workspace, config: Path | None, extra: Pairs | None, teachers: Sequence[str]
) -> ModelRequest:
    """A run.json brings its extra pairs and its teachers along, unless others are named."""
    stored = _read_config(config)
    if config and stored.extra_hash and extra is None:
        extra = load_extra([workspace, *map(Workspace, config.absolute().parents)], stored.extra_hash)
    return replace(request, extra=extra, teachers=teachers or stored.teachers)


@dataclass(frozen=True)
class _Config:
    settings: dict[str, object]
    model: str | None = None
    extra_hash: str = ""
    teachers: Sequence[str] = ()


def _read_config(path: Path | None) -> _Config:
    """A run.json, what `tune` wrote, or a plain JSON object of settings."""
    if path is None:
        return _Config({})
    try:
        content = read_json(path)
        check_format(path, content.get("format", 0))
        recipe = content.get("recipe", content)
        if "settings" not in recipe:
            return _Config(dict(recipe))
        extra_hash, teachers = recipe.get("extra", {}).get("sha256", ""), recipe.get("pseudo", {}).get("teachers", ())
        return _Config(dict(recipe["settings"]), recipe.get("model"), str(extra_hash), list(map(str, teachers)))
    except OSError as error:
        raise InputError(f"--config {path} cannot be read: {error.strerror}") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"--config {path} is not a JSON object of settings, nor a run.json ({error})") from None


@dataclass(frozen=True)
class Recipe:
    entry: ModelEntry
    settings: Any
    text: TextSteps
    source: dict[str, str] = field(default_factory=dict)
    extra: Pairs | None = None
    teachers: Teachers | None = None

    def new_model(self, runtime: Runtime) -> ManagedModel:
        return self.entry.new_model(self.settings, runtime)

    def as_record(self) -> dict[str, Any]:
        text = {"steps": list(self.text.steps), "countries": dict(self.text.countries)}
        source = self.source | ({"file": self.entry.file_hash} if self.entry.file_hash else {})
        return (
            {"model": self.entry.recorded, "settings": asdict(self.settings), "text": text, "source": source}
            | ({"extra": describe_extra(self.extra)} if self.extra else {})
            | ({"pseudo": self.teachers.as_record()} if self.teachers else {})
        )

    def identity(self) -> dict[str, Any]:
        """What an unfinished run is found by. Later settings count only if changed, so an earlier release's resumes."""
        record, declared = without_places(self.as_record()), with_later_settings(self.entry, {})
        unchanged = [key for key in _LATER_SETTINGS if record["settings"].get(key) == declared.get(key)]
        return record | {"settings": {key: value for key, value in record["settings"].items() if key not in unchanged}}

    def differences_from(self, stored: RecipeRecord, *, sources_known: bool = True) -> list[str]:
        whole = {**stored, "settings": with_later_settings(self.entry, stored["settings"])}
        return differences(whole, self.as_record(), sources_known=sources_known)


def stored_text_steps(run: Run) -> TextSteps:
    return TextSteps(tuple(run.recipe["text"]["steps"]), run.recipe["text"]["countries"])


def make_recipe(
    workspace: Workspace, prepared: Prepared, request: ModelRequest, earlier: TrainingRecord | None = None
) -> Recipe:
    settings = request.settings(earlier)
    steps = steps_for(settings.preprocess, prepared.train.questions())
    countries = read_countries(workspace / "countries.csv") if "countries" in steps else {}
    text, train, chosen = TextSteps(steps, countries), prepared.train, request.chosen(earlier)
    if request.preset == "default" and request.entry.managed.fitted_settings - chosen.keys():
        sample = train.take(range(0, len(train), 1 + len(train) // _SAMPLED_PAIRS)).map_text(text)
        learnt = len(train) - len(train) // len(prepared.fold_numbers)
        fitted = request.entry.managed.defaults_for(settings, sample, learnt, prepared.task)
        settings = replace(settings, **{key: value for key, value in fitted.items() if key not in chosen})
    return Recipe(request.entry, settings, text, extra=request.extra)
