"""Real Dask workers on the loopback address, with a tiny real model."""

import itertools
import os
import signal
import sqlite3
import threading
import time
from contextlib import closing

import distributed
import pytest

import lab
from lab.evaluation.cluster import pinned_cluster
from lab.evaluation.progress import Panel
from tests.support.tables import AMATEUR, BOARD

CELL = """
@lab.stage
def few(candidates, count: int = 2):
    return candidates.keep_top(count + SPARE)
SPARE = 1
"""


@pytest.fixture(scope="module")
def client():
    with pinned_cluster([0, 1]) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        yield client


def test_each_worker_sees_one_gpu(client):
    assert sorted(client.run(os.getenv, "CUDA_VISIBLE_DEVICES").values()) == ["0", "1"]


def test_a_toy_and_a_second_model_go_to_the_workers(client, tiny_gguf):
    for model, prompt, amateur in [(lab.Toy(BOARD), "The", AMATEUR), (lab.load(tiny_gguf), "a", tiny_gguf)]:
        chains = [lab.Contrast(amateur) | lab.Greedy(), lab.Guidance(2, negative=prompt) | lab.TopK(2)]
        here, there = (
            lab.evaluate(model, chains, [prompt], samples=3, max_tokens=4, progress=False, client=workers)
            for workers in (None, client)
        )
        assert there.samples["text"].tolist() == here.samples["text"].tolist()


def test_the_time_left_is_shown_before_any_text_comes_back(client, tiny_gguf):
    def slowly(ids, scores):
        time.sleep(0.1)
        return scores

    shown = []
    panel = Panel(lambda *status: shown.append(status), lambda: any("about" in words for _, words in shown))
    chain = lab.IgnoreEos() | lab.Processor(slowly)
    result = lab.evaluate(lab.load(tiny_gguf), chain, ["a"], max_tokens=35, client=client, progress=panel)
    assert result.samples.empty
    assert 0 < shown[-1][0] < 1


def test_a_notebooks_stage_and_a_lost_worker(client, tiny_gguf, tmp_path):
    model, victim, killed = lab.load(tiny_gguf), min(client.run(os.getpid).values()), []
    exec(CELL, {"lab": lab, "__name__": "cell"})

    def kill_one(done):
        if done > 0.1 and not killed:
            killed.append(os.kill(victim, signal.SIGKILL))

    chains = {"own": "IgnoreEos | few(4)", "other": "Grammar('root ::= [a-z]{30}') | Mirostat2(3)"}
    call = {"prompts": list("abcdefghij"), "max_tokens": 30, "samples": 8, "parallel": 1}
    spread = lab.evaluate(
        model, chains, **call, client=client.scheduler.address, store=tmp_path / "s.db", progress=kill_one
    )
    assert killed
    assert victim not in client.run(os.getpid).values()
    columns = ["chain", "prompt_index", "sample", "tokens", "kept"]
    assert spread.samples[columns].equals(lab.evaluate(model, chains, **call).samples[columns])
    with closing(sqlite3.connect(tmp_path / "s.db")) as database:
        assert database.execute("SELECT count(*) FROM texts").fetchone() == (160,)


def test_mistakes(client, tiny_gguf, toy):
    model, lock = lab.load(tiny_gguf), threading.Lock()
    for arguments, message in [
        ({"model": toy, "client": client}, "from lab.load"),
        ({"worker_gpu_layers": 1}, "needs client= or devices="),
        ({"client": 3}, "a Dask Client"),
        ({"devices": [99]}, "99"),
        ({"client": client, "chains": "LogitBias({'two words': 1})"}, "not one token"),
        ({"client": client, "chains": lab.Processor(lambda ids, scores: lock and scores)}, "can't be sent"),
    ]:
        with pytest.raises(lab.LabError, match=message):
            lab.evaluate(**{"model": model, "chains": "Greedy", "prompts": ["a"]} | arguments)


def test_a_worker_sizes_its_own_batch_and_can_offload_in_part(client, tiny_gguf):
    def with_little_memory():
        from lab.model.llamacpp import batch_size

        batch_size.free_host_memory = lambda: 0

    def gpu_layers_asked_for():
        from lab.evaluation import cluster

        return [model.spec.gpu_layers for model in cluster._LOADED_MODELS.values()]

    client.wait_for_workers(2)
    client.run(with_little_memory)
    call = {"chains": "Greedy", "prompts": list("abcdefgh"), "samples": 2, "max_tokens": 2, "client": client}
    for loaded_with, given, expected in [(0, None, None), (1, None, 1), (0, 2, 2), (1, 0, 0)]:
        result = lab.evaluate(lab.load(tiny_gguf, gpu_layers=loaded_with), **call, worker_gpu_layers=given)
        assert result.settings["parallel"] == 1
        assert expected in itertools.chain(*client.run(gpu_layers_asked_for).values())
