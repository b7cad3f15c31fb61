"""A frozen encoder's word alignments under kernel ridge regression and extra trees. A fold takes seconds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save

from kit.core.failures import InputError
from kit.core.files import read_json, write_bytes, write_json
from kit.core.settings import Count, Fraction, Positive, setting
from kit.data.pairs import Pairs
from kit.models.align.features import PairFeatures, count_words
from kit.models.align.forest import apply_forest, grow_forest
from kit.models.align.kernel import KernelRidge
from kit.models.base.contract import Context, Range
from kit.models.base.managed import ManagedModel
from kit.models.blocks.linear import apply_regression, fit_regression
from kit.models.pretrained.checkpoint_folders import locate_checkpoint
from kit.models.pretrained.encoders import encoders_for, language_of
from kit.models.states.encoder import FrozenEncoder, StateSettings

_PAIRS_AT_ONCE = 4000
_PARTS_FOR_TREES = 25
_MOST_DEVIATIONS = 4
_PARTS = ("scaling", "kernel", "calibration", "forest")


@dataclass(frozen=True, kw_only=True)
class AlignSettings(StateSettings):
    checkpoint: str = setting("auto", "encoders, separated by commas; auto takes a MiniLM for the texts' language")
    score_weight: Positive = setting(2.0, "the weight of the alignment scores against one block of vectors")
    gamma: Positive = setting(1.0, "how fast the kernel falls with distance")
    penalty: Positive = setting(0.1, "the kernel's ridge penalty")
    landmarks: Count = setting(4000, "the pairs that span the kernel; up to twice as many pairs, it is exact")
    tree_share: Fraction = setting(0.3, "the trees' share in a prediction")

    def __post_init__(self) -> None:
        if not all(map(str.strip, self.checkpoint.split(","))):
            raise InputError(f"the setting checkpoint is {self.checkpoint!r}; expected names separated by commas")


def _scaling(rows: np.ndarray, widths: list[int], score_weight: float, encoders: int) -> dict[str, np.ndarray]:
    """Gives every score the same spread, every block the same length, and a whole row a mean square length of 1."""
    spread, ends = rows.std(0) + np.float32(1e-3), np.cumsum(widths)
    weights = np.full(rows.shape[1], score_weight / np.sqrt(widths[0]), np.float32)
    for start, end in pairwise(ends):
        weights[start:end] = spread[start:end] / np.linalg.norm(spread[start:end]) / np.sqrt(encoders)
    return {"mean": rows.mean(0), "spread": spread, "weights": weights / np.linalg.norm(weights)}


class Align(ManagedModel):
    caches_states = shares_test_pass = gains_from_16_bits = True
    settings_type = AlignSettings
    search_space = {
        "score_weight": Range(1.0, 4.0, log=True),
        "gamma": Range(0.3, 3.0, log=True),
        "penalty": Range(0.02, 1.0, log=True),
        "tree_share": Range(0.0, 0.5),
    }

    def checkpoints(self, questions: list[str]) -> list[str]:
        names = (name.strip() for name in self.settings.checkpoint.split(","))
        return [encoders_for(language_of(questions))[0].checkpoint if name == "auto" else name for name in names]

    def _adopt(self, names: list[str], encoders: list[FrozenEncoder], word_counts: dict[str, int]) -> None:
        self.names, self.encoders = names, encoders
        stores, hashes = [encoder.store for encoder in encoders], [encoder.link.checkpoint for encoder in encoders]
        self.features = PairFeatures(stores, hashes, word_counts, self.task)

    def _scaled(self, rows: np.ndarray) -> np.ndarray:
        scaling = self.learned["scaling"]
        deviations = (rows - scaling["mean"]) / scaling["spread"]
        return deviations.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS) * scaling["weights"]

    def _in_parts(self, pairs: Pairs) -> Iterator[np.ndarray]:
        return map(self.features, pairs.in_parts(_PAIRS_AT_ONCE, "aligning words"))

    def fit(self, pairs: Pairs, context: Context) -> None:
        self.task, settings, questions = context.task, self.settings, context.questions or pairs.questions()
        names = self.checkpoints(questions)
        encoders = [FrozenEncoder.open(name, settings, questions, self.runtime) for name in names]
        self._adopt(names, encoders, count_words(questions, settings.max_words))

        # Shuffled, so that the first rows are a fair sample for the landmarks and the calibration.
        pairs, target = pairs.take(np.random.default_rng(context.seed).permutation(len(pairs))), self.task.target
        shares = target.scaled(target.as_predictions(pairs.labels)).reshape(len(pairs), -1)
        is_exact = len(pairs) <= 2 * settings.landmarks
        sample = self.features(pairs if is_exact else pairs.take(range(settings.landmarks)))
        widths = self.features.widths(pairs)
        self.learned = {"scaling": _scaling(sample, widths, settings.score_weight, len(encoders))}
        kernel, scores = KernelRidge.around(self._scaled(sample), settings.gamma), list[np.ndarray]()

        def scaled_parts() -> Iterator[np.ndarray]:
            for rows in self._in_parts(pairs):
                if len(scores) < _PARTS_FOR_TREES:
                    scores.append(rows[:, : widths[0]].copy())
                yield self._scaled(rows)

        if is_exact:
            left_out, scores = kernel.fit_exactly(shares, settings.penalty), [sample[:, : widths[0]]]
        else:
            left_out = kernel.fit_in_parts(scaled_parts(), shares, settings.penalty)
        self.learned |= {
            "kernel": kernel.learned,
            # The kernel's outputs are no probabilities, and may leave the range of the grades.
            "calibration": fit_regression(left_out, pairs.labels[: len(left_out)], target, 1.0),
            "forest": grow_forest(np.concatenate(scores), shares, context.seed),
        }

    def _predict_rows(self, rows: np.ndarray) -> np.ndarray:
        learned, target, share = self.learned, self.task.target, self.settings.tree_share
        outputs = KernelRidge(learned["kernel"], self.settings.gamma).predict(self._scaled(rows))
        by_kernel = apply_regression(learned["calibration"], outputs, target)
        by_trees = target.unscaled(apply_forest(learned["forest"], rows)).reshape(by_kernel.shape)
        return (1 - share) * by_kernel + share * by_trees

    def predict(self, pairs: Pairs) -> np.ndarray:
        return np.concatenate(list(map(self._predict_rows, self._in_parts(pairs))))

    @classmethod
    def predict_together(cls, models: Sequence[Self], pairs: Pairs) -> list[np.ndarray]:
        """The first model computes the features, and the others find them in the memo."""
        models[0].features.memo.clear()
        return super().predict_together(models, pairs)

    def forget(self) -> None:
        self.features.memo.clear()
        for store in self.features.stores:
            store.limit_temporary_file()

    def count_cut(self, pairs: Pairs) -> int:
        if hasattr(self, "encoders"):
            folders = [encoder.store.reader.folder for encoder in self.encoders]
        else:
            folders = list(map(locate_checkpoint, self.checkpoints(pairs.questions())))
        return self.settings.count_cut(pairs, folders)

    def save(self, folder: Path) -> None:
        for place, encoder in enumerate(self.encoders):
            encoder.save(folder, _prefix(place))
        write_json(folder / "align.json", {"checkpoints": self.names, "word_counts": self.features.word_counts})
        for part in _PARTS:
            write_bytes(folder / f"{part}.safetensors", save(self.learned[part]))

    def load(self, folder: Path, context: Context) -> None:
        self.task, saved = context.task, read_json(folder / "align.json")
        encoders = [
            FrozenEncoder.load(folder, name, self.settings, self.runtime, _prefix(place))
            for place, name in enumerate(saved["checkpoints"])
        ]
        self._adopt(saved["checkpoints"], encoders, saved["word_counts"])
        self.learned = {part: load_file(folder / f"{part}.safetensors") for part in _PARTS}


def _prefix(place: int) -> str:
    return f"{place + 1}." if place else ""
