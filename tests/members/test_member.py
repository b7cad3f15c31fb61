"""Which of a name's runs count."""

import pytest

from kit.members.member import counted_keys, predicting_keys
from kit.workspace.runs import RunKey

FULL = None


@pytest.mark.parametrize(
    ("trained", "predicting"),
    [
        ({0: [0, 1], 1: [0, 1]}, {0: [0, 1], 1: [0, 1]}),
        ({0: [0, 1], 1: [0], 2: [FULL]}, {0: [0, 1]}),
        ({0: [0, 1, FULL], 1: [0, 1]}, {0: [FULL], 1: [0, 1]}),
        ({0: [1], 1: [0, FULL]}, {0: [1], 1: [FULL]}),
    ],
    ids=["complete seeds", "incomplete seeds are dropped", "a full run stands in", "no seed is complete"],
)
def test_the_runs_behind_a_members_test_predictions(trained, predicting):
    def keys(folds_by_seed):
        return [RunKey("name", seed, fold) for seed, folds in folds_by_seed.items() for fold in folds]

    assert predicting_keys(counted_keys(keys(trained), folds=[0, 1])) == keys(predicting)
