"""The published results on NSURL-2019 Task 8's test set, to set leaderboard scores against."""

from typing import NamedTuple

# The test pairs are what a leaderboard scores, so NSURL stays NSURL when its training file is cleaned or extended.
NSURL_TEST_HASH = "aca27e33799036f7f0e2f7a1277cfaaac5a81066e851e7427410bc6675401442"
PUBLIC_ROWS = 1114


class Published(NamedTuple):
    entry: str
    public: float
    private: float


# Al-Theiabat and Al-Sadi (2019), Tables 4 and 5. Al-Bataineh et al. (2019) give one F1 for the whole test set.
RESULTS = (
    Published("Inception 4 seeds (the winning entry)", 0.96499, 0.95924),
    Published("Inception 3 seeds", 0.95960, 0.96155),
    Published("Inception 5 seeds", 0.95691, 0.96232),
    Published("Inception 6 seeds", 0.95332, 0.96001),
    Published("Inception mBERT", 0.96050, 0.95617),
    Published("Mawdoo3 ELMo + DPAD (whole test set)", 0.93, 0.93),
    Published("Mawdoo3 ELMo + focus (whole test set)", 0.90, 0.90),
    Published("Inception CNN", 0.88330, 0.88773),
    Published("Inception RNN", 0.88061, 0.88312),
    Published("Inception attention", 0.86804, 0.87889),
)
NOISE = (
    f"The public score is noisy: on its {PUBLIC_ROWS:,} rows, one row is {100 / PUBLIC_ROWS:.2f} points, and a score "
    f"of 0.96 has a standard error of {100 * (0.96 * 0.04 / PUBLIC_ROWS) ** 0.5:.1f} points. "
    "Of the winner's four ensembles, the best in public was the worst in private."
)


def standing(public: float | None, private: float | None) -> str | None:
    """The place that each score would take among the published ones."""
    places = [
        f"{board} {1 + sum(getattr(result, board) > value + 1e-9 for result in RESULTS)}/{len(RESULTS) + 1}"
        for board, value in (("public", public), ("private", private))
        if value is not None
    ]
    return ", ".join(places) or None
