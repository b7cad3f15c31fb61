"""A fitted blend: a combiner, a calibration and a decision. It is plain data, and applies to any pairs."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from kit.blends.methods.averaging import Mean
from kit.blends.methods.calibration import Calibration, rate_weights
from kit.blends.methods.inputs import BlendInputs, Combiner, FittedCombiner, KnownRows
from kit.blends.methods.scales import Scale
from kit.blends.methods.stacking import GraphUse, Stacker
from kit.blends.methods.voting import Vote
from kit.core.metrics import Decision, rounded

_COMBINERS: dict[str, Any] = {"mean": Mean, "vote": Vote, "stacker": Stacker}


@dataclass(frozen=True)
class FittedBlend:
    combiner: Combiner
    calibration: Calibration | None = None
    decision: Decision = field(default_factory=Decision)

    @classmethod
    def of(cls, fit: FittedCombiner, inputs: BlendInputs, rate: float | None = None) -> "FittedBlend":
        """`rate` is the test set's share of positives."""
        if not inputs.is_tuned:
            return cls(fit.combiner)
        labels, scores, scale, calibration = fit.tuning.labels, fit.tuning_scores, inputs.scale, None
        if inputs.is_calibrated:
            calibration = Calibration.fit(labels, scores, scale)
            calibration = calibration.shifted(labels.mean(), rate) if rate else calibration
            scores = calibration.apply(scores, scale)
        truth = inputs.truth(fit.tuning).weighted(rate_weights(labels, rate))
        decision = inputs.metric.fit_decision(truth, rounded(scores))
        if decision.offsets:  # They move the probabilities, so that the most likely class is the decided one.
            calibration = Calibration(intercept=decision.offsets, margin=0)
        return cls(fit.combiner, calibration, replace(decision, offsets=None))

    def finish(self, scores: np.ndarray, scale: Scale) -> tuple[np.ndarray, np.ndarray]:
        """From the combiner's scores to probabilities, as they are stored, and predictions."""
        probabilities = rounded(self.calibration.apply(scores, scale) if self.calibration else scores)
        return probabilities, self.decision.decide(scale.target, probabilities)

    def predict(self, inputs: BlendInputs, known: KnownRows, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.finish(self.combiner.apply(inputs, known, rows), inputs.scale)

    def as_data(self) -> dict[str, Any]:
        kind = next(name for name, kind in _COMBINERS.items() if isinstance(self.combiner, kind))
        fitted = {key: value for key, value in asdict(self).items() if key != "decision"}
        return {"kind": kind} | fitted | self.decision.as_data()

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "FittedBlend":
        values, calibration = data["combiner"], data["calibration"]
        if values.get("graph"):
            values = values | {"graph": GraphUse(**values["graph"])}
        return cls(_COMBINERS[data["kind"]](**values), calibration and Calibration(**calibration), Decision.of(data))
