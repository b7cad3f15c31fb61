"""A training's state in one safetensors file, replaced atomically, so that a kill leaves the last one whole."""

import errno
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import save_file

from kit.core.files import staged
from kit.training.clock import Reading
from kit.workspace.checkpoints import opened_checkpoint

_MOST_TIME_SPENT_SAVING = 0.05
_NEGLIGIBLE_SECONDS = 0.05
# An optimistic write speed, so that the first checkpoint is saved and timed.
_ASSUMED_BYTES_PER_SECOND = 1e9


@dataclass
class Position:
    """How far a training has come. `batches`, `loss` and `seconds` are those of the unfinished epoch."""

    epoch: int = 0
    batches: int = 0
    loss: float = 0.0
    seconds: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)
    clock: list[Reading] = field(default_factory=list)


def save_tensors(tensors: dict[str, torch.Tensor], path: Path, metadata: dict[str, str] | None = None) -> None:
    with staged(path) as draft:
        try:
            save_file({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, draft, metadata)
        except SafetensorError as error:
            raise OSError(errno.EIO, f"cannot write {path}: {error}") from None


def _trained(network: torch.nn.Module) -> dict[str, torch.nn.Parameter]:
    return {name: weights for name, weights in network.named_parameters() if weights.requires_grad}


class SaveSchedule:
    """When a checkpoint is worth its time. mBERT's is 1 GB, and an epoch on a GPU may take only seconds."""

    def __init__(self, network: torch.nn.Module, longest_gap: float) -> None:
        size = 3 * sum(weights.nbytes for weights in _trained(network).values())  # With Adam's two moments.
        self._cost, self._saved_at = size / _ASSUMED_BYTES_PER_SECOND, time.monotonic()
        self._longest_gap = longest_gap

    def is_cheap(self) -> bool:
        """Beside the work since the last one."""
        return self._cost < max(_NEGLIGIBLE_SECONDS, _MOST_TIME_SPENT_SAVING * (time.monotonic() - self._saved_at))

    def is_overdue(self) -> bool:
        return time.monotonic() - self._saved_at > self._longest_gap

    @contextmanager
    def saving(self) -> Iterator[None]:
        started = time.monotonic()
        yield
        self._saved_at = time.monotonic()
        self._cost = self._saved_at - started


def save_checkpoint(path: Path, network: torch.nn.Module, optimizer: Any, scaler: Any, position: Position) -> None:
    tensors: dict[str, torch.Tensor] = {f"network/{name}": weights for name, weights in _trained(network).items()}
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{name}": value for name, value in state.items()}
    state = {"position": asdict(position), "scaler": scaler.state_dict() if scaler else None}
    save_tensors(tensors, path, {"state": json.dumps(state)})


def load_checkpoint(path: Path, network: torch.nn.Module, optimizer: Any, scaler: Any) -> Position:
    moments: dict[int, dict[str, torch.Tensor]] = {}
    with opened_checkpoint(path, "pt") as (file, state), torch.no_grad():
        for name, weights in _trained(network).items():
            weights.copy_(file.get_tensor(f"network/{name}"))
        for kind, *place in (key.split("/") for key in list(file.keys())):
            if kind == "optimizer":
                moments.setdefault(int(place[0]), {})[place[1]] = file.get_tensor("/".join([kind, *place])).clone()
    optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
    if scaler and state["scaler"]:
        scaler.load_state_dict(state["scaler"])
    return Position(**state["position"])
