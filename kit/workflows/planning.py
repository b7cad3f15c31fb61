"""What `auto` could train, in order of what it pays, and how long each would take on this machine."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kit.data.augment import augment
from kit.data.pairs import Pairs
from kit.workflows.recipes import make_recipe, make_request
from kit.workspace.layout import Workspace
from kit.workspace.prepared import Prepared
from kit.workspace.runs import RunKey, run_keys

_ENGLISH_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_ENGLISH_MPNET = "sentence-transformers/all-mpnet-base-v2"
# Weights in one encoder layer, and layers. A token costs about 2 operations a weight to read, and 6 to train on.
_SHAPES = {_ENGLISH_MINILM: (1.78e6, 6), _ENGLISH_MPNET: (7.1e6, 12), "mbert": (7.1e6, 12)}
_MINILM_SHAPE = (1.78e6, 12)
_CPU_EFFICIENCY, _GPU_EFFICIENCY, _GPU_SECONDS_PER_STEP = 0.7, 0.2, 0.085
_SECONDS_PER_RUN = 3.0
_PROBED_PAIRS = 512
# On a large GPU a step takes as long at any batch size, so this costs little more than the default.
_LONG = {"epochs": 10, "batch_size": 128, "learning_rate": 2.5e-4, "label_smoothing": 0.1, "augment": "transitive"}


@dataclass(frozen=True)
class Candidate:
    name: str
    model: str
    values: dict[str, object] = field(default_factory=dict)
    seed: int = 0

    @property
    def folds_share_work(self) -> bool:
        """Its folds are then one job: a process encodes every question once for all of them."""
        return self.model == "frozen"


def probe(workspace: Workspace, prepared: Prepared, model: str, values: dict[str, object], rows: int) -> float:
    """Seconds per training pair in the fastest epoch of a real, small fit. An even smaller one pays for imports."""
    from kit.models import Context

    recipe = make_recipe(workspace, make_request(model, "default", None, values))
    order = np.random.default_rng(0).permutation(len(prepared.train))
    both_labels = [int(np.argmax(prepared.train.labels == label)) for label in (0, 1)]
    # A network's step costs more with a larger vocabulary, so it gets one of a realistic size.
    sample = prepared.train.take(order[: 15_000 if recipe.found.kind._is_network else 0].tolist())
    for count, questions in ((8, []), (rows, sample.map_text(recipe.text).questions())):
        started = time.monotonic()
        pairs = prepared.train.take([*both_labels, *order[:count].tolist()]).map_text(recipe.text)
        context = Context(quiet=True, questions=questions)
        recipe.new_model().fit(pairs, context)
    return min((row["seconds"] for row in context.history), default=time.monotonic() - started) / len(pairs)


@dataclass
class Planner:
    """`workers` train runs side by side, each with `threads` threads or a GPU."""

    workspace: Workspace
    prepared: Prepared
    workers: int = 1
    threads: int = 1
    has_gpu: bool = False
    # The seconds that a run of a name really took, which replace the estimate.
    measured: dict[str, float] = field(default_factory=dict)
    _seconds_per_pair: dict[str, float] = field(default_factory=dict)

    def missing(self, candidate: Candidate) -> list[RunKey]:
        done = run_keys(self.workspace, candidate.name)
        keys = (RunKey(candidate.name, candidate.seed, fold) for fold in self.prepared.fold_numbers)
        return [key for key in keys if key not in done]

    @cached_property
    def _fold(self) -> Pairs:
        return self.prepared.train.take(np.flatnonzero(self.prepared.folds != 0).tolist())

    @cached_property
    def _augmented_size(self) -> int:
        return len(augment(self._fold, "transitive", 0))

    @cached_property
    def _sample_text(self) -> str:
        return " ".join(self._fold.first[:1000] + self._fold.second[:1000])

    @cached_property
    def is_english(self) -> bool:
        return len(self._sample_text.encode("ascii", "ignore")) > 0.98 * len(self._sample_text)

    @cached_property
    def _tokens_per_pair(self) -> float:
        per_word = 1.3 if self.is_english else 1.8
        return min(128, 4 + per_word * len(self._sample_text.split()) / min(1000, len(self._fold)))

    @cached_property
    def _operations_per_second(self) -> float:
        from kit.training.devices import choose_precision, matmul_rate

        precision = choose_precision("auto", large_network=True)
        # 16-bit products on a CPU are so fast that the rest of a step decides.
        rate = matmul_rate(precision) if self.has_gpu else matmul_rate() * (1 if precision == "fp32" else 1.8)
        return rate * (_GPU_EFFICIENCY if self.has_gpu else _CPU_EFFICIENCY)

    def seconds_per_job(self, candidate: Candidate) -> float:
        from kit.training.devices import using_threads

        if candidate.name in self.measured:
            return 1.05 * self.measured[candidate.name]
        with using_threads(self.threads):
            return _SECONDS_PER_RUN + self._estimate(candidate)

    def _estimate(self, candidate: Candidate) -> float:
        settings = make_request(candidate.model, "default", None, candidate.values).settings()
        held_out, test = len(self.prepared.train) - len(self._fold), len(self.prepared.test)
        training = self._augmented_size if settings.augment == "transitive" else len(self._fold)
        if not hasattr(settings, "checkpoint"):
            if candidate.model not in self._seconds_per_pair:
                measured = probe(self.workspace, self.prepared, candidate.model, {"epochs": 3}, _PROBED_PAIRS)
                self._seconds_per_pair[candidate.model] = measured
            passes = settings.epochs * (training + held_out / 3) + test / 3
            return 1.15 * passes * self._seconds_per_pair[candidate.model]
        weights, layers = _SHAPES.get(settings.checkpoint) or _SHAPES.get(candidate.model, _MINILM_SHAPE)
        per_pair = 2 * weights * layers * self._tokens_per_pair / self._operations_per_second
        if candidate.model == "frozen":
            questions = len((self.prepared.train + self.prepared.test).questions())
            return 5 + per_pair * questions / 2 + len(self.prepared.fold_numbers) * training / 4000
        steps = settings.epochs * training / settings.batch_size
        passes = settings.epochs * (3 * training + held_out) + test
        return 5 + max(passes * per_pair, steps * _GPU_SECONDS_PER_STEP * self.has_gpu)

    def ladders(self, overlap_tells: bool) -> Iterator[list[Candidate]]:
        """Each ladder is one member at falling cost; the first rung that fits is trained."""
        checkpoint: dict[str, object] = {"checkpoint": _ENGLISH_MINILM} if self.is_english else {}
        suffix = "-en" if self.is_english else ""

        def esim(seed: int) -> list[Candidate]:
            shorter = [Candidate(f"esim-e{epochs}", "esim", {"epochs": epochs}, seed) for epochs in (3, 2, 1)]
            return [Candidate("esim", "esim", seed=seed), *(shorter if seed == 0 else [])]

        def tuned(model: str, seed: int, values: dict[str, object], suffix: str = "") -> list[Candidate]:
            shorter = [Candidate(f"{model}{suffix}-e{epochs}", model, values | {"epochs": epochs}) for epochs in (2, 1)]
            return [
                Candidate(model + suffix, model, values, seed),
                *(shorter if seed == 0 and not overlap_tells else []),
            ]

        frozen, minilm = [Candidate(f"frozen{suffix}", "frozen", checkpoint)], tuned("minilm", 0, checkpoint, suffix)
        bigru, attention, cnn = ([Candidate(model, model)] for model in ("bigru", "attention", "cnn"))
        if self.prepared.manifest.get("sample"):
            yield from (esim(0), bigru)  # A first try of the kit should download no checkpoint.
            return
        if overlap_tells:
            longer = Candidate(f"minilm{suffix}-long", "minilm", checkpoint | _LONG)
            yield from (esim(0), bigru, [longer, *minilm], tuned("mbert", 0, {}), frozen, attention, cnn)
        else:
            larger = [[Candidate("frozen-mpnet", "frozen", {"checkpoint": _ENGLISH_MPNET})]] if self.is_english else []
            yield from (frozen, *larger, minilm, esim(0))
        for seed in range(4):
            if seed or not overlap_tells:
                yield tuned("mbert", seed, {})[:1]
            if seed:
                yield esim(seed) if overlap_tells else tuned("minilm", seed, checkpoint, suffix)
