"""`--split auto`, and the splits that are refused."""

import numpy as np
import pytest
import toys

from kit import api
from kit.core.task import Task
from kit.data.folds.assignment import split_groups

# Twenty groups, each of one question against six others.
STARS = [(f"centre {group}", f"ray {group} {ray}", ray % 2) for group in range(20) for ray in range(6)]
CHAIN = [(f"link {row}", f"link {row + 1}", row % 2) for row in range(120)]
HUB = [("centre", f"ray {ray}", ray % 2) for ray in range(120)]
ALONE = [(f"left {row}", f"right {row}", row % 2) for row in range(60)]
SEEN = [(f"centre {group}", f"new {group}") for group in range(20)]
UNSEEN = [(f"new {row}", f"newer {row}") for row in range(40)]


def prepare(folder, train, test, **options):
    return str(api.prepare(toys.write_competition(folder / "data", train, test), **options))


@pytest.mark.parametrize(
    ("train", "test", "split", "why"),
    [
        (STARS, SEEN, "stratified", "50% of test"),
        (STARS, UNSEEN, "grouped", " 0% of test"),
        (STARS, UNSEEN[:3], "grouped", "under 20"),
        (STARS, STARS[:25], "grouped", "repeats training pairs"),
        (ALONE, UNSEEN[:3], "stratified", "under 20"),
        (HUB, UNSEEN, "stratified", "cannot be parted"),
        (ALONE, UNSEEN, "stratified", " 0% of held-out"),
    ],
)
def test_auto_makes_folds_like_the_test_set_and_says_why(here, train, test, split, why):
    said = prepare(here, train, test)
    assert toys.prepared().split == split
    assert why in said
    assert ("optimistic" in said) == (train is HUB)
    api.prepare("data", split=split, workspace="asked")
    assert toys.prepared().folds.tolist() == toys.prepared("asked").folds.tolist()


@pytest.mark.parametrize("test", [UNSEEN, [(row[0], "new") for row in ALONE[:6]]])
def test_copies_of_a_pair_do_not_flatter_the_score(here, test):
    train = ALONE + [(second.upper(), first, label) for first, second, label in ALONE]
    assert "optimistic" not in prepare(here, train, test)
    assert split_groups(toys.prepared().folds, np.tile(np.arange(len(ALONE)), 2)) == 0
    assert "optimistic" in str(api.prepare(split="stratified", force=True))


def test_a_workspace_keeps_its_split(here):
    assert "optimistic" in prepare(here, STARS, UNSEEN, split="stratified")
    folds = toys.prepared().hashes["folds"]
    for options in ({}, {"split": "auto"}, {"force": True}):
        api.prepare(**options)
        assert (toys.prepared().split, toys.prepared().hashes["folds"]) == ("stratified", folds)
    api.prepare(split="auto", force=True)
    api.prepare(seed=0)
    assert toys.prepared().split == "grouped"


def test_a_fold_of_one_label_is_refused_when_asked_for_and_avoided_otherwise(here, refused):
    train = [("centre", f"ray {ray}", 1) for ray in range(30)] + [(*row[:2], 0) for row in ALONE]
    toys.write_competition(here / "data", train, UNSEEN)
    assert "label '1'" in refused("prepare", "--split", "grouped", "--folds", 2)
    api.prepare(folds=2)
    assert toys.prepared().split == "stratified"
    assert "auto" in refused("prepare", "--split", "random")


def test_an_assignment_may_use_the_training_files_own_ids(here, cli):
    toys.write_competition(here / "data", ALONE, UNSEEN)
    rows = [(f"p{row}", *pair) for row, pair in enumerate(ALONE)]
    toys.write_csv("data/train.csv", ["id", "q1", "q2", "label"], rows)
    folds = [2, *(row // 30 for row in range(1, 60))]
    toys.write_csv("f.csv", ["id", "fold"], [(f"p{row}", folds[row]) for row in reversed(range(60))])
    assert "fold 2" in cli("prepare", "--assignment", "f.csv").err
    assert toys.prepared().folds.tolist() == folds


@pytest.mark.parametrize("test", [UNSEEN, UNSEEN[:3]])
def test_one_large_group_is_refused_as_grouped_and_cut_by_default(here, refused, test):
    toys.write_competition(here / "data", CHAIN + ALONE[:8], test)
    message = refused("prepare", "--split", "grouped")
    assert "120 of the 128 pairs" in message
    assert "Give --split auto" in message
    assert "optimistic" not in str(api.prepare(split="auto"))
    assert toys.prepared().links.held_out < 0.25
    assert np.bincount(toys.prepared().folds).min() > 15


def test_folds_keep_the_side_whole_that_is_new_in_the_test_file(here):
    train = [(f"anchor {a}", f"target {(a + t) % 9}", t % 2) for a in range(20) for t in range(6)]
    prepare(here, train, [(f"new {row}", f"target {row % 9}") for row in range(40)])
    data = toys.prepared()
    assert (data.task.group, len(set(data.groups)), split_groups(data.folds, data.groups)) == ("question1", 20, 0)
    api.prepare(split="stratified", force=True)
    assert toys.prepared().task.group is None


def test_an_assignment_is_named_truly_and_shows_its_sizes(here):
    folds = toys.write_csv("f.csv", ["id", "fold"], [(row, int(row % 6 < 2)) for row in range(120)])
    said = prepare(here, STARS, SEEN, assignment=folds)
    assert "2, assigned" in said
    assert "80 / 40" in said
    assert "2, assigned" in str(api.prepare())


def test_ids_that_fit_an_assignment_in_two_ways_are_not_guessed(here, refused):
    toys.write_competition(here / "data", ALONE, UNSEEN)
    toys.write_csv("data/train.csv", ["id", "q1", "q2", "label"], [(59 - row, *pair) for row, pair in enumerate(ALONE)])
    rows = [(59 - row, row // 20) for row in range(60)]
    assert "in its order" in refused("prepare", "--assignment", toys.write_csv("f.csv", ["id", "fold"], sorted(rows)))
    api.prepare(assignment=toys.write_csv("f.csv", ["id", "fold"], rows))
    assert toys.prepared().folds.tolist() == [fold for _, fold in rows]


def test_nsurl_keeps_its_folds_and_paws_gets_grouped_ones(here, shared):
    api.prepare(shared / "nsurl")
    assert toys.prepared().hashes["folds"].startswith("6e1783d44355cfa3")
    assert toys.prepared().task == Task()
    toys.write_csv("ledger.csv", ["name", "sha256", "public"], [("mine", "0", 0.96)])
    assert api.leaderboard().rows[0]["place among published"] == "public 3/11"
    api.prepare(shared / "paws", workspace="paws")
    assert toys.prepared("paws").split == "grouped"
