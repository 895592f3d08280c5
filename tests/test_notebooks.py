"""Every notebook runs from a clean kernel, and every folded solution passes its exercise's check."""

import re

import nbclient
import nbformat
import pytest

from lab import files
from lab.course import check

NOTEBOOKS = files.bundled("notebooks", ".ipynb")
BLANK = re.compile(r"^\w+ = \.\.\..*$", re.MULTILINE)


def solved(exercise, solution):
    assert solution.source.startswith("<details>")
    (code,) = re.findall(r"```python\n(.*?)```", solution.source, re.DOTALL)
    return nbformat.v4.new_code_cell(BLANK.sub(lambda _: code, exercise.source))


def printed(cell):
    return "".join(output.get("text", "") for output in cell.outputs if output.get("name") == "stdout")


@pytest.mark.llama
@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_is_stored_clean_and_runs(name, tmp_path):
    notebook = nbformat.read(NOTEBOOKS[name], as_version=4)
    nbformat.validate(notebook)
    cells = list(notebook.cells)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)
    for cell in cells:
        for target in re.findall(r"\]\(([^):]+)\)", cell.source * (cell.cell_type == "markdown")):
            assert target.removesuffix(".ipynb") in NOTEBOOKS
    exercises = [
        at for at, cell in enumerate(cells) if cell.cell_type == "code" and BLANK.search(cell.source)
    ]
    solutions = [solved(cells[at], cells[at + 1]) for at in exercises]
    notebook.cells += solutions
    nbclient.NotebookClient(notebook, timeout=1200, resources={"metadata": {"path": tmp_path}}).execute()

    assert len(exercises) >= 2 * name[0].isdigit()
    assert [printed(notebook.cells[at])[:1] for at in exercises] == ["○"] * len(exercises)
    assert [printed(cell).strip() for cell in solutions] == ["✓ That's right."] * len(exercises)
    shown = {
        kind
        for cell in notebook.cells
        for output in cell.get("outputs", [])
        for kind in output.get("data", {})
    }
    assert shown & {"application/vnd.jupyter.widget-view+json", "application/vnd.plotly.v1+json"}


def test_a_wrong_answer_gets_the_hint(capsys):
    for answer in (1, "one"):
        check(answer, lambda number: number > 2, "Aim higher.")
    assert [(line[0], line[-11:]) for line in capsys.readouterr().out.splitlines()] == [
        ("✗", "Aim higher.")
    ] * 2
