import re
from pathlib import Path

import numpy as np
import pytest
import toy_tasks
import toys

from kit import api
from kit.workspace.layout import Workspace


def test_runs_lists_differing_settings_and_the_paired_difference(trained):
    result = api.runs("lexical", "plain:0")
    assert "augment=none" in result.rows[1]["differing settings"]
    assert f"{result.rows[0]['accuracy'] - result.rows[1]['accuracy']:+.4f}" in result.notes[0]


def add_seed(name, seed, accuracy):
    """A seed that gets exactly this share of the training pairs right."""
    data = toys.prepared()
    wrong = np.random.default_rng(seed).permutation(len(data.train)) >= accuracy * len(data.train)
    right = 0.2 + 0.6 * data.train.labels
    toys.add_member(name, np.where(wrong, 1 - right, right), 0.2 + 0.6 * (np.arange(len(data.test)) % 2), seed)


@pytest.mark.parametrize(
    ("ones", "others", "verdict"),
    [
        ([0.95], [0.7], "--seed"),
        ([0.95, 0.94], [0.7], "seeds of other (train"),
        ([0.95, 0.94, 0.96], [0.6, 0.61, 0.62], "more than noise"),
        ([0.95, 0.94], [0.55, 0.9], "within noise, counting the seeds"),
        ([0.8], [0.79], "within noise."),
    ],
)
def test_two_recipes_differ_only_beyond_the_noise_of_pairs_and_of_seeds(toy, ones, others, verdict):
    for name, accuracies, first_seed in (("one", ones, 0), ("other", others, 10)):
        for seed, accuracy in enumerate(accuracies, first_seed):
            add_seed(name, seed, accuracy)
    note = api.runs("one", "other").notes[0]
    assert verdict in note
    assert ("more than noise" in note) == (verdict == "more than noise")


def test_two_seeds_of_one_recipe_are_never_called_different(toy):
    add_seed("one", 0, 0.95)
    add_seed("one", 1, 0.6)
    assert "+0.3500" in (note := api.runs("one:0", "one:1").notes[0])
    assert "within noise" in note


def test_a_few_different_decisions_are_noise_even_on_one_side(toy):
    for name, accuracy in (("one", 1), ("other", 0.97)):
        add_seed(name, 0, accuracy)
        api.blend(name, method="mean", name=f"{name}-blend")
    assert all(part in api.runs("one-blend", "other-blend").notes[0] for part in ("within noise", " 5 "))


def test_groups_in_which_gains_and_losses_cancel_do_not_shrink_the_error(here):
    toy_tasks.write_task(here / "data", "binary", columns=True)
    api.prepare(folds=3, group_column="topic")
    data, place = toys.prepared(), np.arange(180)
    right = 0.2 + 0.6 * data.train.labels
    # Each is wrong once in every group of seven, and the other in five more pairs.
    for name, wrong in (("one", place % 7 == 0), ("other", (place % 7 == 1) | ((place % 7 == 2) & (place < 35)))):
        toys.add_member(name, np.where(wrong, 1 - right, right), 0.2 + 0.6 * (np.arange(len(data.test)) % 2))
    assert api.runs("one", "other").notes[0].endswith("within noise.")


def test_blends_compare_with_members_and_with_each_other(trained):
    blend = api.blend("lexical", method="mean", name="same")
    result = api.runs("same", "lexical")
    assert [row["accuracy"] for row in result.rows] == [pytest.approx(blend.metrics["accuracy"])] * 2
    assert "+0.0000" in result.notes[0]
    other = api.blend("plain", method="mean", name="other")
    assert f"{other.metrics['accuracy'] - blend.metrics['accuracy']:+.4f}" in api.runs("other", "same").notes[0]
    api.blend("lexical", method="mean", positive_rate=0.05, name="rare")
    assert "positive rate" in api.runs("rare", "same").notes[0]


def test_disk_use_is_shown_and_deleting_frees_it(trained):
    def size(folder):
        return sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())

    number, unit = api.runs("plain:1").rows[0]["disk"].split()
    assert float(number) == pytest.approx(size("folds/plain/seed1") / {"kB": 1e3, "MB": 1e6}[unit], abs=0.05)
    kept = toys.snapshot("folds/plain/seed0")
    assert f"freed {number} {unit}" in str(api.runs(delete="plain:1"))
    assert toys.snapshot("folds/plain") == kept
    api.runs(delete=["plain", "plain:0"])
    assert sorted(path.name for path in Path("folds").iterdir()) == ["assignment.csv", "lexical"]


def test_unfinished_and_damaged_runs_can_be_deleted(trained):
    Path("folds/begun/seed0/partial-fold0-abc").mkdir(parents=True)
    assert re.search(r"no run finished: begun:0", str(api.runs()))
    Path("folds/plain/seed0/fold1/run.json").write_text("{")
    api.runs(delete=["begun", "plain"])
    assert [row["name"] for row in api.runs().rows] == ["lexical"]


def test_a_blends_member_is_spared_without_force_and_so_is_all_else(trained, refused):
    api.blend(["lexical", "plain:0"], method="mean", name="mine")
    assert {"lexical:0", "--force"} <= set(refused("runs", "--delete", "plain:1", "lexical").split())
    api.runs(delete="plain:1")
    submission = Path("submissions/mine.csv").read_bytes()
    api.runs(delete="lexical", force=True)
    assert not Path("folds/lexical").exists()
    assert Path("submissions/mine.csv").read_bytes() == submission


@pytest.mark.parametrize("word", ["lexicl", "lexical:7", "..", "", "assignment.csv", "*", "lexical/seed0"])
def test_one_wrong_name_deletes_nothing(trained, refused, word):
    assert "run name" in refused("runs", "--delete", "plain", word, "--force")


def test_a_seed_that_is_being_trained_is_not_deleted(trained, refused):
    with Workspace.at(".").lock("plain.seed1.fold2"):
        assert "plain:1" in refused("runs", "--delete", "plain")
