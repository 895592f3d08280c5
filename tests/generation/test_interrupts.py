"""Ctrl-C, raised at each line of the lab's code in turn."""

import copy
import itertools
import sys
from pathlib import Path

import numpy as np
import pytest

import lab
from lab.generation.logit_store import LogitStore
from tests.support.toy import ToyModel

LAB = Path(lab.__file__).parent
RULES = 'root ::= ("(" [a-c] ")")+'
SOURCES = itertools.count()


def interrupted(action, line, folder):
    """Whether the action got as far as that line in the folder's code, and so was interrupted."""
    lines, before, prefix = itertools.count(), sys.gettrace(), str(LAB / folder)

    def trace(frame, event, _):
        if event == "line" and next(lines) == line:
            raise KeyboardInterrupt
        return trace if frame.f_code.co_filename.startswith(prefix) else None

    sys.settrace(trace)
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(before)
    return False


def started(rules=RULES):
    run = lab.Run(ToyModel(), "a", lab.Grammar(rules) | lab.Mirostat2(3), stop=")(")
    run._store = LogitStore(run.model.vocabulary_size, memory_bytes=1)  # every step spills a row
    return run.force("(a)")


def state(run):
    assert [step.token for step in run.steps] == run.tokens
    assert list(run.steps) == [node.step for node in (run.head.path if run.head else ())]
    branches = [branch.tokens for branch in run.fork().rewind(0).branches]
    return run.tokens, run.text, run.stop_reason == "stop", branches


def future(run):
    steps = run.extend(1).extend(1).steps
    return [(step.token, step.figures, step.logits.tobytes()) for step in steps], state(run)


ACTIONS = {
    "extend": (lambda run: run.extend(2), [lambda run: run.step()]),
    "force": (lambda run: run.force("(b"), [lambda run: run.force("("), lambda run: run.force("(b")]),
    "rewind": (lambda run: run.rewind(1), [lambda run: run.rewind(1)]),
    "move_to": (lambda run: run.move_to(None), [lambda run: run.move_to(None)]),
}


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # in a generator's clean-up
@pytest.mark.parametrize("name", ACTIONS)
def test_a_step_is_taken_whole_or_not_at_all(name):
    action, ways = ACTIONS[name]
    wholes = [started() for _ in range(len(ways) + 1)]
    for way, whole in zip(ways, wholes, strict=False):
        way(whole)
    allowed = [(state(whole), future(whole)) for whole in wholes]
    start = started()
    for line in itertools.count():
        run = copy.copy(start)
        if not interrupted(lambda run=run: action(run), line, "generation"):
            break
        assert (state(run), future(run)) in allowed, line
    assert line > 10


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_grammars_caches_survive():
    expected = started().extend(1).extend(1).tokens
    for line in itertools.count(0, 3):
        run = started(f"{RULES} # {next(SOURCES)}")  # a new source has empty caches
        if not interrupted(run.step, line, "grammar"):
            break
        assert run.extend(1).extend(1).tokens == expected, line


def test_the_logit_store_keeps_every_row():
    rows = np.arange(12, dtype=np.float32).reshape(6, 2)
    for line in itertools.count():
        store = LogitStore(2, memory_bytes=8)
        kept = [store.put(row) for row in rows[:3]][1:]  # the first row's place falls vacant
        if not interrupted(lambda store=store: store.put(rows[3]), line, "generation"):
            break
        kept += map(store.put, rows[4:])
        assert np.array_equal([row() for row in kept], rows[[1, 2, 4, 5]])
