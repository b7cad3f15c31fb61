"""`auto --checkpoint`: the user's choices, described like the kit's own encoders."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kit.core.files import hash_values
from kit.models.pretrained.checkpoint_folders import locate_checkpoint, weight_files
from kit.models.pretrained.encoders import ENCODERS, Encoder
from kit.workflows.auto.trials import is_at_hand
from kit.workspace.layout import Workspace, as_name
from kit.workspace.runs import load_run, run_keys

_LONGEST_NAME = 60
_BASE_SIZE = Encoder("", "", "own", (), 12, 768, 440)


def own_encoders(workspace: Workspace, checkpoints: Sequence[str], *, download: bool) -> list[Encoder]:
    """One that cannot be had is refused now, before any time is spent."""
    encoders: list[Encoder] = []
    for given in checkpoints:
        folder = Path(given).expanduser()
        checkpoint = str(folder.resolve()) if folder.is_dir() else given
        name = as_name(Path(checkpoint).name)[:_LONGEST_NAME]
        # A name that has runs goes on with their checkpoint, so two checkpoints must not share one.
        stored = [load_run(workspace, key).recipe["settings"] for key in run_keys(workspace, f"tuned-{name}")[:1]]
        namesakes = [one.checkpoint for one in (*ENCODERS, *encoders) if one.name == name]
        if {*namesakes, *(settings.get("checkpoint") for settings in stored)} - {checkpoint}:
            name += f"-{hash_values(checkpoint)[:6]}"
        if all(encoder.checkpoint != checkpoint for encoder in encoders):
            encoders.append(replace(_described(checkpoint, download), name=name, checkpoint=checkpoint, use="own"))
    return encoders


def _described(checkpoint: str, download: bool) -> Encoder:
    from kit.models.pretrained.loading import load_config

    if not (download or is_at_hand(checkpoint)):
        return next((encoder for encoder in ENCODERS if encoder.checkpoint == checkpoint), _BASE_SIZE)
    folder = locate_checkpoint(checkpoint)
    config = load_config(folder).get_text_config()
    stored = sum(file.stat().st_size for file in weight_files(folder)) // 10**6
    return replace(
        _BASE_SIZE,
        layers=getattr(config, "num_hidden_layers", _BASE_SIZE.layers),
        width=getattr(config, "hidden_size", _BASE_SIZE.width),
        megabytes=stored * (2 if "16" in str(config.dtype) else 1),
    )
