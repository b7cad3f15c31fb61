"""The settings with which fine-tuning an encoder fits on the GPU."""

from collections.abc import Mapping
from typing import Any

from kit.models.pretrained.encoders import Encoder
from kit.workflows.auto.survey import Survey

_USUAL_BATCH_SIZE = 16
# Smaller batches leave a GPU so idle that computing each layer twice is faster.
_LEAST_PLAIN_BATCH_SIZE = 4
# A layer has 12 weights for each unit of `work`. Each has a gradient, Adam's two moments and a copy in 16 bits.
_BYTES_PER_WORK = 12 * 14
# What a layer keeps for each piece and unit of width, as counted for DeBERTa-v3, which keeps most; and its input alone.
_ACTIVATION_BYTES, _INPUT_BYTES = 135, 4
# The rest is for CUDA's libraries, the trained embeddings and gaps between blocks.
_USABLE_SHARE = 0.8


def training_bytes(encoder: Encoder, pieces: int, *, checkpointing: bool) -> int:
    """For a batch of so many word pieces."""
    kept = _ACTIVATION_BYTES + encoder.layers * _INPUT_BYTES if checkpointing else encoder.layers * _ACTIVATION_BYTES
    return encoder.megabytes * 10**6 + _BYTES_PER_WORK * encoder.work + pieces * encoder.width * kept


def fitting_settings(encoder: Encoder, values: Mapping[str, Any], survey: Survey) -> dict[str, object]:
    """What to change in `values`, for the same updates in less memory. It is the least that fits, if any does."""
    whole = values.get("batch_size", _USUAL_BATCH_SIZE)
    sizes = [whole >> halvings for halvings in range(whole.bit_length())]
    ways = [(size, False) for size in sizes if size >= _LEAST_PLAIN_BATCH_SIZE] + [(size, True) for size in sizes]
    for size, checkpointing in ways:
        needed = training_bytes(encoder, size * survey.longest_pair, checkpointing=checkpointing)
        if not survey.gpu_bytes or needed <= _USABLE_SHARE * survey.gpu_bytes:
            break
    smaller: dict[str, object] = {"batch_size": size, "gradient_accumulation": whole // size} if size < whole else {}
    return smaller | ({"gradient_checkpointing": True} if checkpointing else {})
