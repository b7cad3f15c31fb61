"""The notebooks in a real kernel, on a stand-in for Kaggle's folders, with the hub switched off."""

import shutil

import nbformat
import pytest
import toys
from nbclient import NotebookClient

from kit import api

NOTEBOOKS = toys.ROOT / "notebooks"


@pytest.fixture
def execute(tmp_path, monkeypatch):
    inputs = tmp_path / "input"
    monkeypatch.setenv("KIT_KAGGLE_INPUT", str(inputs))
    monkeypatch.setenv("PYTHONPATH", str(toys.ROOT))

    def run(name, working, parameters="", pairs=31):
        notebook = nbformat.read(NOTEBOOKS / name / f"{name}.ipynb", 4)
        (cell,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
        cell.source += f"\nINPUT = Path({str(inputs)!r})\n{parameters}"
        for file in filter(lambda path: path.is_file(), inputs.rglob("*")):
            file.chmod(0o444)
        before = toys.snapshot(inputs), set(inputs.rglob("*"))  # Permissions alone do not stop root.
        (tmp_path / working).mkdir()
        NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path / working}}).execute()
        assert (toys.snapshot(inputs), set(inputs.rglob("*"))) == before
        assert toys.column(tmp_path / working / "submission.csv", "Prediction").tolist() == [
            row % 2 for row in range(pairs)
        ]
        return nbformat.writes(notebook)

    return run


def test_the_notebooks_hand_their_work_on(execute, tmp_path, checkpoint):
    inputs, train = tmp_path / "input", toys.easy_rows(180)
    train.append((train[1][1], train[1][0], 0))  # A mistake for the quick start to show.
    toys.write_competition(inputs / "nsurl-2019-task8", train, toys.easy_rows(31, seed=1))
    # With one member trained beforehand, `auto` has something to blend however slow the machine is.
    shown = execute("quick-start", "quick", "BUDGET = '15s'\nfrom kit import api\napi.train('lexical')")
    assert "<iframe sandbox" in shown
    assert "Next: api." in shown
    assert not [text for text in ("python -m kit.train", '"stderr"', "\\r", "%|") if text in shown]

    (inputs / "competitions").mkdir()
    shutil.move(inputs / "nsurl-2019-task8", inputs / "competitions")
    shutil.copytree(checkpoint, inputs / "pair-kit/checkpoints/bert-base-multilingual-cased")
    small = "SEEDS = [0, 1]\nSETTINGS = {'epochs': 3, 'learning_rate': 5e-3}\n"
    assert "stopped by the time limit" in execute("gpu-winner", "stopped", small + "HOURS = 0")
    shutil.copytree(tmp_path / "stopped", inputs / "notebooks/me/gpu")
    assert "already done" in execute("gpu-winner", "resumed", small)
    assert [row["members"] for row in toys.read_csv(tmp_path / "resumed/ledger.csv")][1].startswith("mbert:")
    assert not list((tmp_path / "resumed/folds/mbert").rglob("*.safetensors"))

    shutil.copytree(tmp_path / "resumed", inputs / "gpu-again")
    shutil.make_archive(inputs / "notebooks/me/quick/_output_", "zip", tmp_path / "quick")
    execute("blend-outputs", "blend")
    assert {row["name"] for row in api.runs(workspace=tmp_path / "blend").rows} >= {"elmo_focus", "lexical", "mbert"}

    for other in ("gpu-again", "notebooks/me/gpu", "competitions/nsurl-2019-task8"):
        shutil.rmtree(inputs / other)
    toys.write_competition(inputs / "competitions/nsurl-2019-task8", train, toys.easy_rows(200, seed=2))
    execute("predict", "hidden", pairs=200)
    assert [path.name for path in (tmp_path / "hidden").iterdir()] == ["submission.csv"]


def test_the_quick_start_is_stored_with_its_outputs():
    cells = [cell for cell in nbformat.read(NOTEBOOKS / "quick-start/quick-start.ipynb", 4).cells if "outputs" in cell]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert "Valid" in cells[-1].outputs[-1].data["text/plain"]
    assert not [output for cell in cells for output in cell.outputs if output.get("name") == "stderr"]


@pytest.mark.parametrize("name", ["quick-start", "gpu-winner", "blend-outputs", "predict"])
def test_kernel_metadata(name):
    metadata = toys.read_json(NOTEBOOKS / name / "kernel-metadata.json")
    assert (NOTEBOOKS / name / metadata["code_file"]).exists()
    assert metadata["id"].split("/")[1] == metadata["title"].lower().replace(" ", "-")
    assert (metadata["enable_internet"], metadata["enable_gpu"]) == (False, name == "gpu-winner")
