"""Kernel ridge regression by 1 / (1 + gamma d²): exact for a few thousand rows, and by Nyström's method beyond.

That kernel is a mixture of Gaussians of all widths, and so suits more tasks than any one of them.
"""

from collections.abc import Iterable

import numpy as np
from scipy import linalg

Learned = dict[str, np.ndarray]
# How many rows get a leave-one-out prediction.
_LEFT_OUT = 2000


class KernelRidge:
    """`learned` holds the landmarks in 8 bits, which keeps a saved run small, and a weight for each."""

    def __init__(self, learned: Learned, gamma: float) -> None:
        self.learned, self.gamma = learned, gamma

    @classmethod
    def around(cls, landmarks: np.ndarray, gamma: float) -> "KernelRidge":
        step = np.abs(landmarks).max(0) / 127 + np.float32(1e-12)
        return cls({"landmarks": np.round(landmarks / step).astype(np.int8), "step": step}, gamma)

    def _landmarks(self) -> np.ndarray:
        return self.learned["landmarks"] * self.learned["step"]

    def _kernel(self, rows: np.ndarray) -> np.ndarray:
        landmarks = self._landmarks()
        kernel = (-2 * self.gamma * rows) @ landmarks.T
        kernel += self.gamma * np.square(rows).sum(1)[:, None]
        kernel += self.gamma * np.square(landmarks).sum(1) + 1
        return np.reciprocal(kernel, out=kernel)

    def fit_exactly(self, targets: np.ndarray, penalty: float) -> np.ndarray:
        """The landmarks are all the rows. Returns leave-one-out predictions of the first rows."""
        mean, kernel = targets.mean(0), self._kernel(self._landmarks())
        kernel[np.diag_indices_from(kernel)] += penalty
        lower = linalg.cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
        weights = linalg.cho_solve((lower, True), (targets - mean).astype(np.float32), check_finite=False)
        self.learned |= {"weights": np.ascontiguousarray(weights), "mean": mean}
        count = min(_LEFT_OUT, len(targets))
        inverse = _quadratic_forms(lower, np.eye(len(targets), count, dtype=np.float32))
        return targets[:count] - weights[:count] / inverse[:, None]

    def fit_in_parts(self, parts: Iterable[np.ndarray], targets: np.ndarray, penalty: float) -> np.ndarray:
        """Holds one part of the rows at a time. Returns leave-one-out predictions of the first rows."""
        mean, done = targets.mean(0), 0
        # In 64 bits, because squaring the kernel matrix squares its condition number.
        normal = penalty * self._kernel(self._landmarks()).astype(np.float64)
        normal[np.diag_indices_from(normal)] += 1e-4  # Repeated rows make equal landmarks.
        moments = np.zeros((len(normal), targets.shape[1]))
        for rows in parts:
            kernel = self._kernel(rows).astype(np.float64)
            if not done:
                first = kernel[:_LEFT_OUT]
            normal += kernel.T @ kernel
            moments += kernel.T @ (targets[done : done + len(rows)] - mean)
            done += len(rows)
        lower = linalg.cholesky(normal.T, lower=True, overwrite_a=True, check_finite=False)
        weights = linalg.cho_solve((lower, True), moments, check_finite=False)
        self.learned |= {"weights": np.ascontiguousarray(weights), "mean": mean}
        known, leverage = targets[: len(first)], _quadratic_forms(lower, first.T)
        return known - (known - mean - first @ weights) / (1 - leverage[:, None])

    def predict(self, rows: np.ndarray) -> np.ndarray:
        # In 64 bits, so that a row's result does not depend on how many others come with it.
        return self._kernel(rows.astype(np.float64)) @ self.learned["weights"] + self.learned["mean"]


def _quadratic_forms(lower: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """x' A^-1 x for each column x, where `lower` is the Cholesky factor of A."""
    return np.square(linalg.solve_triangular(lower, columns, lower=True, check_finite=False)).sum(0)
