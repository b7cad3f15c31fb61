"""One training step: forward, backward, clipping and the optimiser, all through Accelerate."""

from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator

from kit.training import devices
from kit.training.batching import Batch, split_batch
from kit.training.loop_settings import LoopSettings


def _new_optimizer(network: torch.nn.Module, settings: LoopSettings, device: torch.device) -> torch.optim.Optimizer:
    """A network may have `rate_shares`, which gives some of its weights a share of the learning rate."""
    shares: dict[torch.nn.Parameter, float] = getattr(network, "rate_shares", dict)()
    trained = [(weights, shares.get(weights, 1.0)) for weights in network.parameters() if weights.requires_grad]
    groups = [
        {
            "params": [weights for weights, own in trained if own == share and (weights.ndim > 1) == is_matrix],
            "weight_decay": settings.weight_decay if is_matrix else 0.0,
            "rate_share": share,
        }
        for share in sorted({share for _, share in trained})
        for is_matrix in (True, False)
    ]
    if settings.optimizer == "adagrad":
        return torch.optim.Adagrad(groups, settings.learning_rate, initial_accumulator_value=1.0)
    kind = torch.optim.AdamW if settings.optimizer == "adamw" else torch.optim.Adam
    # Only a fused optimiser can skip an overflowing fp16 step without asking the device.
    return kind(groups, settings.learning_rate, eps=settings.epsilon, fused=devices.fuses_optimizer(device))


class Step:
    """`prepare` sets all that differs between steps but the batch, so that a call can be recorded and replayed.

    Steps are taken inside a `with` block, at whose end such recordings are freed.
    """

    def __init__(self, network: torch.nn.Module, settings: LoopSettings, accelerator: Accelerator) -> None:
        self.settings, self.accelerator, device = settings, accelerator, accelerator.device
        optimizer = _new_optimizer(network.to(device), settings, device)
        self.wrapped, self.optimizer = accelerator.prepare(network, optimizer)
        asynchronous = devices.is_asynchronous(device)
        # On a CPU, a network with `tokens_at_once` takes a long batch in parts: the same gradient in less memory.
        self._tokens_at_once = 0 if asynchronous else getattr(network, "tokens_at_once", 0)
        self._shares: Any = np.array([group["rate_share"] for group in optimizer.param_groups])
        # A replay would keep a Python number for ever. Eager steps read a tensor too, so that both round alike.
        if asynchronous and optimizer.defaults.get("fused"):
            self._shares = torch.tensor(self._shares, dtype=torch.float32, device=device)
        self._rates = self._shares * 0

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        pass

    def prepare(self, seed: int, rate: float) -> None:
        torch.default_generator.manual_seed(seed)
        if self.accelerator.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        self._rates[:] = self._shares * rate
        for group, held in zip(self.optimizer.param_groups, self._rates, strict=True):
            group["lr"] = held

    def __call__(self, batch: Batch) -> torch.Tensor:
        """The batch's loss, left on the device."""
        with self.accelerator.accumulate(self.wrapped):
            loss = self.backward(batch)
            if self.settings.clip_norm and self.accelerator.sync_gradients:
                self.accelerator.clip_grad_norm_(self.wrapped.parameters(), self.settings.clip_norm)
            self.optimizer.step()
            self.optimizer.zero_grad()
        return loss

    def backward(self, batch: Batch) -> torch.Tensor:
        parts = split_batch(batch, self._tokens_at_once) if self._tokens_at_once else [(1.0, batch)]
        losses = []
        for share, part in parts:
            with nullcontext() if part is parts[-1][1] else self.accelerator.no_sync(self.wrapped):
                loss = share * self.wrapped(part)
                self.accelerator.backward(loss)
            losses.append(loss.detach())
        return sum(losses[1:], losses[0])
