"""A loaded model when its process ends or forks, when its file changes, and in a pickle."""

import copy
import os
import pickle
import shutil
import subprocess
import sys
import textwrap

import pytest

import lab
from lab.model.llamacpp.native import gpus
from tests.support.architectures import write_architecture

can_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_architecture("llama", tmp_path_factory.mktemp("lifetime"))


def printed_by(script, path):
    """The script must end by itself, and with no complaint."""
    code = f"import sys, lab\npath = sys.argv[1]\n{textwrap.dedent(script)}"
    command = [sys.executable, "-W", "ignore", "-c", code, path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout.splitlines()


def test_at_exit_every_context_is_freed_and_then_the_weights(path):
    script = """
        import atexit, contextlib, threading, llama_cpp

        @atexit.register
        def afterwards():
            for call in (lambda: model.logits([1, 9]), lambda: model.tokenize("a")):
                try:
                    call()
                except lab.ModelError:
                    print("refused")

        for name in ("llama_free", "llama_model_free"):
            def telling(handle, name=name, free=getattr(llama_cpp, name)):
                print(name)
                free(handle)
            setattr(llama_cpp, name, telling)

        model = lab.load(path)
        unfinished = model.sequences(2, 10)
        unfinished.__enter__()

        def keep_busy():
            with contextlib.suppress(lab.ModelError):
                while True:
                    model.logits(model.tokenize("a")), model.logits([1, 2])

        threading.Thread(target=keep_busy, daemon=True).start()
    """
    assert printed_by(script, path) == ["llama_free", "llama_free", "llama_model_free", "refused", "refused"]


FORKING = """
    import multiprocessing

    def tokens(seed):
        try:
            return lab.generate(model, "Once", lab.IgnoreEos(), max_tokens=8, seed=seed).tokens
        except lab.ModelError as error:
            return str(error)

    def in_forks():
        with multiprocessing.get_context("fork").Pool(2) as pool:
            return pool.map(tokens, [1, 2])
"""


@can_fork
def test_a_forked_worker_goes_on_with_the_model(path):
    script = """
    model = lab.load(path, gpu_layers=0, threads=2)
    print([tokens(1), tokens(2)] == in_forks())
    """
    assert printed_by(FORKING + script, path) == ["True"]


@can_fork
def test_a_worker_forked_while_another_thread_tokenises(path):
    script = """
    import threading
    model = lab.load(path, gpu_layers=0)
    expected = [tokens(1), tokens(2)]
    tokenising, forked = threading.Event(), threading.Event()

    def tokenise():
        with model._weights.alive():
            tokenising.set()
            forked.wait()

    threading.Thread(target=tokenise).start()
    tokenising.wait()
    print(in_forks() == expected)
    forked.set()
    """
    assert printed_by(FORKING + script, path) == ["True"]


@can_fork
@pytest.mark.parametrize(
    "preparation",
    [
        "" if gpus() else "model._weights.gpus = ['a card']",
        "import threading; holder = threading.Thread(target=model._cache._context.lock.acquire); "
        "holder.start(); holder.join()",
    ],
    ids=["on a GPU", "in use by another thread"],
)
def test_a_forked_worker_that_cannot_says_to_use_spawn(path, preparation):
    script = f"""
    model = lab.load(path)
    tokens(0)
    {preparation}
    print(*in_forks(), sep="\\n")
    """
    assert ["get_context('spawn')" in line for line in printed_by(FORKING + script, path)] == [True, True]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows locks a mapped file")
def test_a_file_that_is_overwritten_is_an_error_and_not_a_crash(path, tmp_path):
    script = """
        model = lab.load(path)
        run = lab.generate(model, "Once", lab.IgnoreEos(), max_tokens=2)
        open(path, "wb").close()
        batches = lambda: lab.evaluate(model, "Greedy", ["a"]), lambda: lab.perplexity(model, ["a b"])
        for use in (run.step, *batches):
            try:
                use()
            except lab.ModelError as error:
                print("was written to after it was loaded" in str(error), len(run.tokens))
    """
    assert printed_by(script, shutil.copy(path, tmp_path)) == ["True 2"] * 3


@pytest.mark.skipif(sys.platform == "win32", reason="Windows locks a mapped file")
def test_a_file_that_is_replaced_does_not_lend_the_old_model_its_hash(path, tmp_path):
    model = lab.load(shutil.copy(path, tmp_path))
    before = model.logits([1, 9]).tolist()
    write_architecture("mamba", tmp_path).replace(model.path)
    model.logits([5])
    assert model.logits([1, 9]).tolist() == before
    with pytest.raises(lab.ModelError, match="was replaced after it was loaded"):
        lab.evaluate(model, "Greedy", ["a"])


def test_a_pickled_model_is_loaded_again_from_the_same_file(path, tmp_path):
    model = lab.load(shutil.copy(path, tmp_path), context=64)
    pickled = pickle.dumps(model)
    assert len(pickled) < 1000
    assert pickle.loads(pickled) is copy.deepcopy(model) is copy.copy(model) is model
    (tmp_path / "model.pickle").write_bytes(pickled)
    script = (
        "import pickle; model = pickle.load(open(path, 'rb')); print(model, model.logits([1, 9]).argmax())"
    )
    assert printed_by(script, tmp_path / "model.pickle") == [f"{model} {model.logits([1, 9]).argmax()}"]
    write_architecture("mamba", tmp_path).replace(model.path)
    with pytest.raises(lab.ModelError, match="not the same file"):
        pickle.loads(pickled)
