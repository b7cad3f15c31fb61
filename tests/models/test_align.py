"""What is particular to `align`: its kernel, its trees, its shared features, and several encoders."""

import numpy as np
import pytest
import toys
from sklearn.gaussian_process.kernels import RationalQuadratic
from sklearn.kernel_ridge import KernelRidge as StockRidge

from kit import api
from kit.data.pairs import Pairs, labelled_pairs
from kit.models import Context
from kit.models.align import features
from kit.models.align.forest import apply_forest, grow_forest
from kit.models.align.kernel import KernelRidge
from kit.models.align.model import Align, AlignSettings
from kit.models.pretrained import encoders
from kit.training.runtime import Runtime
from kit.workspace.layout import Workspace

ROWS = np.random.default_rng(0).uniform(-1, 1, (300, 4)).astype(np.float32)
TARGETS = np.column_stack([np.sin(2 * ROWS[:, 0]), ROWS[:, 1] * ROWS[:, 2]])


def stock_predictions(rows, targets, asked):
    mean = targets.mean(0)
    kernel = RationalQuadratic(length_scale=1.0, alpha=1.0)  # 1 / (1 + 0.5 d²)
    return StockRidge(alpha=0.3, kernel=kernel).fit(rows, targets - mean).predict(asked) + mean


@pytest.mark.parametrize(("landmarks", "tolerance"), [(200, 0.01), (120, 0.06)])
def test_the_kernel_and_its_leave_one_out_predictions_are_scikit_learns(landmarks, tolerance):
    rows, targets, kernel = ROWS[:200], TARGETS[:200], KernelRidge.around(ROWS[:landmarks], 0.5)
    if landmarks == len(rows):
        left_out = kernel.fit_exactly(targets, 0.3)
    else:
        left_out = kernel.fit_in_parts(np.array_split(rows, 3), targets, 0.3)
    assert kernel.predict(ROWS[200:]) == pytest.approx(stock_predictions(rows, targets, ROWS[200:]), abs=tolerance)
    for row in range(5):
        others = np.arange(len(rows)) != row
        expected = stock_predictions(rows[others], targets[others], rows[[row]])[0]
        assert left_out[row] == pytest.approx(expected, abs=tolerance)


def test_the_stored_trees_have_learnt():
    predicted = apply_forest(grow_forest(ROWS[:200], TARGETS[:200], 0), ROWS[200:])
    assert np.corrcoef(predicted[:, 0], TARGETS[200:, 0])[0, 1] > 0.95


@pytest.fixture
def fit(tmp_path, checkpoint):
    def fitted(pairs, questions=(), **changes):
        model = Align(AlignSettings(checkpoint=str(checkpoint), **changes), Runtime(workspace=Workspace(tmp_path)))
        model.fit(pairs, Context(questions=list(questions)))
        return model

    return fitted


def test_many_pairs_fit_in_bounded_memory_and_with_bounded_weights(fit, monkeypatch):
    monkeypatch.setattr(features, "_MOST_SHARED_BYTES", 50_000)
    model, test = fit(labelled_pairs(toys.easy_rows(150)), landmarks=20), labelled_pairs(toys.easy_rows(30, seed=1))
    assert np.array_equal(model.predict(test) > 0.5, test.labels)
    assert model.predict(Pairs(test.second, test.first)) == pytest.approx(model.predict(test), abs=1e-5)
    assert len(model.learned["kernel"]["landmarks"]) == 20
    assert 0 < sum(row.nbytes for row in model.features.memo.values()) <= 50_000


def test_folds_share_the_features_of_a_pair(fit):
    pairs = labelled_pairs(toys.easy_rows(40, seed=2))
    first, second = (fit(pairs.take(range(start, 40, 2)), pairs.questions()) for start in (0, 1))
    assert set(first.features.memo) == set(zip(pairs.first, pairs.second, strict=True))
    assert fit(pairs, pairs.questions(), layers=1).features.memo is not second.features.memo


def test_several_encoders_make_one_run_and_bert_esim_reads_the_same_cache(toy, toy_data, checkpoint, tmp_path):
    other = toys.tiny_checkpoint(tmp_path / "other", "electra")
    api.train("align", fold=0, settings={"checkpoint": f"{checkpoint},{other}"})
    api.predict("align", toy_data / "test.csv", out=tmp_path / "out.csv")
    stored = toys.column("folds/align/seed0/fold0/test.csv")
    assert toys.column(tmp_path / "out.csv") == pytest.approx(stored, abs=1e-5)
    api.train("bert_esim", fold=0, settings={"checkpoint": other, "epochs": 1, "hidden_size": 8})
    assert len(list((toy / "cache/states").iterdir())) == 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A man is playing on a guitar", encoders.ENGLISH_MINILM),
        ("Un homme joue de la guitare", encoders.MINILM),
        ("ما هي عاصمة مصر", encoders.MINILM),
    ],
)
def test_the_default_encoder_suits_the_language(text, expected):
    assert Align(AlignSettings()).checkpoints([text]) == [expected]
