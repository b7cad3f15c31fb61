"""The members that `auto` may train, the most worthwhile first."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Entry:
    """One member for each encoder that `on` stands for. The encoder's name fills the `{}` of its own.

    `on` is a use in the table of encoders, or `best`: the largest reader that there is time for.
    """

    name: str
    model: str
    on: str | None = None
    values: Mapping[str, object] = field(default_factory=dict)
    # A fold that gets less time is not worth starting. In folds of the baseline, or in epochs if it is fine-tuned.
    least: float = 2
    # Whether it is only for data where word overlap tells, or only for other data.
    overlap_tells: bool | None = None


# A held learning rate converges in fewer steps, which leaves time for another member.
_QUICK = {"schedule": "hold", "epochs": 4}
# Each network is a member of its own. The stacker gains more from them than from their mean, and a slow machine then
# loses the last of them, not half of each one's steps.
_PLAIN = _QUICK | {"networks": "attention", "wary_networks": "none"}
_CONTRASTS = _PLAIN | {"augment": "transitive,contrasts", "listwise": 0.2}
_WARY = _QUICK | {"networks": "none", "wary_networks": "attention"}
_SMALL = {"batch_size": 32, "learning_rate": 1.2e-4}
_LONG = {"epochs": 10, "batch_size": 128, "learning_rate": 2.5e-4, "label_smoothing": 0.1, "augment": "transitive"}

PORTFOLIO = (
    # Where word overlap tells paraphrases apart, training pays most.
    Entry("bert_esim-{}", "bert_esim", "best", _PLAIN, least=4, overlap_tells=True),
    Entry("bert_esim-{}-contrasts", "bert_esim", "best", _CONTRASTS, least=16, overlap_tells=True),
    Entry("bert_esim-{}-wary", "bert_esim", "best", _WARY, least=16, overlap_tells=True),
    Entry("bert_esim-{}-lstm", "bert_esim", "best", _PLAIN | {"networks": "lstm"}, least=16, overlap_tells=True),
    Entry("esim", "esim", overlap_tells=True),
    Entry("align-{}", "align", "best", overlap_tells=True),
    Entry("tuned-{}", "transformer", "small", _LONG, least=2, overlap_tells=True),
    Entry("bigru", "bigru", overlap_tells=True),
    Entry("attention", "attention", overlap_tells=True),
    # Elsewhere more encoders do. Each `align` reads with the readers before its own, too.
    Entry("align-{}", "align", "reader", overlap_tells=False),
    Entry("bert_esim-{}", "bert_esim", "best", _PLAIN, least=4, overlap_tells=False),
    Entry("tuned-{}", "transformer", "small", _SMALL, least=0.7, overlap_tells=False),
    Entry("tuned-{}", "transformer", "base", least=0.7),
    Entry("esim", "esim", overlap_tells=False),
)
