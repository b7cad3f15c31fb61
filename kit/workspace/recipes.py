"""Recipes as runs and studies record them: when two are the same, and how they differ."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kit.workspace.records import Record

RecipeRecord = Mapping[str, Any]
CLASS_PREFIX = "class:"


@dataclass(frozen=True, kw_only=True)
class TrainingRecord(Record):
    """What a run and a study share. `asked` has the preset, and the keys of the settings that the user gave."""

    recipe: dict[str, Any]
    hashes: dict[str, str]
    asked: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.recipe.get("model"), str) or not isinstance(self.recipe.get("settings"), dict):
            raise TypeError("a recipe needs a model and its settings")


def _extra_pairs(recipe: RecipeRecord) -> str:
    extra = recipe.get("extra")
    return f"{extra['pairs']:,} with the hash {extra['sha256'][:8]}" if extra else "none"


def _teachers(recipe: RecipeRecord) -> str:
    teachers = recipe.get("pseudo", {}).get("teachers", {})
    return " ".join(f"{seed} (recipe {sha[:8]})" for seed, sha in sorted(teachers.items())) or "none"


def differences(old: RecipeRecord, new: RecipeRecord, *, sources_known: bool = True) -> list[str]:
    """How two recipes differ. A pretrained file that only moved, and a setting that one lacks, are no difference."""
    if old["model"] != new["model"]:
        return [f"model: {old['model']} -> {new['model']}"]
    old_source, new_source = old.get("source", {}), new.get("source", {})
    found = [
        f"{key}: {old['settings'][key]} -> {value}"
        for key, value in new["settings"].items()
        if old["settings"].get(key, value) != value
        and not (key in old_source and (not sources_known or old_source[key] == new_source.get(key)))
    ]
    if not found and old.get("text") != new.get("text"):
        found.append("the text steps or the table of countries")
    if not found and sources_known:
        changed = [key for key in old_source if old_source[key] != new_source.get(key)]
        found += [f"the content of the {'class' if is_class(old) else key}" for key in changed]
    for title, describe in (("extra pairs", _extra_pairs), ("teachers", _teachers)):
        if describe(old) != describe(new):
            found.append(f"{title}: {describe(old)} -> {describe(new)}")
    return found


def without_places(recipe: RecipeRecord) -> dict[str, Any]:
    """Where a checkpoint or embeddings lie does not matter: the next notebook may mount them elsewhere."""
    settings = {key: value for key, value in recipe["settings"].items() if key not in recipe.get("source", {})}
    return {**recipe, "settings": settings}


def is_class(recipe: RecipeRecord) -> bool:
    """Whether the model was a class with no file of its own, so that no command line can name it."""
    return recipe["model"].startswith(CLASS_PREFIX)
