"""The choices that depend on the hardware."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator, PartialState
from accelerate.state import AcceleratorState
from accelerate.utils import DataLoaderConfiguration, DistributedDataParallelKwargs
from torch.nn.attention import SDPBackend, sdpa_kernel

from kit.core.console import log
from kit.core.failures import InputError, OutOfMemory, is_lack_of_memory

_CPUINFO = Path("/proc/cpuinfo")


def gpu_count() -> int:
    """Of the GPUs that can be used."""
    forced_cpu = os.environ.get("ACCELERATE_USE_CPU", "").lower() in ("1", "true")
    listed = 0 if forced_cpu else torch.cuda.device_count()
    return listed if listed and gpu_works() else 0


@cache
def gpu_works() -> bool:
    """torch also lists a GPU whose driver is too old, or that it has no kernels for. Only using it tells."""
    try:
        values = torch.ones((8, 8), device=f"cuda:{int(os.environ.get('LOCAL_RANK', 0)) % torch.cuda.device_count()}")
        (values @ values).sum().item()
    except Exception as error:  # torch raises several unrelated kinds here.
        reason = str(error).strip().partition("\n")[0]
        log.warning(f"the GPU cannot be used with torch {torch.__version__}, so the CPU takes its place: {reason}")
        return False
    return True


def process_state() -> PartialState:
    # Without cpu=True, launched CPU processes would each train alone on all the data.
    return PartialState(cpu=not gpu_count())


def _cpu_features(cpuinfo: Path) -> set[str]:
    return set(cpuinfo.read_text().split()) if cpuinfo.exists() else set()


def cpu_has_bf16(cpuinfo: Path = _CPUINFO) -> bool:
    return not {"avx512_bf16", "amx_bf16", "bf16"}.isdisjoint(_cpu_features(cpuinfo))


@cache
def onednn_beats_mkl(cpuinfo: Path = _CPUINFO) -> bool:
    """MKL leaves AMD's AVX-512 unused. Timing the two would let a resumed run choose, and so round, differently."""
    return torch.backends.mkldnn.is_available() and {"AuthenticAMD", "avx512f"} <= _cpu_features(cpuinfo)


def choose_precision(asked: str, *, large_network: bool) -> str:
    """`auto` takes a 16-bit type only where it is native, and only for networks that are large enough to gain."""
    if asked == "fp16" and not gpu_count():
        raise InputError("--precision fp16 needs a GPU; use auto, fp32 or bf16")
    if asked != "auto":
        return asked
    if not large_network:
        return "fp32"
    if not gpu_count():
        return "bf16" if cpu_has_bf16() else "fp32"
    if torch.cuda.is_bf16_supported(including_emulation=False):
        return "bf16"
    return "fp16" if torch.cuda.get_device_capability() >= (7, 0) else "fp32"


def nearest_precision(trained: str) -> str:
    """A run's own precision repeats its encoder's states exactly. A machine that lacks it takes fp32."""
    is_native = gpu_count() if trained == "fp16" else trained == choose_precision("auto", large_network=True)
    return trained if is_native else "fp32"


def is_asynchronous(device: torch.device) -> bool:
    """Whether Python only queues work for it. Then a wait or a new shape costs time, and padding hardly any."""
    return device.type != "cpu"


def free_gpu_memory() -> int:
    """In bytes, on the visible GPU that has least."""
    return min(torch.cuda.mem_get_info(index)[0] for index in range(gpu_count()))


@contextmanager
def explaining_memory(batch_size: int | None = None) -> Iterator[None]:
    """`batch_size` is given while training. Other work sizes its batches itself."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_lack_of_memory(error):
            raise
        advice = "End other programs that use the memory, or lower max_length or max_words"
        if batch_size and batch_size > 1:
            advice = (
                f"Lower batch_size and raise gradient_accumulation by the same factor, as in `--set "
                f"batch_size={batch_size // 2} gradient_accumulation=2`, or lower max_length or max_words"
            )
        raise OutOfMemory(f"out of memory{f' at batch_size {batch_size}' if batch_size else ''}. {advice}") from None


def pins_memory(device: torch.device) -> bool:
    return device.type == "cuda"


def fuses_optimizer(device: torch.device) -> bool:
    return device.type in ("cpu", "cuda")


def describe_device(device: torch.device, processes: int) -> str:
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"
    return name if processes == 1 else f"{processes} x {name}"


def new_accelerator(precision: str, accumulation: int) -> Accelerator:
    # Accelerate keeps one precision per process unless its state is cleared, as transformers' Trainer also does.
    AcceleratorState._reset_state()
    return Accelerator(
        cpu=not gpu_count(),
        mixed_precision="no" if precision == "fp32" else precision,
        gradient_accumulation_steps=accumulation,
        dataloader_config=DataLoaderConfiguration(non_blocking=bool(gpu_count())),
        kwargs_handlers=[DistributedDataParallelKwargs(broadcast_buffers=False)],
    )


@contextmanager
def exact_arithmetic(device: torch.device, *, strict: bool = False) -> Iterator[None]:
    """Ask a GPU to repeat its results, and keep fp32 at full precision: cuDNN would round it to TF32.

    Only with `strict` does attention repeat its gradients, but then a kernel that cannot repeat itself is an error.
    """
    if device.type != "cuda":
        yield
        return
    # Later releases repeat their results without it, and some parse it anew for every matrix product.
    if torch.__version__ < "2.10":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    deterministic: Any = torch.utils.deterministic  # Its setting is a property that type checkers cannot see.
    was_on = torch.are_deterministic_algorithms_enabled()
    only_warned = torch.is_deterministic_algorithms_warn_only_enabled()
    filled, deterministic.fill_uninitialized_memory = deterministic.fill_uninitialized_memory, False
    torch.use_deterministic_algorithms(True, warn_only=not strict)
    try:
        with (
            torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False),
            # cuDNN's attention plans anew for every shape, and batches come in many.
            sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", "Memory Efficient attention defaults to a non-deterministic")
            # An epoch's short last batch is never captured.
            warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")
            yield
    finally:
        torch.use_deterministic_algorithms(was_on, warn_only=only_warned)
        deterministic.fill_uninitialized_memory = filled


@contextmanager
def inferring(device: torch.device, precision: str = "fp32") -> Iterator[None]:
    dtype = torch.float16 if precision == "fp16" else torch.bfloat16
    autocast = torch.autocast(device.type, dtype, enabled=precision != "fp32")
    with explaining_memory(), torch.no_grad(), exact_arithmetic(device), autocast:
        yield
