import copy
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

import lab
from lab import Grammar, Mirostat2, TopK
from lab.generation.logit_store import LogitStore
from lab.generation.saved import reading
from lab.generation.saved.writing import as_json
from tests.support.toy import ToyModel

NESTED = 'root ::= item+\nitem ::= "(" item* ")" | [a-cé]'


def pickled(value):
    return pickle.loads(pickle.dumps(value))


def favour_late_tokens(ids, scores):
    return scores + np.arange(len(scores)) / 10


CHAINS = {
    "plain": lambda: lab.Penalties(1.5) | lab.Dry(1) | lab.LogitBias({"a": 1}) | Mirostat2(3),
    "grammar": lambda: Grammar(NESTED) | TopK(5),
    "lazy": lambda: Grammar("root ::= .*", trigger_patterns=["[xy]"]),
    "resample": lambda: lab.Resample(Grammar(NESTED), Mirostat2(3)),
    "enforcer": lambda: lab.FormatEnforcer(regex="(a[bé]c?)+"),
    "enforcer of JSON": lambda: lab.FormatEnforcer({"type": "array", "items": {"type": "string"}}),
    "processor": lambda: lab.Processor(favour_late_tokens),
}
WAYS = pytest.mark.parametrize("way", [pickled, copy.copy, copy.deepcopy])


def branching(chain):
    run = lab.Run(ToyModel(), lab.Chat("a"), chain, seed=2)
    run._store = LogitStore(run.model.vocabulary_size, memory_bytes=400)
    run.extend(6).rewind(2).seed = 3
    return run.extend(3)


@WAYS
@pytest.mark.parametrize("name", CHAINS)
def test_a_copy_goes_on_alike_and_by_itself(name, way):
    run = branching(CHAINS[name]())
    before, twin = as_json(run), way(run)
    decodes = twin.model.decodes
    assert as_json(twin) == before
    assert (twin.rewind(2).extend(3).tokens, twin.model.decodes) == (run.tokens, decodes)
    assert (twin.model is run.model) == (way is not pickled)
    twin.extend(4).rewind(1).extend(4)
    assert as_json(run) == before
    assert as_json(run.extend(4).rewind(1).extend(4)) == as_json(twin)


@WAYS
@pytest.mark.parametrize("name", CHAINS)
def test_a_step_by_itself(name, way):
    chain, toy = CHAINS[name](), ToyModel()
    for step in (branching(chain).steps[1], chain.apply(toy.logits([1]), vocabulary=toy)):
        twin = way(step)
        assert twin.table() == step.table()
        assert twin.preview(chain).token == step.preview(chain).token
        assert not twin.situation.tokens.flags.writeable


@pytest.mark.parametrize(
    "chain", [Grammar('root ::= "(" root ")" | "a"'), Grammar('root ::= "a"', after="never")], ids=str
)
def test_a_long_run_meets_no_recursion_limit(chain):
    run = lab.replay(ToyModel(context=2000), "a", "(" * 400, chain)
    assert pickled(run.steps[-1]).table() == run.steps[-1].table()
    twins = [pickled(run), copy.deepcopy(run)]
    assert [twin.extend(3).tokens for twin in twins] == [run.extend(3).tokens] * 2


def test_a_pickle_grows_in_step_with_the_text():
    short, long = (len(pickle.dumps(lab.replay(ToyModel(2000), "a", "a" * n, ""))) for n in (200, 800))
    assert long < 4.2 * short


@WAYS
def test_a_run_without_its_model(way):
    text = as_json(branching(Grammar(NESTED) | lab.Processor(lambda ids, scores: scores)))
    assert as_json(way(reading.read(text, "it"))) == text


def test_forks_still_share_their_branches():
    run = branching(TopK(5))
    one, other = pickled([run, run.fork().rewind(1)])
    assert (one.tree, one.steps[0]) == (other.tree, other.steps[0])


def test_in_another_process():
    run = branching(Grammar(file="json") | Mirostat2(3))
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).extend(9).tokens)"
    environment = os.environ | {"PYTHONHASHSEED": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(run), env=environment)
    assert printed.decode().strip() == str(run.extend(9).tokens)
