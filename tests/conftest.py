import importlib
import os
import shutil
import sys
from collections import Counter
from typing import NamedTuple

# Set before any library reads them: no test reaches a hub, and two test workers share two cores.
os.environ.update(HF_HUB_OFFLINE="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
if not os.environ.get("KIT_TEST_GPU"):
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
os.environ["KIT_KAGGLE_INPUT"] = os.path.join(os.path.dirname(__file__), "no-such-folder")

import hypothesis
import pytest
import toys

from kit import api

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The files with most tests go first, after the notebooks' one long test, so that both workers end together."""
    counts = Counter(item.path for item in items)
    items.sort(key=lambda item: (item.path.name != "test_notebooks.py", -counts[item.path], item.path))


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs a command's real entry point in this process."""

    def run(command, *arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", [command, *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            importlib.import_module(f"kit.{command}").main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def refused(cli, tmp_path):
    """Asserts exit status 2, one message and no changed file, and returns the message."""

    def run(command, *arguments):
        before = toys.snapshot(tmp_path)
        status, out, err = cli(command, *arguments)
        assert (status, out) == (2, ""), err
        assert err.count("error: ") == 1
        assert toys.snapshot(tmp_path) == before
        return err[err.index("error: ") :]

    return run


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty workspace that is the current folder."""
    (tmp_path / "workspace").mkdir()
    monkeypatch.chdir(tmp_path / "workspace")
    return tmp_path / "workspace"


@pytest.fixture(scope="session")
def toy_data(tmp_path_factory):
    return toys.write_competition(tmp_path_factory.mktemp("toy"), toys.easy_rows(180), toys.easy_rows(31, seed=1))


@pytest.fixture
def toy(here, toy_data):
    """A prepared workspace with pairs that every model can learn."""
    api.prepare(toy_data, folds=3)
    return here


@pytest.fixture(scope="session")
def _trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    api.prepare(sample=True, folds=3, workspace=folder)
    api.train("lexical", workspace=folder)
    api.train(
        "lexical", name="plain", seed=[0, 1], settings={"augment": "none", "inverse_penalty": 0.1}, workspace=folder
    )
    return folder


@pytest.fixture
def trained(here, _trained):
    """The bundled sample with the complete members `lexical` (one seed) and `plain` (two)."""
    shutil.copytree(_trained, here, dirs_exist_ok=True)
    return here


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    return toys.tiny_checkpoint(tmp_path_factory.mktemp("tiny-bert"))


@pytest.fixture(scope="session")
def shared():
    if not toys.SHARED.exists():
        pytest.skip("needs the public data, which may not be committed: set KIT_TEST_DATA")
    return toys.SHARED
