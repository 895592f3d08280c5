"""What worked with a release still works, and gives the same. record.py made the samples."""

import json
import shutil
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

import lab
from lab import files
from tests.released import draws, interface, lessons, study
from tests.released.model import ReleasedModel

SAMPLES = Path(__file__).with_name("samples")
NAMES, FLAGS, DRAWS, LESSONS = (
    json.loads((SAMPLES / f"{name}.json").read_text(encoding="utf-8"))
    for name in ("names", "flags", "draws", "lessons")
)
with_the_same_bytecode = pytest.mark.skipif(
    sys.version_info[:2] != (3, 11), reason="the digest of a user's code covers its Python 3.11 bytecode"
)


@pytest.mark.parametrize("chain", draws.CHAINS, ids=str)
def test_a_seed_draws_the_same_tokens(chain):
    assert draws.drawn(chain) == DRAWS[str(chain)]


def test_every_released_stage_has_its_draws_recorded():
    assert all(any(f"{name}(" in chain for chain in DRAWS) for name in study.BASES)


@pytest.mark.parametrize(
    ("number", "evaluate"),
    [(1, study.evaluate_bundled), pytest.param(2, study.evaluate_own, marks=with_the_same_bytecode)],
    ids=["bundled stages", "a user's stages"],
)
def test_a_store_resumes_with_no_new_work(number, evaluate, tmp_path):
    store = shutil.copy(SAMPLES / "store-1.db", tmp_path)
    stored, model = lab.Result.load(store, number), ReleasedModel()
    resumed = evaluate(model, store)
    changed = [name for name, old in stored.descriptions.items() if resumed.descriptions[name] != old]
    assert (changed, model.decodes) == ([], 0)
    assert resumed.samples.equals(stored.samples)
    assert sorted(lab.Result.studies(store).index) == [1, 2]


def assert_takes(now, then):
    """Every call that fitted still fits, and means the same."""
    positional = [one for one in then if one[1].startswith("POSITIONAL")]
    assert now[: len(positional)] == positional
    assert [one for one in then if one not in now] == []
    assert [one for one in now if one not in then and one[2] is None and "VAR" not in one[1]] == []


@pytest.mark.parametrize(
    "path", [pytest.param(path, marks=[pytest.mark.llama] if path == "lab:Model" else []) for path in NAMES]
)
def test_a_name_keeps_its_members_and_arguments(path):
    then, now = NAMES[path], interface.described(path)
    module, name = path.split(":")
    assert module != "lab" or name in lab.__all__
    if "arguments" in then:
        assert_takes(now["arguments"], then["arguments"])
        return
    assert set(then["caught_as"]) <= set(now["caught_as"])
    assert set(then["members"]) - set(now["members"]) == set()
    for member, arguments in then["members"].items():
        if arguments is not None:
            assert_takes(now["members"][member], arguments)


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_keeps_its_flags(command):
    now = interface.commands()[command]
    assert {flag: now.get(flag) for flag in FLAGS[command]} == FLAGS[command]
    assert [flag for flag in now if flag not in FLAGS[command] and now[flag]["required"]] == []


@pytest.mark.llama
@pytest.mark.parametrize("name", LESSONS)
def test_a_lesson_runs_as_it_was_shipped(name, tmp_path):
    """Students keep their copies. While a lesson's code is the same, tests/test_notebooks.py runs it."""
    today = files.bundled("notebooks", ".ipynb").get(name)
    if today and lessons.code_of(today) == LESSONS[name]:
        return
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, LESSONS[name])))
    nbclient.NotebookClient(notebook, timeout=1200, resources={"metadata": {"path": tmp_path}}).execute()
    assert all(cell.execution_count for cell in notebook.cells)
