"""Run the quick-start notebook on the bundled sample, and store its outputs: `python notebooks/renew.py`."""

import os
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

ROOT = Path(__file__).resolve().parents[1]
NOTEBOOK = ROOT / "notebooks/quick-start/quick-start.ipynb"


def main() -> None:
    notebook = nbformat.read(NOTEBOOK, 4)
    os.environ["PYTHONPATH"] = str(ROOT)
    with tempfile.TemporaryDirectory() as folder:
        resources = {"metadata": {"path": folder}}
        NotebookClient(notebook, resources=resources, record_timing=False, coalesce_streams=True).execute()
    for cell in notebook.cells:
        if cell.cell_type == "code":  # A finished progress bar leaves an empty output.
            cell.outputs = [output for output in cell.outputs if output.get("data") != {"text/plain": ""}]
    notebook.metadata.language_info = {"name": "python"}
    text = nbformat.writes(notebook)
    places = (folder, str(ROOT), sys.prefix, f"{Path.home()}/")
    if lines := [line for line in text.splitlines() if any(place in line for place in places)]:
        sys.exit(f"the outputs were not stored, since they name a folder of this machine: {lines[0][:300]}")
    NOTEBOOK.write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
