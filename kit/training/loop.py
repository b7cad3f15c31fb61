"""The one training loop, and prediction in sorted batches.

Every random draw is seeded by the step that makes it. A checkpoint therefore needs no generator state, and a resumed
training ends exactly where an unbroken one does.
"""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from accelerate.utils import gather_object, send_to_device
from torch.utils.data import DataLoader

from kit.core.console import log, progress
from kit.core.failures import KitError, TimeLimitReached
from kit.training import devices
from kit.training.averaging import add_to_average, take_average
from kit.training.batching import Batch, Examples, LengthBatches, sorted_batches
from kit.training.capture import CapturedStep
from kit.training.checkpoints import Position, SaveSchedule, load_checkpoint, save_checkpoint
from kit.training.clock import Clock
from kit.training.loop_settings import LoopSettings
from kit.training.runtime import Runtime, TrainingLog
from kit.training.step import Step
from kit.training.trackers import Track, tracking

_PREDICTION_TOKENS = {"cpu": 2048, "cuda": 16384}
# Processes must agree on when to stop, and on GPUs each vote makes them wait for their device.
_UPDATES_BETWEEN_VOTES = 32
# Reading the loss makes a GPU wait.
_STEPS_BETWEEN_LOGS = 25
# A log gets no bar, so a long run shows its progress there by a line for each epoch.
_LONG_EPOCH_SECONDS = 10


@dataclass
class _Training:
    network: torch.nn.Module
    examples: Examples
    settings: LoopSettings
    seed: int
    runtime: Runtime
    track: Track | None = None

    def __post_init__(self) -> None:
        self.accelerator = devices.new_accelerator(self.runtime.precision, self.settings.gradient_accumulation)
        parts, widths = (self.network, self.settings, self.accelerator), getattr(self.examples, "widths", ())
        self.step = CapturedStep(*parts, widths) if self.runtime.capture == "on" else Step(*parts)
        self.position, self.steps, self.updates, path = Position(), 0, 0, self.runtime.checkpoint
        if path and path.exists():
            self.position = load_checkpoint(path, self.network, self.step.optimizer, self.accelerator.scaler)
            self._say(logging.INFO, f"resuming after {self.position.epoch} of {self.settings.epochs} epochs")
        self.saves = SaveSchedule(self.network, self.runtime.checkpoint_seconds)
        self.clock = Clock(self.position.clock, self.settings.batch_size, self.runtime.allowance, self.runtime.clock)

    @property
    def is_over(self) -> bool:
        return self.position.epoch >= self.settings.epochs or self.clock.share >= 1

    def _say(self, level: int, message: str) -> None:
        if self.accelerator.is_main_process and not self.runtime.quiet:
            log.log(level, f"{self.runtime.title}: {message}")

    def save(self) -> None:
        with self.saves.saving():
            if self.runtime.checkpoint and self.accelerator.is_main_process:
                scaler = self.accelerator.scaler
                save_checkpoint(self.runtime.checkpoint, self.network, self.step.optimizer, scaler, self.position)

    def _loader(self) -> Any:
        seed = (self.seed, self.position.epoch)

        def collate(rows: list[int]) -> Batch:
            return self.examples.batch(np.array(rows), np.random.default_rng((*seed, rows[0] + 1)))

        loader: DataLoader[int] = DataLoader(
            range(len(self.examples.lengths)),  # type: ignore[arg-type]
            batch_sampler=LengthBatches(self.examples.lengths, self.settings.batch_size, np.random.default_rng(seed)),
            collate_fn=collate,
            pin_memory=devices.pins_memory(self.accelerator.device),
        )
        return self.accelerator.prepare(loader)

    def _step_share(self, batches: float, count: int) -> float:
        """The share of all steps that is done after so many of this epoch's `count` batches."""
        return (self.position.epoch + batches / count) / self.settings.epochs

    def _take_step(self, batch: Batch, index: int, count: int) -> torch.Tensor:
        place = (self.seed, self.position.epoch, index, self.accelerator.process_index)
        step_seed = int(np.random.SeedSequence(place).generate_state(1)[0])
        done = max(self._step_share(index + 0.5, count), self.clock.share)
        self.step.prepare(step_seed, self.settings.rate_at(done))
        if self.runtime.on_progress:
            self.runtime.on_progress(self.runtime.title, done)
        loss = self.step(batch)
        if self.settings.average and done > 1 - self.settings.average and self.accelerator.sync_gradients:
            add_to_average(self.step.optimizer)
        self.steps = self.position.epoch * count + index + 1
        if self.track and self.steps % _STEPS_BETWEEN_LOGS == 0:
            self.track({"batch_loss": loss.item(), "learning_rate": self.settings.rate_at(done)}, self.steps)
        return loss

    def _time_is_up(self) -> bool:
        if self.runtime.deadline is None:
            return False
        is_late = time.monotonic() >= self.runtime.deadline
        if self.accelerator.num_processes == 1:
            return is_late
        if devices.is_asynchronous(self.accelerator.device) and self.updates % _UPDATES_BETWEEN_VOTES:
            return False
        if is_late:
            self.accelerator.set_trigger()
        return self.accelerator.check_trigger()

    def epoch(self) -> dict[str, float]:
        position, loader = self.position, self._loader()
        count = batches = len(loader)
        title = f"{self.runtime.title} epoch {position.epoch + 1}/{self.settings.epochs}"
        self.step.wrapped.train()
        # The sum stays on the device, because reading it every step would stall a GPU.
        total = torch.full((), position.loss, device=self.accelerator.device)
        started = time.monotonic() - position.seconds
        hidden = not (self.runtime.draws_own_bars and self.accelerator.is_main_process)
        with progress(title, count, done=position.batches, hidden=hidden) as bar:
            for index, batch in enumerate(loader):
                if index < position.batches:
                    continue
                total += self._take_step(batch, index, count)
                bar.update()
                if self.accelerator.sync_gradients:
                    self.updates += 1
                    self.clock.read(self.steps, self._step_share(index + 1, count))
                    if self.clock.share >= 1:
                        batches = index + 1
                        break
                    stop = self._time_is_up()
                    if stop or self.saves.is_overdue():
                        position.batches, position.loss = index + 1, total.item()
                        position.seconds = time.monotonic() - started
                        self.save()
                    if stop:
                        raise TimeLimitReached(f"{title} was stopped by the time limit")
        if not total.isfinite():
            raise KitError(f"{title}: the loss is not finite; lower learning_rate, or use --precision fp32")
        return {"epoch": position.epoch + 1, "loss": total.item() / batches, "seconds": time.monotonic() - started}

    def finish_epoch(self, row: dict[str, float]) -> None:
        history = [*self.position.history, row]
        self.position = Position(epoch=self.position.epoch + 1, history=history, clock=self.clock.readings)
        if self.saves.is_cheap() or self.saves.is_overdue():
            self.save()
        row = {name: value for name, value in row.items() if value is not None}  # A score may be undefined.
        if self.track:
            self.track(row, self.steps)
        figures = ", ".join(f"{name} {value:.4f}" for name, value in row.items() if name not in ("epoch", "seconds"))
        level = logging.INFO if row["seconds"] >= _LONG_EPOCH_SECONDS else logging.DEBUG
        self._say(level, f"epoch {row['epoch']}/{self.settings.epochs}, {figures}, {row['seconds']:.1f} s")

    def close(self) -> None:
        self.accelerator.unwrap_model(self.step.wrapped, keep_fp32_wrapper=False)
        with suppress(RuntimeError):  # After a failed capture CUDA may refuse this too, which would hide the cause.
            self.accelerator.free_memory()


