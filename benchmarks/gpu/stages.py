"""The stages of the benchmark, most important first. They need no network: checkpoints are made up on the spot."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas
import torch
import transformers

from benchmarks.gpu import checks
from benchmarks.gpu.counts import count_step
from benchmarks.gpu.stand_ins import on_a_gpu
from benchmarks.random_encoder import write_random_encoder
from benchmarks.trainer import CAPTURED, COMPILED, GROUPED, KIT, TRAINER, Race, matmul_rate, new_model
from kit import api
from kit.core.files import write_csv
from kit.data.pairs import Pairs, rows_of
from kit.data.text.steps import TextSteps, expand_steps
from kit.members import runner
from kit.models.pretrained.encoders import ENCODERS
from kit.training import devices, pool
from kit.workflows.auto.memory import training_bytes
from kit.workspace.layout import Workspace
from kit.workspace.prepared_files import load_prepared

COUNTED = ("minilm", "mbert", "esim", "bert_esim", "elmo_focus")
_REAL_SHAPES = {
    "minilm": {"vocab_size": 250_037, "hidden_size": 384, "intermediate_size": 1536, "num_attention_heads": 12},
    "mbert": {"vocab_size": 119_547, "hidden_size": 768, "intermediate_size": 3072, "num_attention_heads": 12},
}
_LARGE = {"hidden_size": 1024, "intermediate_size": 4096, "num_attention_heads": 16, "num_hidden_layers": 24}
_DEBERTA_V3 = {"relative_attention": True, "position_biased_input": False, "position_buckets": 256}
_DEBERTA_V3 |= {"share_att_key": True, "pos_att_type": ["p2c", "c2p"], "norm_rel_ebd": "layer_norm"}
# By their names in `auto`'s table of encoders.
_LARGE_KINDS = {
    "deberta-large": {"model_type": "deberta-v2", "vocab_size": 128_100, **_DEBERTA_V3},
    "xlmr-large": {"model_type": "xlm-roberta", "vocab_size": 250_002, "max_position_embeddings": 514},
}
_TOY_SHAPE = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
# With so many word pieces, NSURL's pairs come out about as long as the real tokenizers make them.
_LEARNT_PIECES = {"minilm": 3000, "mbert": 1600}
TINY_ELMO = {"filters": "2x4,4x4", "character_size": 4, "cell_size": 8, "projection_size": 8, "max_vocabulary": 500}
_CHECKED_PAIRS = 100


@dataclass(frozen=True)
class Stage:
    """Its result goes to `place` in the JSON. With an `environment` it gets a new process."""

    place: tuple[str, ...]
    work: Callable[[], Any]
    environment: dict[str, str] | None = None


@dataclass(frozen=True)
class Bench:
    data: Path
    scratch: Path
    is_rehearsal: bool

    def stages(self) -> list[Stage]:
        minilm, mbert_8, mbert_32 = ("minilm", 32), ("mbert", 8), ("mbert", 32)
        model_checks = (
            checks.padded_path_equals_the_stock_model,
            checks.replay_equals_eager,
            checks.resumed_replay_equals_eager_through_overflows,
        )
        sides = (KIT, CAPTURED, TRAINER, GROUPED)
        with_variable = Stage(
            ("timings", "minilm, batch 32", "kit, with the cuBLAS variable"),
            partial(self.time, *minilm, KIT),
            {"CUBLAS_WORKSPACE_CONFIG": ":4096:8"},
        )
        return [
            Stage(("machine",), self.set_up),
            *(Stage(("checks", check.__name__), partial(self.check, check)) for check in model_checks),
            *(self._timing(*race, side) for race in (minilm, mbert_8, mbert_32) for side in sides),
            *(Stage(("steps", model), partial(self.count, model)) for model in COUNTED),
            Stage(("checks", "failed_capture_goes_on_eagerly"), self.check_fallback),
            *(
                Stage(("sharing", f"{runs} at once"), partial(self.share, runs))
                for runs in ((1, 2) if self.is_rehearsal else (1, 2, 4))
            ),
            *(
                Stage(("large", f"{name}, {length} pieces", way), partial(self.large, name, length, way != "plain"))
                for name in _LARGE_KINDS
                for length, way in ((128, "plain"), (512, "plain"), (512, "checkpointing"))
            ),
            with_variable,
            # Compiling takes minutes on a slow host, so it gets the time that is left.
            *(self._timing(*race, COMPILED) for race in (minilm, mbert_8, mbert_32)),
        ]

    def _timing(self, model: str, batch_size: int, side: str) -> Stage:
        return Stage(("timings", f"{model}, batch {batch_size}", side), partial(self.time, model, batch_size, side))

    @property
    def _whole(self) -> Path:
        return self.scratch / "whole"

    @property
    def _pairs(self) -> Pairs:
        return load_prepared(Workspace.at(self._whole)).train

    def _sample(self, count: int) -> Pairs:
        pairs = self._pairs
        return pairs.take(np.resize(np.random.default_rng(0).permutation(len(pairs)), count).tolist())

    def _small_workspace(self, name: str, pairs: int) -> Path:
        folder = self.scratch / name
        if not folder.exists():
            rows = rows_of(self._sample(pairs))
            write_csv(folder / "data/train.csv", ("question1", "question2", "label"), rows)
            write_csv(folder / "data/test.csv", ("question1", "question2"), [row[:2] for row in rows[:20]])
            api.prepare(folder / "data", folds=4, split="stratified", workspace=folder, quiet=True)
        return folder

    def _values(self, model: str, batch_size: int) -> dict[str, Any]:
        layers = 2 if self.is_rehearsal else 0
        return {"checkpoint": str(self.scratch / model), "batch_size": batch_size, "epochs": 2, "layers": layers}

    def set_up(self) -> dict[str, Any]:
        """Random weights of the real shapes take as long as the real ones."""
        api.prepare(self.data, split="stratified", workspace=self._whole, quiet=True)
        api.pretrain("elmo", settings=TINY_ELMO, workspace=self._whole, quiet=True)
        for model, real_shape in _REAL_SHAPES.items():
            shape = _TOY_SHAPE if self.is_rehearsal else real_shape
            write_random_encoder(self.scratch / model, self._pairs.questions(), _LEARNT_PIECES[model], shape)
        precision = devices.choose_precision("auto", large_network=True)
        return {
            "device": devices.describe_device(devices.process_state().device, 1),
            "versions": {library.__name__: str(library.__version__) for library in (torch, transformers)},
            "precision": precision,
            "matmul_gflops": matmul_rate(precision) / 1e9,
        }

    def check(self, check: Callable[[checks.NewModel, Pairs], dict[str, Any]]) -> dict[str, Any]:
        new_minilm = partial(new_model, "minilm", self._values("minilm", 8), precision="auto")
        with on_a_gpu():
            return check(new_minilm, self._sample(_CHECKED_PAIRS))

    def check_fallback(self) -> dict[str, Any]:
        values = self._values("minilm", 8) | {"epochs": 1, "layers": 2}
        with on_a_gpu():
            return checks.failed_capture_goes_on_eagerly(self._small_workspace("fallback", _CHECKED_PAIRS), values)

    def time(self, model: str, batch_size: int, side: str) -> dict[str, float]:
        pairs = self._sample(batch_size * (2 if self.is_rehearsal else 40))
        precision = devices.choose_precision("auto", large_network=True)
        compiler = "eager" if self.is_rehearsal else "inductor"  # A rehearsal traces the model, but builds no kernels.
        with on_a_gpu():
            return Race(model, self._values(model, batch_size), pairs, precision, compiler).run(side)

    def large(self, name: str, length: int, checkpointing: bool) -> dict[str, float]:
        """Batches of 16 pairs that fill `length`, beside the memory that `auto` reckons with."""
        folder, pairs = self.scratch / name, self._sample(16 * (1 if self.is_rehearsal else 8))
        if not folder.exists():
            toy = _TOY_SHAPE | {"num_hidden_layers": 2, "vocab_size": 1000} if self.is_rehearsal else {}
            write_random_encoder(folder, self._pairs.questions(), 1000, _LARGE_KINDS[name] | _LARGE | toy)
        values = {"checkpoint": str(folder), "max_length": length, "gradient_checkpointing": checkpointing, "epochs": 2}
        precision = devices.choose_precision("auto", large_network=True)
        with on_a_gpu():
            outcome = Race("transformer", values, pairs.map_text(lambda text: f"{text} " * 99), precision).run(KIT)
        encoder = next(each for each in ENCODERS if each.name == name)
        return outcome | {"reckoned_gib": training_bytes(encoder, 16 * length, checkpointing=checkpointing) / 2**30}

    def count(self, name: str) -> dict[str, int]:
        """With the model's default settings and the real depth, on all the pairs."""
        stand_in = {"checkpoint": str(self.scratch / ("mbert" if name == "mbert" else "minilm"))}
        values = stand_in if "checkpoint" in vars(new_model(name, {}).settings) else {}
        precision = "fp32" if self.is_rehearsal else "auto"  # Casts are operations, and not every CPU has bf16.
        model = new_model(name, values, precision=precision, workspace=Workspace.at(self._whole))
        with on_a_gpu():
            return count_step(model, self._pairs.map_text(TextSteps(expand_steps(model.settings.preprocess))))

    def share(self, runs: int) -> dict[str, Any]:
        """So many folds of `esim` at once. The first must come out as it does alone."""
        workspace = self._small_workspace("sharing", 200 if self.is_rehearsal else len(self._pairs))
        options: dict[str, Any] = {"settings": {"epochs": 3}, "weights": False, "workspace": workspace, "quiet": True}
        gpus = pool.visible_gpus() or [""]  # No stand-ins: workers would lack them, and draw other numbers.
        with mock.patch.object(pool, "visible_gpus", lambda: gpus), mock.patch.object(runner, "runs_per_gpu") as most:
            most.return_value = runs
            api.train("esim", name=f"esim-{runs}", fold=range(runs), **options)
        histories = workspace.glob(f"folds/esim-{runs}/seed0/fold*/history.csv")
        # The middle epoch, in which all are sure to be under way.
        seconds = statistics.mean(pandas.read_csv(history)["seconds"][1] for history in histories)
        alone, shared = (checks.out_of_fold(workspace, name) for name in ("esim-1", f"esim-{runs}"))
        difference = float(np.abs(alone - shared).max())
        return {"passed": difference < 1e-4, "largest_difference": difference, "epochs_a_second": runs / seconds}
