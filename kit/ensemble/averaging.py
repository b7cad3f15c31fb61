"""Means of the members' probabilities: equal, or weighted by greedy selection."""

import numpy as np

from kit.ensemble.evidence import Answer, Evidence, Task
from kit.metrics import best_threshold

_GREEDY_ROUNDS = 30


def _weighted(evidence: Evidence, task: Task, weights: np.ndarray) -> Answer:
    blended = (evidence.members @ weights).clip(0, 1)
    threshold = best_threshold(task.labels, blended[task.known], evidence.metric)
    return Answer(blended[task.wanted], threshold, dict(zip(evidence.names, weights.tolist(), strict=True)))


def mean(evidence: Evidence, task: Task) -> Answer:
    return _weighted(evidence, task, np.full(len(evidence.names), 1 / len(evidence.names)))


def greedy(evidence: Evidence, task: Task) -> Answer:
    """Forward selection with replacement (Caruana et al. 2004), on squared error, which is steadier than accuracy."""
    errors = evidence.members[task.known] - task.labels[:, None]
    products, counts, trail = errors.T @ errors, np.zeros(len(evidence.names)), []
    for _ in range(_GREEDY_ROUNDS):
        counts[np.argmin(2 * products @ counts + products.diagonal())] += 1
        trail.append(counts / counts.sum())
    return _weighted(evidence, task, min(trail, key=lambda weights: weights @ products @ weights))
