"""The widgets under their default scheduler, a worker thread."""

import threading

import pytest

import lab
from lab import files
from lab.generation.saved.writing import as_json
from tests.support.events import post
from tests.support.toy import ToyModel


@pytest.fixture
def no_thread():
    """Overrides the folder's fixture, to leave the default in place."""


class Slow(ToyModel):
    """Waits at its fourth token until it is released."""

    def __init__(self):
        super().__init__()
        self.reached, self.released = threading.Event(), threading.Event()

    def logits(self, tokens, prompt_length=None):
        if len(tokens) == 4:
            self.reached.set()
            assert self.released.wait(60)
        return super().logits(tokens)


def wait_for_jobs(widget):
    widget._scheduler.call(lambda: None)


def wait_for_task(bench):
    running = [True]
    while running.pop():
        bench._scheduler.call(lambda: running.append(bench._session.running))


@pytest.mark.parametrize("by_closing", [False, True])
def test_stop_takes_effect_within_a_token(by_closing):
    model = Slow()
    bench = lab.Workbench(model, "a", max_tokens=100)
    post(bench, "run")
    assert model.reached.wait(60)
    if by_closing:
        bench.close()
    else:
        post(bench, "stop")
    model.released.set()
    wait_for_task(bench)
    assert len(bench.run.tokens) in (3, 4)
    assert not bench._awaiting_page


def test_two_workbenches_running_on_one_model_draw_what_each_would_alone(model):
    benches = [
        lab.Workbench(model, prompt, lab.IgnoreEos(), max_tokens=16) for prompt in ("The cat", "In 1850")
    ]
    for bench in benches:
        post(bench, "run")
    for bench in benches:
        wait_for_task(bench)
    for bench in benches:
        assert bench.run.tokens == lab.generate(model, bench.prompt, bench.chain, max_tokens=16).tokens


def test_an_error_on_the_worker_is_raised_in_the_cell_that_caused_it(toy):
    with pytest.raises(lab.ChainError):
        lab.Workbench(toy, "a").chain = "nonsense"


def test_a_comparison_can_be_edited_and_stopped_while_it_runs():
    model = Slow()
    comparison = lab.Comparison(lab.Workbench(model, "a"), ["Greedy"], ["a", "b"], max_tokens=6, parallel=1)
    post(comparison, "run")
    assert model.reached.wait(60)
    post(comparison, "take")
    post(comparison, "stop")
    assert (len(comparison._form["chains"]), comparison._status["running"]) == (2, True)
    model.released.set()
    wait_for_jobs(comparison)
    assert (comparison._status["stopped"], comparison.result) == (True, None)


def test_an_exception_on_the_worker_reaches_the_page(toy):
    bench = lab.Workbench(toy, "a")
    post(bench, "run_both")
    wait_for_task(bench)
    post(bench, "side", index=2, position=0)
    wait_for_jobs(bench)
    assert bench._errors["unexpected"].startswith("Unexpected IndexError")


def test_the_worker_never_waits_for_the_autosave_file(toy, tmp_path, monkeypatch):
    writing, released, write = threading.Event(), threading.Event(), files.write_whole

    def slow_write(path, data):
        writing.set()
        assert released.wait(60)
        write(path, data)

    monkeypatch.setattr(files, "write_whole", slow_write)
    bench = lab.Workbench(toy, "a", autosave=tmp_path / "work.json")
    bench.seed = 1
    assert writing.wait(60)
    bench.seed = 2
    released.set()
    assert lab.Workbench(toy, "a", autosave=tmp_path / "work.json").seed == 2


def test_a_stage_may_read_the_workbench_while_a_run_is_opening(toy):
    bench = lab.Workbench(toy, "a")

    @lab.stage
    def nosy(candidates):
        return candidates.keep_top(bench.max_tokens)

    run = lab.generate(toy, "xy", nosy(), max_tokens=3)
    post(bench, "upload", name="a.json", index=0, text=as_json(run), last=True)
    wait_for_jobs(bench)
    assert (bench.run.tokens, bench._errors) == (run.tokens, {})