def train_network(
    network: torch.nn.Module,
    examples: Examples,
    settings: LoopSettings,
    seed: int,
    runtime: Runtime,
    score_epoch: Callable[[int], dict[str, float]] | None = None,
) -> TrainingLog:
    """Train a network whose `forward(batch)` returns the loss."""
    device, strict = devices.process_state().device, getattr(network, "has_repeatable_kernels", False)
    with devices.explaining_memory(settings.batch_size), devices.exact_arithmetic(device, strict=strict):
        training = _Training(network, examples, settings, seed, runtime)
        accelerator = training.accelerator
        try:
            with training.step, tracking(accelerator, runtime, settings) as training.track:
                while not training.is_over:
                    row = training.epoch()
                    # The last epoch is scored by the run's own predictions, and a late run has no time to spare.
                    is_due = training.clock.share <= row["epoch"] / settings.epochs < 1
                    if score_epoch and (is_due or runtime.log_with):
                        row |= score_epoch(int(row["epoch"]))
                    training.finish_epoch(row)
            take_average(training.step.optimizer)
        finally:
            training.close()
    position, name = training.position, devices.describe_device(device, accelerator.num_processes)
    return TrainingLog(history=position.history, clock=position.clock, device=name, threads=torch.get_num_threads())


def predict_rows(
    network: torch.nn.Module,
    forward: Callable[[Batch], torch.Tensor],
    examples: Examples,
    precision: str,
    *,
    with_bar: bool = True,
) -> np.ndarray:
    """A value, or a row of them, for each example. Processes share the batches, and row numbers travel along."""
    state = devices.process_state()
    network.to(state.device).eval()
    batches = sorted_batches(examples.lengths, _PREDICTION_TOKENS.get(state.device.type, 2048))
    mine, parts = batches[state.process_index :: state.num_processes], []
    bar = progress("predicting", len(mine), hidden=not (with_bar and state.is_main_process))
    with devices.inferring(state.device, precision), bar:
        for rows in mine:
            parts.append(
                (rows, forward(send_to_device(examples.batch(rows, None), state.device)).float().cpu().numpy())
            )
            bar.update()
    parts = gather_object(parts)
    values = np.full((len(examples.lengths), *parts[0][1].shape[1:]), np.nan)
    for rows, part in parts:
        values[rows] = part
    return values
