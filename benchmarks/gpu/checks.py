"""Whether the GPU's path computes what it should. Each check gives what it saw, and whether it `passed`."""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from logging.handlers import BufferingHandler
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np
import pandas
import torch

from benchmarks.gpu.stand_ins import on_a_gpu, overflowing_fp16
from kit import api
from kit.core.console import log
from kit.core.failures import TimeLimitReached
from kit.data.pairs import Pairs
from kit.models import Context
from kit.models.transformer import CrossEncoder, MiniLm
from kit.training import capture, devices, loop
from kit.training.batching import Batch

# Makes an untrained transformer model with the given fields of its runtime.
NewModel = Callable[..., Any]


def _fitted(model: Any, pairs: Pairs) -> dict[str, torch.Tensor]:
    """Its weights and each epoch's loss."""
    model.fit(pairs, Context())
    losses = torch.tensor([row["loss"] for row in model.log.history])
    return {name: weights.cpu() for name, weights in model.network.state_dict().items()} | {"losses": losses}


def _compared(one: dict[str, torch.Tensor], other: dict[str, torch.Tensor]) -> dict[str, Any]:
    difference = torch.stack([(one[name] - other[name]).abs().max() for name in one]).max().item()
    return {"passed": difference == 0, "largest_difference": difference}


def _stopped_and_resumed(new_model: NewModel, pairs: Pairs) -> dict[str, torch.Tensor]:
    """The loop's clock shows the share of the training that is done, so the time limit falls inside a late epoch."""
    shares = [0.0]
    with tempfile.TemporaryDirectory() as scratch:
        options = {"capture": "on", "checkpoint": Path(scratch) / "checkpoint.safetensors"}
        with mock.patch.object(loop, "time", SimpleNamespace(monotonic=lambda: shares[-1])), suppress(TimeLimitReached):
            new_model(deadline=0.6, on_progress=lambda _, share: shares.append(share), **options).fit(pairs, Context())
            raise AssertionError("the time limit did not stop the training")
        return _fitted(new_model(**options), pairs)


def _counting_replays() -> Any:
    graph = capture.cuda.CUDAGraph
    return mock.patch.object(graph, "replay", autospec=True, side_effect=graph.replay)


def replay_equals_eager(new_model: NewModel, pairs: Pairs) -> dict[str, Any]:
    with _counting_replays() as replay:
        outcome = _compared(_fitted(new_model(capture="off"), pairs), _fitted(new_model(capture="on"), pairs))
    return outcome | {"passed": outcome["passed"] and replay.called, "replays": replay.call_count}


def resumed_replay_equals_eager_through_overflows(new_model: NewModel, pairs: Pairs) -> dict[str, Any]:
    scales: list[float] = []
    with overflowing_fp16() as scalers, _counting_replays() as replay:
        eager = new_model(capture="off", on_progress=lambda *_: scales.append(scalers[0].get_scale()))
        outcome = _compared(_fitted(eager, pairs), _stopped_and_resumed(new_model, pairs))
    overflows = sum(after < before for before, after in pairwise(scales))
    ends_alike = scalers[0].state_dict() == scalers[-1].state_dict()
    passed = outcome["passed"] and ends_alike and replay.called and overflows > 0
    return outcome | {"passed": passed, "replays": replay.call_count, "overflows": overflows}


def padded_path_equals_the_stock_model(new_model: NewModel, pairs: Pairs) -> dict[str, Any]:
    """Logits and gradients of one batch, in fp32 and without dropout."""
    model, pairs = new_model(precision="fp32"), pairs.take(range(16))
    model.fit(pairs, Context())
    encoded = model.tokenizer(pairs.first, pairs.second, padding=True, pad_to_multiple_of=8, return_tensors="pt")
    batch = {"ids": encoded["input_ids"], "segments": encoded["token_type_ids"], "mask": encoded["attention_mask"] > 0}
    batch["labels"] = torch.from_numpy(pairs.labels).float()
    network, device = model.network.eval(), devices.process_state().device
    batch = {name: values.to(device) for name, values in batch.items()}

    def logits_and_gradients(*, fast: bool) -> dict[str, torch.Tensor]:
        network.fast, named = fast, dict(network.named_parameters())
        gradients = torch.autograd.grad(network(batch), list(named.values()))
        return dict(zip(named, gradients, strict=True)) | {"logits": network.logits(batch)}

    with devices.exact_arithmetic(device):
        outcome = _compared(logits_and_gradients(fast=True), logits_and_gradients(fast=False))
    return outcome | {"passed": outcome["largest_difference"] < 1e-4}


class _Waiting(CrossEncoder):
    def forward(self, batch: Batch) -> torch.Tensor:
        loss = super().forward(batch)
        loss.item()
        return loss


class Uncapturable(MiniLm):
    """Its step reads the loss, which no capture allows."""

    def _open(self, folder: Path) -> None:
        super()._open(folder)
        self.network.__class__ = _Waiting

    def obstacle_to_capture(self) -> str | None:
        with on_a_gpu():  # A worker starts without the stand-ins.
            return super().obstacle_to_capture()

    def fit(self, pairs: Pairs, context: Context) -> None:
        with on_a_gpu():
            super().fit(pairs, context)


def out_of_fold(workspace: Path, name: str) -> np.ndarray:
    return pandas.read_csv(workspace / f"folds/{name}/seed0/fold0/oof.csv")["probability"].to_numpy()


def failed_capture_goes_on_eagerly(workspace: Path, settings: dict[str, Any]) -> dict[str, Any]:
    """Through `train` and its workers, as a user would meet it."""
    options: dict[str, Any] = {"fold": 0, "settings": settings, "weights": False, "workspace": workspace}
    api.train("minilm", name="eager", **options)
    log.addHandler(said := BufferingHandler(100))
    try:
        api.train(f"{__file__}:Uncapturable", name="uncapturable", capture="on", **options)
    finally:
        log.removeHandler(said)
    fell_back = any("going on with eager steps" in record.getMessage() for record in said.buffer)
    difference = float(np.abs(out_of_fold(workspace, "eager") - out_of_fold(workspace, "uncapturable")).max())
    return {"passed": fell_back and difference < 1e-4, "fell_back": fell_back, "largest_difference": difference}
