"""How long a candidate would take here: its declared cost, at the speeds that this machine shows."""

import time
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from kit.data.augment import augment
from kit.members.recipes import make_recipe
from kit.models import Context
from kit.models.base.cost import Cost, Workload
from kit.training.runtime import Runtime
from kit.workflows.auto.candidates import Candidate
from kit.workspace.layout import Workspace
from kit.workspace.prepared import Prepared
from kit.workspace.runs import Run

# The share of the matrix-multiply rate that a transformer reaches.
_CPU_EFFICIENCY, _GPU_EFFICIENCY = 0.7, 0.2
# With no backward pass and no optimiser, an encoder comes nearer to that rate.
_GAIN_IN_READING = 1.2
# 16-bit products on a CPU are so fast that the rest of a step decides.
_CPU_GAIN_FROM_16_BITS = 1.8
_GPU_SECONDS_PER_STEP = 0.085
_SECONDS_PER_RUN = 1.5
_PROBED_PAIRS = 512
_SAFETY = 1.05


def probe(workspace: Workspace, prepared: Prepared, candidate: Candidate, rows: int) -> float:
    """Seconds per training pair in the fastest epoch of a real, small fit. An even smaller one pays for imports."""
    recipe = make_recipe(workspace, prepared, candidate.request)
    order = np.random.default_rng(0).permutation(len(prepared.train))
    both_labels = [int(np.argmax(prepared.train.labels == label)) for label in (0, 1)]
    # A network's step costs more with a larger vocabulary, so it gets one of a realistic size.
    sample = prepared.train.take(order[: 15_000 if recipe.entry.managed.is_network else 0].tolist())
    for count, questions in ((8, []), (rows, sample.map_text(recipe.text).questions())):
        started, model = time.monotonic(), recipe.new_model(Runtime(quiet=True))
        pairs = prepared.train.take([*both_labels, *order[:count].tolist()]).map_text(recipe.text)
        model.fit(pairs, Context(questions=questions))
    return min((row["seconds"] for row in model.log.history), default=time.monotonic() - started) / len(pairs)


@dataclass
class Planner:
    """`yardstick` is a small network that is timed on the spot. Each worker has `threads` threads, or a GPU."""

    workspace: Workspace
    prepared: Prepared
    workload: Workload
    yardstick: Candidate
    threads: int = 1
    # A shared machine is often slow for some seconds, so each speed is the best of this many timings.
    timings: int = 1
    # The seconds that the latest run of a name really took, which replace its estimate.
    _measured: dict[str, float] = field(default_factory=dict)
    _augmented_sizes: dict[str, int] = field(default_factory=dict)

    def cost(self, candidate: Candidate) -> Cost:
        augmentation = candidate.settings.augment
        if augmentation not in self._augmented_sizes:
            fold = self.prepared.train.take(np.flatnonzero(self.prepared.folds != 0).tolist())
            self._augmented_sizes[augmentation] = len(augment(fold, augmentation, 0))
        workload = replace(self.workload, training_pairs=self._augmented_sizes[augmentation])
        return candidate.request.entry.managed.cost(candidate.settings, workload)

    @cached_property
    def _seconds_per_word(self) -> float:
        from kit.training.devices import using_threads

        short = replace(self.yardstick, values={**self.yardstick.values, "epochs": 3})
        one_pair = replace(self.workload, training_pairs=1, held_out_pairs=0, test_pairs=0)
        words_per_epoch = short.request.entry.managed.cost(short.settings, one_pair).words / 3
        with using_threads(self.threads):
            seconds = min(probe(self.workspace, self.prepared, short, _PROBED_PAIRS) for _ in range(self.timings))
        return seconds / max(words_per_epoch, 1)

    @cached_property
    def _operations_per_second(self) -> float:
        from kit.training.devices import choose_precision, matmul_rate, using_threads

        precision = choose_precision("auto", large_network=True)
        if self.workload.has_gpu:
            return _GPU_EFFICIENCY * matmul_rate(precision)
        with using_threads(self.threads):
            rate = max(matmul_rate() for _ in range(self.timings))
        return _CPU_EFFICIENCY * rate * (1 if precision == "fp32" else _CPU_GAIN_FROM_16_BITS)

    def shared_seconds(self, candidate: Candidate) -> float:
        """Of the work that is done once for all its folds and seeds."""
        operations = 0 if candidate.name in self._measured else self.cost(candidate).shared_operations
        return operations and operations / (_GAIN_IN_READING * self._operations_per_second)

    def seconds_per_run(self, candidate: Candidate) -> float:
        if candidate.name in self._measured:
            return _SAFETY * self._measured[candidate.name]
        cost = self.cost(candidate)
        products = cost.operations and cost.operations / self._operations_per_second
        waiting = cost.steps * _GPU_SECONDS_PER_STEP * self.workload.has_gpu
        return _SECONDS_PER_RUN + _SAFETY * (cost.words * self._seconds_per_word + max(products, waiting))

    def learn_from(self, run: Run) -> None:
        """A first run's total also holds the shared work, so what it spent beside training counts only in part."""
        training, total = run.record.train_seconds, run.record.total_seconds
        self._measured[run.key.name] = min(total, 1.1 * training + _SECONDS_PER_RUN)
