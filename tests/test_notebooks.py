"""Every notebook runs from a clean kernel. Each exercise passes its solution, and says why others fail."""

import re

import nbclient
import nbformat
import pytest

from lab import files
from lab.course import check
from tests.support.answers import ANSWERS, RIGHT

NOTEBOOKS = files.bundled("notebooks", ".ipynb")
BLANK = re.compile(r"^(\w+) = \.\.\..*$", re.MULTILINE)

# What a lesson's prose says of an example's output, as code to run after the lesson.
CLAIMS = {
    "5-mirostat": [
        "(steered, above), (below, steered_too) = means.T.to_numpy() - 2",
        "assert above > 0 > below and max(abs(steered), abs(steered_too)) < min(above, -below) / 2, means",
    ],
    "7-structured-output": [
        "assert filled.tokens[:-1] == model.tokenize(filled.text)",
        "assert masked.tokens[:-1] != model.tokenize(masked.text)",
        "assert seamed.tokens[:-1] != model.tokenize(seamed.text)",
    ],
}


def solved(exercise, solution):
    assert solution.source.startswith("<details>")
    (code,) = re.findall(r"```python\n(.*?)```", solution.source, re.DOTALL)
    return filled(exercise, code)


def filled(exercise, code):
    return nbformat.v4.new_code_cell(BLANK.sub(lambda _: code, exercise.source))


def attempts(name, exercises):
    """A cell for each of the other answers, with what it should print."""
    by_blank = {BLANK.search(cell.source)[1]: cell for cell in exercises}
    answers = ANSWERS[int(name.split("-")[0])] if exercises else {}
    assert list(answers) == list(by_blank)
    assert all(sum(told != RIGHT for told in tried.values()) >= 3 for tried in answers.values())
    return [
        (filled(by_blank[blank], f"{blank} = {answer}"), told)
        for blank, tried in answers.items()
        for answer, told in tried.items()
    ]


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
    others = attempts(name, [cells[at] for at in exercises])
    notebook.cells += map(nbformat.v4.new_code_cell, CLAIMS.get(name, []))
    notebook.cells += solutions + [cell for cell, _ in others]
    nbclient.NotebookClient(notebook, timeout=1200, resources={"metadata": {"path": tmp_path}}).execute()

    assert len(exercises) >= 2 * name[0].isdigit()
    assert [printed(notebook.cells[at])[:1] for at in exercises] == ["○"] * len(exercises)
    assert [printed(cell).strip() for cell in solutions] == ["✓ That's right."] * len(exercises)
    verdicts = [(cell.source, printed(cell).strip(), told) for cell, told in others]
    assert [one for one in verdicts if not re.search(one[2], one[1])] == []
    assert all(verdict.startswith("✗") for _, verdict, told in verdicts if told != RIGHT)
    shown = {
        kind
        for cell in notebook.cells
        for output in cell.get("outputs", [])
        for kind in output.get("data", {})
    }
    assert shown & {"application/vnd.jupyter.widget-view+json", "application/vnd.plotly.v1+json"}


def test_the_check_of_older_lessons_gives_its_hint(capsys):
    for answer in (1, "one"):
        check(answer, lambda number: number > 2, "Aim higher.")
    assert [(line[0], line[-11:]) for line in capsys.readouterr().out.splitlines()] == [
        ("✗", "Aim higher.")
    ] * 2
