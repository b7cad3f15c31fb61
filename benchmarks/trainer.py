"""The kit beside the stock transformers Trainer: same checkpoint, pairs, batch size and precision.

Each side trains a few epochs and its fastest counts: the first pays for allocating memory, and shared machines stall.

python -m benchmarks.trainer --data DIR --model minilm --pairs 320 --precision fp32 bf16
"""

import argparse
import os
import resource
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers

from kit.core.console import format_table
from kit.data.pairs import Pairs
from kit.data.reading.pair_files import read_training_file
from kit.data.tables import ReadOptions
from kit.members.recipes import make_request
from kit.models import Context
from kit.models.blocks.products import onednn_linear
from kit.models.pretrained.checkpoint_folders import locate_checkpoint
from kit.models.pretrained.loading import load_config, load_pretrained, load_tokenizer
from kit.training.devices import gpu_count, onednn_beats_mkl, process_state
from kit.training.pool import Job, Worker
from kit.training.runtime import Runtime

TRAINER, GROUPED, COMPILED = "Trainer", "Trainer, grouped by length", "Trainer, compiled"
KIT, CAPTURED = "kit", "kit, captured"


class _Stopwatch(transformers.TrainerCallback):
    seconds = float("inf")

    def on_epoch_begin(self, *_: Any, **__: Any) -> None:
        self.start = time.monotonic()

    def on_epoch_end(self, *_: Any, **__: Any) -> None:
        if gpu_count():
            torch.cuda.synchronize()
        self.seconds = min(self.seconds, time.monotonic() - self.start)


def new_model(model: str, values: dict[str, Any], **runtime: Any) -> Any:
    request = make_request(model, "default", None, values)
    return request.entry.new_model(request.settings(), Runtime(**runtime))


@dataclass(frozen=True)
class Race:
    """What all sides share. `values` are settings of `model`."""

    model: str
    values: dict[str, Any]
    pairs: Pairs = field(repr=False)
    precision: str
    compiler: str = "inductor"

    def run(self, side: str) -> dict[str, float]:
        """A CPU's peak memory is that of the process so far, so a fair one takes a new process for each side."""
        capture = "on" if side == CAPTURED else "off"
        model = new_model(self.model, self.values, precision=self.precision, capture=capture)
        settings, folder = model.settings, locate_checkpoint(model.settings.checkpoint)
        tokenizer = load_tokenizer(folder)
        encoded = tokenizer(self.pairs.first, self.pairs.second, truncation=True, max_length=settings.max_length)
        if gpu_count():
            torch.cuda.reset_peak_memory_stats()
        if side in (KIT, CAPTURED):
            model.fit(self.pairs, Context())
            seconds = min(row["seconds"] for row in model.log.history)
        else:
            seconds = self._trainer_seconds(side, settings, encoded)
        config = load_config(folder, settings.layers)
        layer_weights = config.hidden_size * (4 * config.hidden_size + 2 * config.intermediate_size)
        operations = 6 * config.num_hidden_layers * layer_weights * sum(map(len, encoded["input_ids"]))
        host_peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        return {
            "pairs_a_second": len(self.pairs) / seconds,
            "ms_a_step": 1000 * seconds * settings.batch_size / len(self.pairs),
            "gflops": operations / seconds / 1e9,
            "peak_gib": (torch.cuda.max_memory_allocated() if gpu_count() else host_peak) / 2**30,
        }

    def _trainer_seconds(self, side: str, settings: Any, encoded: Any) -> float:
        os.environ.pop("CUBLAS_WORKSPACE_CONFIG", None)  # The kit sets it for an old torch. It would slow this side.
        folder, watch = locate_checkpoint(settings.checkpoint), _Stopwatch()
        kind = transformers.AutoModelForSequenceClassification
        model = load_pretrained(kind, folder, layers=settings.layers, num_labels=2)
        labels = enumerate(self.pairs.labels.tolist())
        rows = [{key: encoded[key][row] for key in encoded} | {"label": label} for row, label in labels]
        # Kaggle's transformers 5.0 has only the older argument.
        is_old = hasattr(transformers.TrainingArguments, "group_by_length")
        grouped = {"group_by_length": True} if is_old else {"train_sampling_strategy": "group_by_length"}
        compiled = {"torch_compile": True, "torch_compile_backend": self.compiler}
        with tempfile.TemporaryDirectory() as scratch:
            arguments = transformers.TrainingArguments(
                scratch,
                per_device_train_batch_size=settings.batch_size,
                num_train_epochs=settings.epochs,
                bf16=self.precision == "bf16",
                fp16=self.precision == "fp16",
                use_cpu=not gpu_count(),
                save_strategy="no",
                report_to="none",
                disable_tqdm=True,
                **{TRAINER: {}, GROUPED: grouped, COMPILED: compiled}[side],
            )
            trainer = transformers.Trainer(
                model, arguments, train_dataset=rows, processing_class=load_tokenizer(folder), callbacks=[watch]
            )
            trainer.remove_callback(transformers.PrinterCallback)
            trainer.train()
        return watch.seconds


