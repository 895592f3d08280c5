import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import lab

HEAVY = {
    "lab.plots",
    "llama_cpp",
    "pandas",
    "plotly",
    "anywidget",
    "ipywidgets",
    "IPython",
    "huggingface_hub",
    "jsonschema",
}


def loaded_by(code):
    command = [sys.executable, "-c", f"import sys, lab; {code}; print(*sys.modules)"]
    return HEAVY & set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_importing_the_lab_loads_nothing_heavy():
    assert loaded_by("lab.TopK(1).apply([0, 1]); lab.Grammar(file='json')") == set()


def test_a_usual_schema_loads_nothing_heavy():
    assert loaded_by("lab.Grammar(schema={'type': 'string', 'enum': ['a', 'b', 1]})") == set()


def test_batch_work_needs_no_notebook_stack(model):
    work = f"lab.evaluate(lab.load({str(model.path)!r}), 'Greedy', ['a'], max_tokens=1).summary"
    assert loaded_by(work) == {"llama_cpp", "pandas"}


@pytest.mark.llama
def test_every_public_name_exists():
    assert all(getattr(lab, name) for name in lab.__all__)
    assert not hasattr(lab, "missing")


def test_no_folder_has_more_than_16_modules():
    modules = (path for path in Path(lab.__file__).parent.rglob("*") if path.suffix in (".py", ".js"))
    assert {
        folder for folder, count in Counter(path.parent for path in modules).items() if count > 16
    } == set()
