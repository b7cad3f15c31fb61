"""The members that `auto` may train, the most worthwhile first."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Entry:
    """One member for each encoder that `on` stands for. The encoder's name fills the `{}` of its own.

    `on` is a use in the table of encoders. Of the readers that there is time for, it may also be the `first`, the
    `best`, or the best if that is `larger` than the first. Of two entries that give one name, the earlier counts.
    """

    name: str
    model: str
    on: str | None = None
    values: Mapping[str, object] = field(default_factory=dict)
    # A fold that gets less time is not worth starting. In folds of the baseline, or in epochs if it is fine-tuned.
    least: float = 2
    # With True or False, it is only for data of which this holds, or does not.
    overlap_tells: bool | None = None
    ordered: bool | None = None
    # It is only for so many encoders of its use.
    most: int | None = None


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
    Entry("tuned-{}", "transformer", "own", least=0.3),
    # Where word overlap tells paraphrases apart, training pays most.
    Entry("bert_esim-{}", "bert_esim", "best", _PLAIN, least=4, overlap_tells=True),
    Entry("bert_esim-{}-contrasts", "bert_esim", "best", _CONTRASTS, least=16, overlap_tells=True),
    Entry("bert_esim-{}-wary", "bert_esim", "best", _WARY, least=16, overlap_tells=True),
    Entry("bert_esim-{}-lstm", "bert_esim", "best", _PLAIN | {"networks": "lstm"}, least=16, overlap_tells=True),
    # Where the texts have roles, as a query and its answer do, a cross-encoder for a like task beats any reader.
    Entry("cross-{}", "frozen_cross", "cross", least=1, ordered=True),
    # Elsewhere more encoders pay. Each `align` reads with the readers before its own, too.
    Entry("align-{}", "align", "first", overlap_tells=False),
    Entry("cross-{}", "frozen_cross", "cross", least=1, overlap_tells=False),
    Entry("align-{}", "align", "reader", overlap_tells=False),
    Entry("cross-{}-both", "frozen_cross", "cross", {"both_orders": True}, least=1, overlap_tells=False, most=1),
    # Only a GPU has these encoders. Hurried through less than two epochs, they would take the time of better members.
    Entry("tuned-{}", "transformer", "strong", {"learning_rate": 3e-5}, least=2),
    Entry("{}", "mbert", "winner", {"batch_size": 32}, least=2),
    Entry("tuned-{}", "transformer", "large", least=2),
    # The winner's small models help only where word overlap tells.
    Entry("esim", "esim", overlap_tells=True),
    Entry("align-{}", "align", "best", overlap_tells=True),
    Entry("cross-{}", "frozen_cross", "cross", least=1, overlap_tells=True),
    Entry("tuned-{}", "transformer", "small", _LONG, least=2, overlap_tells=True),
    Entry("bigru", "bigru", overlap_tells=True),
    Entry("attention", "attention", overlap_tells=True),
    Entry("bert_esim-{}", "bert_esim", "larger", _QUICK, least=4),
    Entry("bert_esim-{}", "bert_esim", "best", _PLAIN, least=4),
    Entry("tuned-{}", "transformer", "small", _SMALL, least=0.7),
    Entry("tuned-{}", "transformer", "base", least=0.7),
    Entry("esim", "esim"),
)