def _in_a_new_process(race: Race, side: str) -> dict[str, float]:
    with Worker({}) as worker:
        worker.submit(job := Job(side, partial(race.run, side)))
        worker.wait()
    if job.error:
        raise job.error
    return job.result


def matmul_rate(precision: str = "fp32", seconds: float = 0.4, product: Callable[..., Any] = torch.matmul) -> float:
    """Measured floating-point operations a second, on a product of the size that a transformer layer has."""
    device = process_state().device
    rows = 32768 if device.type == "cuda" else 768
    dtype = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}[precision]
    draws = torch.Generator().manual_seed(0)
    left, right = (torch.randn(shape, generator=draws).to(device, dtype) for shape in ((rows, 768), (768, 1536)))
    times, end = list[float](), time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or len(times) < 3:
        product(left, right)[0, 0].item()
        times.append(time.perf_counter() - start)
    return 2 * rows * 768 * 1536 / sorted(times)[len(times) // 4]


def _product_rates(precision: str) -> list[float]:
    """In GFLOP/s: that of torch's own products, and oneDNN's where the kit takes that instead."""
    rates = [matmul_rate(precision)]
    if precision == "fp32" and not gpu_count() and onednn_beats_mkl():
        rates.append(matmul_rate(product=lambda left, right: onednn_linear(left, right.T)))
    return [rate / 1e9 for rate in rates]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--data", type=Path, required=True, help="a folder with train.csv")
    parser.add_argument("--model", default="minilm", choices=("minilm", "mbert"))
    parser.add_argument("--checkpoint", help="a folder, in place of the model's checkpoint on the hub")
    parser.add_argument("--pairs", type=int, default=320)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--precision", nargs="+", default=["fp32"], choices=("fp32", "bf16", "fp16"))
    options = parser.parse_args()
    values = {"epochs": options.epochs, "batch_size": options.batch_size}
    values |= {"checkpoint": options.checkpoint} if options.checkpoint else {}
    pairs = read_training_file(options.data / "train.csv", ReadOptions()).pairs.take(range(options.pairs))
    rows = []
    for precision in options.precision:
        race, results, rates = Race(options.model, values, pairs, precision), {}, []
        for side in (TRAINER, GROUPED, KIT):
            results[side] = _in_a_new_process(race, side)
            rates.append(_product_rates(precision))
        best_rates = [max(measured) for measured in zip(*rates, strict=True)]
        for side, result in results.items():
            speed, times = result["pairs_a_second"], result["pairs_a_second"] / results[TRAINER]["pairs_a_second"]
            shares = ", ".join(f"{result['gflops'] / rate:.0%} of {rate:.0f}" for rate in best_rates)
            rows.append([side, precision, f"{speed:.1f}", f"{times:.2f}", f"{result['peak_gib']:.2f}", shares])
    titles = ["", "precision", "pairs a second", "times the Trainer", "peak GiB", "share of torch's, oneDNN's GFLOP/s"]
    print(format_table(titles, rows))


if __name__ == "__main__":
    main()
