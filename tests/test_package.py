import subprocess
import sys

import nbclient
import nbformat
import pytest

import lab
from lab import files

HEAVY = {"llama_cpp", "pandas", "plotly", "anywidget", "ipywidgets", "IPython", "huggingface_hub"}


def loaded_by(code):
    command = [sys.executable, "-c", f"import sys, lab; {code}; print(*sys.modules)"]
    return HEAVY & set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_importing_the_lab_loads_nothing_heavy():
    assert loaded_by("lab.TopK(1).apply([0, 1]); lab.Grammar(file='json')") == set()


def test_batch_work_needs_no_notebook_stack(model):
    work = f"lab.evaluate(lab.load({str(model.path)!r}), 'Greedy', ['a'], max_tokens=1).summary"
    assert loaded_by(work) == {"llama_cpp", "pandas"}


def test_every_public_name_exists():
    assert all(getattr(lab, name) for name in lab.__all__)
    assert not hasattr(lab, "missing")


@pytest.mark.parametrize("path", files.bundled("notebooks", ".ipynb").values(), ids=lambda path: path.name)
def test_a_notebook_is_stored_clean_and_runs(path):
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    nbclient.execute(notebook, timeout=1200)
    shown = {
        kind
        for cell in notebook.cells
        for output in cell.get("outputs", [])
        for kind in output.get("data", {})
    }
    expected = {"compare": {"text/html", "application/vnd.plotly.v1+json"}}
    assert shown >= expected.get(path.stem, {"application/vnd.jupyter.widget-view+json"})
