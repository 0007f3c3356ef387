import json
from pathlib import Path

import pytest

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def printed_by(path, folder):
    """Runs the notebook in an empty folder, which it must leave empty, and checks that it draws."""
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": folder}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    figures = sum("image/png" in output.get("data", {}) for output in outputs)
    assert figures >= sum("plt.show()" in cell.source for cell in notebook.cells) > 0
    assert not any(folder.iterdir())
    return "".join(output.get("text", "") for output in outputs)


@each_notebook
def test_no_outputs_are_committed(path):
    cells = json.loads(path.read_bytes())["cells"]
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


@pytest.mark.slow
@each_notebook
def test_it_runs_on_the_synthetic_scene(path, tmp_path, monkeypatch):
    monkeypatch.delenv("VADJAX_DATA", raising=False)
    assert "Footage: synthetic" in printed_by(path, tmp_path)


@pytest.mark.real_data
@each_notebook
def test_it_runs_on_real_footage(path, tmp_path, data_root, monkeypatch):
    monkeypatch.setenv("VADJAX_DATA", str(data_root))
    assert "Footage: ucsd ped2" in printed_by(path, tmp_path)
