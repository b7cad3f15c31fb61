"""A step recorded as one CUDA graph for each shape of batch, so that Python launches it with one call."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from accelerate import Accelerator
from torch import cuda
from torch.nn import functional

from kit.training import devices, distributed
from kit.training.batching import Batch
from kit.training.loop_settings import LoopSettings
from kit.training.runtime import CaptureFailed
from kit.training.step import Step


def obstacle_to_capture(settings: LoopSettings) -> str | None:
    """Why no network's step could be captured with these settings on this machine."""
    if not devices.is_asynchronous(devices.process_state().device):
        return "there is no GPU"
    if distributed.size() > 1:
        return "the step is shared by several processes"
    if settings.gradient_accumulation > 1:
        return "gradient_accumulation is above 1"
    return "adagrad counts its steps in Python" if settings.optimizer == "adagrad" else None


def _with_width(batch: Batch, width: int) -> Batch:
    """A copy whose rows are cut or padded to `width`."""
    return {
        name: (functional.pad(values, (0, width - values.shape[1])) if values.ndim == 2 else values).clone()
        for name, values in batch.items()
    }


@dataclass(frozen=True)
class _Recording:
    """The graph always reads the memory of `batch`, and writes that of `loss`."""

    graph: Any
    batch: Batch
    loss: torch.Tensor

    def replay(self, batch: Batch) -> torch.Tensor:
        for name, values in batch.items():
            self.batch[name].copy_(values)
        self.graph.replay()
        return self.loss


class CapturedStep(Step):
    """The loss that it returns holds only until the next call.

    All widths are captured straight after the first step, so a failure costs that one step and never an epoch.
    """

    def __init__(
        self, network: torch.nn.Module, settings: LoopSettings, accelerator: Accelerator, widths: Sequence[int]
    ) -> None:
        super().__init__(network, settings, accelerator)
        self.widths = widths
        self._recordings: dict[int, _Recording] = {}
        self._stream = cuda.Stream()

    def __call__(self, batch: Batch) -> torch.Tensor:
        rows, width = batch["mask"].shape
        if rows != self.settings.batch_size:  # An epoch's short last batch.
            return super().__call__(batch)
        if self._recordings:
            return self._recordings[width].replay(batch)
        with self._on_own_stream():
            loss = super().__call__(batch)  # It makes the optimiser's and scaler's state, which no graph may make anew.
        self._capture([_with_width(batch, width) for width in sorted(self.widths, reverse=True)])
        return loss

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        """Any of torch's errors is put down to the capture, since a bad replay shows only at some later call."""
        while self._recordings:  # Left to the garbage collector, they might be freed during the next run's capture.
            self._recordings.popitem()[1].graph.reset()
        if isinstance(error, RuntimeError):
            while isinstance(error.__context__, RuntimeError):  # Ending a broken capture raises an error of its own.
                error = error.__context__
            cause = str(error).strip().partition("\n")[0]
            raise CaptureFailed(f"the step could not be captured ({cause})") from None

    @contextmanager
    def _on_own_stream(self) -> Iterator[None]:
        """CUDA cannot capture its default stream, and libraries set up their workspace for each stream."""
        self._stream.wait_stream(cuda.current_stream())
        with cuda.stream(self._stream):
            yield
        cuda.current_stream().wait_stream(self._stream)

    def _capture(self, samples: list[Batch]) -> None:
        """Changes no weight: capturing runs nothing, and the gradients of the warm-up are thrown away."""
        with self._on_own_stream():
            for sample in samples:
                self.backward(sample)
                self.optimizer.zero_grad()
        for group in self.optimizer.param_groups:
            group["capturable"] = True
        # A graph leaves nothing behind but its loss, so the narrower ones can reuse the memory of the widest.
        pool = cuda.graph_pool_handle()
        for sample in samples:
            graph = cuda.CUDAGraph()
            with cuda.graph(graph, pool=pool, stream=self._stream):
                loss = super().__call__(sample)
            self._recordings[sample["mask"].shape[1]] = _Recording(graph, sample, loss)
