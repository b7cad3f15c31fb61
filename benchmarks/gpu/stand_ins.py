"""What lets a CPU take the kit's GPU branches: a CUDA graph made of recorded operations, and a loss scaler."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from kit.training import capture, devices, pool


def reads_the_device(operation: Any, arguments: tuple[Any, ...]) -> bool:
    """Whether Python needs values from the device before it can go on: for a number, or for the size of a result."""
    if operation.overloadpacket in (torch.ops.aten.index, torch.ops.aten.index_put, torch.ops.aten.index_put_):
        return any(index is not None and index.dtype == torch.bool for index in arguments[1])
    return not {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}.isdisjoint(operation.tags)


def takes_host_data(operation: Any) -> bool:
    """A tensor made of Python's or NumPy's values. Copying it to a GPU waits for all that is queued there."""
    return operation is torch.ops.aten.lift_fresh.default


def _tensors(values: Any) -> list[torch.Tensor]:
    return [value for value in tree_leaves(values) if isinstance(value, torch.Tensor)]


def _written(operation: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> list[torch.Tensor]:
    declared = operation._schema.arguments
    given = dict(zip((argument.name for argument in declared), arguments, strict=False)) | options
    return _tensors([given.get(each.name) for each in declared if each.alias_info and each.alias_info.is_write])


class RecordedGraph(TorchDispatchMode):
    """Keeps a CUDA graph's rules. Capturing changes nothing and may not wait. A replay runs no Python of the step: it
    repeats each operation on the same memory, with the same Python numbers, and only random draws are new."""

    def __init__(self) -> None:
        super().__init__()
        self._calls: list[tuple[Any, ...]] = []
        self._overwritten: list[tuple[torch.Tensor, torch.Tensor]] = []

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if reads_the_device(operation, args) or takes_host_data(operation):
            raise RuntimeError(f"{operation} is not permitted when a stream is capturing")
        if operation.is_view or torch.Tag.inplace_view in operation.tags or operation.namespace == "profiler":
            return operation(*args, **kwargs)
        self._overwritten += [(tensor.detach(), tensor.clone()) for tensor in _written(operation, args, kwargs)]
        result = operation(*args, **kwargs)
        self._calls.append((operation, *tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs, result))))
        return result

    @contextmanager
    def capturing(self, pool: object, stream: object) -> Iterator[None]:
        with self:
            yield
        while self._overwritten:
            tensor, before = self._overwritten.pop()
            tensor.data.copy_(before)

    def reset(self) -> None:
        self._calls.clear()

    @torch.no_grad()
    def replay(self) -> None:
        for operation, arguments, options, results in self._calls:
            for place, value in zip(_tensors(results), _tensors(operation(*arguments, **options)), strict=True):
                if place.data_ptr() != value.data_ptr():
                    place.copy_(value)


@contextmanager
def on_a_gpu() -> Iterator[None]:
    """A real one if there is one. Otherwise the CPU takes every branch that a GPU would."""
    if devices.gpu_count():
        yield
        return
    stream = SimpleNamespace(wait_stream=lambda other: None)
    cuda = SimpleNamespace(
        CUDAGraph=RecordedGraph,
        graph=RecordedGraph.capturing,
        graph_pool_handle=object,
        Stream=lambda: stream,
        current_stream=lambda: stream,
        stream=nullcontext,
    )
    with (
        mock.patch.object(capture, "cuda", cuda),
        mock.patch.object(devices, "is_asynchronous", lambda device: True),
        mock.patch.object(devices, "free_gpu_memory", lambda: 16 * 2**30),
        mock.patch.object(pool, "visible_gpus", lambda: [""]),  # A worker that is given it sees no GPU.
    ):
        yield


@contextmanager
def overflowing_fp16() -> Iterator[list[Any]]:
    """Trainings use fp16, with a scale that grows so fast that it overflows every few steps. Gives their scalers."""
    scalers, new_accelerator = [], devices.new_accelerator

    def with_a_reckless_scaler(precision: str, accumulation: int) -> Any:
        accelerator = new_accelerator("fp16", accumulation)
        growth = {"growth_factor": 2.0**12, "backoff_factor": 2.0**-24, "growth_interval": 2}
        accelerator.scaler = torch.amp.GradScaler(accelerator.device.type, init_scale=1.0, **growth)
        accelerator.native_amp = True  # Accelerate gives a CPU neither.
        scalers.append(accelerator.scaler)
        return accelerator

    with mock.patch.object(devices, "new_accelerator", with_a_reckless_scaler):
        yield scalers
