"""Whenever `prepare` stops, and whoever prepares beside it, the workspace holds one competition."""

import threading
from concurrent.futures import ThreadPoolExecutor

import accidents
import pytest
import toys

from kit import api
from kit.workflows.prepare import command


@pytest.fixture
def two(tmp_path):
    """Two competitions, each with the hashes that it is prepared under."""
    hashes = {}
    for seed in (1, 2):
        data = toys.write_competition(tmp_path / f"d{seed}", toys.easy_rows(10 * seed, seed), toys.easy_rows(3, seed))
        api.prepare(data, folds=2, workspace=tmp_path / f"w{seed}")
        hashes[data] = toys.prepared(tmp_path / f"w{seed}").hashes
    return hashes


@pytest.mark.parametrize("replaces", [False, True])
def test_after_a_stop_at_any_write_the_same_command_finishes(here, two, replaces):
    old, new = two
    if replaces:
        api.prepare(old, folds=2)

    def prepare(folder):
        api.prepare(new, folds=2, force=replaces, workspace=folder)

    for folder in accidents.after_each_accident(here, prepare):
        if replaces:
            assert toys.prepared(folder).hashes in two.values()
        prepare(folder)
        assert toys.prepared(folder).hashes == two[new]
        assert sorted(path.name for path in (folder / "prepared").glob("[!.]*")) == [
            "manifest.json",
            "test.csv",
            "train.csv",
        ]


@pytest.mark.parametrize("same_data", [False, True])
def test_of_two_commands_at_once_the_second_sees_the_firsts_work(here, two, monkeypatch, same_data):
    both_have_read, waited, unwatched = threading.Barrier(2, timeout=60), set(), command.fix_folds

    def fix_folds(*arguments):
        split = unwatched(*arguments)
        if threading.get_ident() not in waited:
            waited.add(threading.get_ident())
            both_have_read.wait()
        return split

    monkeypatch.setattr(command, "fix_folds", fix_folds)
    given = [next(iter(two))] * 2 if same_data else list(two)
    with ThreadPoolExecutor(2) as pool:
        started = [pool.submit(api.prepare, data, folds=2) for data in given]
    errors = [future.exception() for future in started]
    assert [str(error).count("--force") for error in errors if error] == ([] if same_data else [1])
    assert toys.prepared().hashes == two[given[errors.index(None)]]


def test_a_refusal_leaves_no_folder(tmp_path, toy_data):
    with pytest.raises(api.InputError):
        api.prepare(toy_data, folds=1, workspace=tmp_path / "new")
    assert not (tmp_path / "new").exists()
