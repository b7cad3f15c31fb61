"""The scale on which predictions are combined linearly: logits for labels, and 0 to 1 for grades."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kit.core.task import Binary, Classes, Graded, Target

_ABSENT_LOGIT = -10.0


@dataclass(frozen=True)
class Scale:
    """That of binary labels. On every scale, the gradient of `loss` is `expected` minus `truth`."""

    target: Target

    @property
    def objective(self) -> dict[str, Any]:
        """LightGBM's name for `loss`."""
        return {"objective": "binary"}

    def truth(self, labels: np.ndarray) -> np.ndarray:
        return self.target.scaled(self.target.as_predictions(labels))

    def tree_labels(self, labels: np.ndarray) -> np.ndarray:
        return self.target.scaled(labels)

    def scores(self, predictions: np.ndarray) -> np.ndarray:
        return self.target.logits(predictions)

    def expected(self, scores: np.ndarray) -> np.ndarray:
        return self.target.link(scores)

    def predictions(self, scores: np.ndarray, margin: float = 0.0) -> np.ndarray:
        """No probability is nearer to 0 or 1 than `margin`."""
        return self.expected(scores).clip(margin, 1 - margin)

    def loss(self, scores: np.ndarray, truth: np.ndarray) -> float:
        return np.logaddexp(0, scores).sum() - truth @ scores

    def regression(self, features: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Slopes and an intercept, such that `features @ slopes + intercept` are scores."""
        from sklearn.linear_model import LogisticRegression

        fitted = LogisticRegression(solver="newton-cholesky").fit(features, labels)
        return fitted.coef_[0], fitted.intercept_[0]


class _ClassScale(Scale):
    @property
    def objective(self) -> dict[str, Any]:
        return {"objective": "multiclass", "num_class": self.target.outputs}

    def scores(self, predictions: np.ndarray) -> np.ndarray:
        logits = self.target.logits(predictions)
        return logits - logits.mean(-1, keepdims=True)

    def predictions(self, scores: np.ndarray, margin: float = 0.0) -> np.ndarray:
        probabilities = super().predictions(scores, margin)
        return probabilities / probabilities.sum(-1, keepdims=True)

    def loss(self, scores: np.ndarray, truth: np.ndarray) -> float:
        return np.logaddexp.reduce(scores, axis=1).sum() - (truth * scores).sum()

    def regression(self, features: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from sklearn.linear_model import LogisticRegression

        fitted = LogisticRegression(C=0.05, solver="newton-cg").fit(features, labels)
        slopes = np.zeros((features.shape[1], self.target.outputs))
        intercept = np.full(self.target.outputs, _ABSENT_LOGIT)
        # Given only two of the classes, scikit-learn fits one logit, that of the second.
        intercept[fitted.classes_], fitted_classes = 0, fitted.classes_[-len(fitted.coef_) :]
        slopes[:, fitted_classes], intercept[fitted_classes] = fitted.coef_.T, fitted.intercept_
        return slopes, intercept


class _GradeScale(Scale):
    """Logits would let a member's few predictions at the ends of the range outweigh all its others."""

    @property
    def objective(self) -> dict[str, Any]:
        return {"objective": "regression"}

    def scores(self, predictions: np.ndarray) -> np.ndarray:
        return self.target.scaled(predictions)

    def expected(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def predictions(self, scores: np.ndarray, margin: float = 0.0) -> np.ndarray:
        return self.target.unscaled(scores.clip(0, 1))

    def loss(self, scores: np.ndarray, truth: np.ndarray) -> float:
        return np.square(scores - truth).sum() / 2

    def regression(self, features: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from sklearn.linear_model import Ridge

        fitted = Ridge(0.3).fit(features, self.truth(labels))
        return fitted.coef_, np.asarray(fitted.intercept_)


_SCALES = {Binary.kind: Scale, Classes.kind: _ClassScale, Graded.kind: _GradeScale}


def scale_of(target: Target) -> Scale:
    return _SCALES[target.kind](target)
