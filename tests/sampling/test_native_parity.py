"""Each stage that has a twin in llama.cpp, against that twin, on real and random logits.

llama.cpp sums in float32, so a cut may differ by the tokens inside a rounding band. There we require
its survivors to lie between ours at a slightly tighter and a slightly looser setting.
"""

import math

import numpy as np
import pytest

import lab
from lab.sampling.candidates import Candidates
from lab.sampling.context import Outcome
from lab.sampling.frozen import FrozenMap
from tests.support.native import Native, logit_bias, needs_oracle

pytestmark = needs_oracle
CASES = 200


@pytest.fixture(scope="module")
def real_logits(model):
    run = lab.generate(
        model, "The committee met on Thursday to discuss", lab.IgnoreEos(), max_tokens=50, seed=3
    )
    return [step.logits for step in run.steps]


@pytest.fixture(params=["real", "random"])
def cases(request):
    """(logits, a generator for the parameters) pairs."""
    random = np.random.default_rng(7)
    if request.param == "real":
        pool = request.getfixturevalue("real_logits")
        return [(pool[case % len(pool)], random) for case in range(CASES)]
    sizes = random.choice([2, 5, 40, 300, 2000], CASES)
    shapes = [(random.uniform(-10, 10), random.uniform(0.3, 5), size) for size in sizes]
    return [(random.normal(*shape).astype(np.float32), random) for shape in shapes]


def survivors(stage, logits, **keywords):
    return stage.apply(logits, **keywords).trace().final


def assert_same(ours, theirs):
    assert ours.ids.tolist() == theirs["id"].tolist()
    np.testing.assert_allclose(ours.logits, theirs["logit"], rtol=1e-6, atol=1e-5)


def assert_between(tighter, theirs, looser):
    assert len(tighter) <= len(theirs) <= len(looser)
    tied = np.isin(theirs["logit"], [tighter.logits.min(), looser.logits.min()])  # its sort is unstable
    assert np.isin(theirs["id"][~tied], looser.ids).all()
    assert np.isin(tighter.logits.astype(np.float32), theirs["logit"]).all()


def test_top_k(cases):
    for logits, random in cases:
        k = int(random.choice([-1, 0, 1, 2, 40, 129, 1000, 10**6]))
        ours = survivors(lab.TopK(k), logits)
        assert_between(ours, Native("top_k", k).apply(logits), ours)


@pytest.mark.parametrize(
    ("stage", "name", "band"),
    [(lab.TopP, "top_p", 3e-4), (lab.MinP, "min_p", -1e-6), (lab.Typical, "typical", 1e-3)],
)
def test_truncation_by_probability(cases, stage, name, band):
    identical = 0
    for logits, random in cases:
        p = float(random.choice([0, 1, *random.uniform(0.01, 0.99, 18)]))
        min_keep = int(random.choice([1, 1, 1, 3, 50]))
        theirs = Native(name, p, min_keep).apply(logits)
        slack = band if 0 < p < 1 else 0
        tighter, ours, looser = (
            survivors(stage(p + by, min_keep=min_keep), logits) for by in (-slack, 0, slack)
        )
        if ours.ids.tolist() == theirs["id"].tolist():
            identical += 1
        else:
            # Its entropy is rounded too, which can swap two tokens at typical's edge.
            if stage is lab.Typical:
                tighter = survivors(stage(0, min_keep=max(len(tighter) - 2, 1)), logits)
                looser = survivors(stage(0, min_keep=len(looser) + 2), logits)
            assert_between(tighter, theirs, looser)
    assert identical >= 0.85 * CASES


def test_temperature(cases):
    for logits, random in cases:
        t = float(random.choice([0, 1, *random.uniform(0.05, 3, 8)]))
        assert_same(survivors(lab.Temperature(t), logits), Native("temp", t).apply(logits))


def test_greedy(cases):
    for logits, _ in cases:
        tied = np.round(logits)
        for values in (logits, tied):
            native = Native("greedy")
            native.apply(values)
            assert lab.Greedy().apply(values).token == native.selected


def test_logit_bias(cases):
    for logits, random in cases:
        tokens = random.choice(len(logits), min(len(logits) - 1, 6), replace=False).tolist()
        biases = {token: float(random.choice([-math.inf, *random.normal(0, 5, 3)])) for token in tokens}
        assert_same(survivors(lab.LogitBias(biases), logits), logit_bias(len(logits), biases).apply(logits))


def test_ignore_eos_is_a_ban_on_every_end_token(model, real_logits):
    theirs = logit_bias(model.vocabulary_size, dict.fromkeys(model.end_tokens, -math.inf)).apply(
        real_logits[0]
    )
    assert len(theirs) < model.vocabulary_size
    assert_same(survivors(lab.IgnoreEos(), real_logits[0], vocabulary=model), theirs)


def test_penalties(cases):
    for logits, random in cases:
        likely = np.argsort(-logits)[:30]
        history = random.choice([*likely, *random.integers(0, len(logits), 30)], random.integers(0, 200))
        split, last_n = random.integers(0, len(history) + 1), int(random.choice([0, 1, 16, 64, 500]))
        repeat, frequency, presence = random.uniform(0.5, 2), random.uniform(-1, 1), random.uniform(-1, 1)
        stage = lab.Penalties(repeat, frequency=frequency, presence=presence, last_n=last_n)
        native = Native("penalties", len(logits), last_n, repeat, frequency, presence).accept(*history)
        ours = survivors(stage, logits, prompt=history[:split], generated=history[split:])
        assert_same(ours, native.apply(logits))


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(("tau", "eta"), [(2.0, 0.1), (3.0, 0.5), (5.0, 0.1)])
def test_mirostat_over_a_history(cases, version, tau, eta):
    """Native mu has no getter, so we follow its draws: equal cuts for 200 steps need equal mu."""
    size = max(len(logits) for logits, _ in cases)
    # Flattened, so that tau is within reach: otherwise mu climbs until native Mirostat 1 overflows an int.
    history = [logits / np.float32(1.5) for logits, _ in cases if len(logits) == size]
    stage = lab.Mirostat1(tau, eta=eta) if version == 1 else lab.Mirostat2(tau, eta=eta)
    native = (
        Native("mirostat", size, 1, tau, eta, 100) if version == 1 else Native("mirostat_v2", 1, tau, eta)
    )
    key, mu, identical = (type(stage).__name__, 0), 2 * tau, 0
    for position in range(CASES):
        logits = history[position % len(history)]
        theirs = native.apply(logits)
        tighter, done, looser = (
            stage.apply(logits, state=FrozenMap({key: mu + by})).trace().passes[0] for by in (-2e-3, 0, 2e-3)
        )
        assert_between(tighter.after, theirs, looser.after)
        identical += len(done.after) == len(theirs)
        cut = Candidates(theirs["id"].astype(np.int64), theirs["logit"].astype(np.float64))
        mu = stage.accept(Outcome(native.selected, False, done.before, done.before, cut), done.context)
    assert identical >= 0.9 * CASES


def test_chains_in_random_order(cases):
    identical = 0
    for logits, random in cases:
        k, p, floor, t = int(random.integers(5, 200)), *random.uniform([0.5, 0.01, 0.7], [0.95, 0.2, 1.5])
        twins = [
            (lab.TopK(k), Native("top_k", k)),
            (lab.TopP(p), Native("top_p", p, 1)),
            (lab.MinP(floor), Native("min_p", floor, 1)),
            (lab.Typical(p), Native("typical", p, 1)),
            (lab.Temperature(t), Native("temp", t)),
        ]
        twins = [twins[index] for index in random.permutation(len(twins))]
        theirs = {"id": None, "logit": logits}
        for _, native in twins:
            theirs = native.apply(theirs["logit"], theirs["id"])
        ours = survivors(lab.Chain(*(stage for stage, _ in twins)), logits)
        if ours.ids.tolist() == theirs["id"].tolist():
            identical += 1
            assert_same(ours, theirs)
        else:
            assert len(np.setxor1d(ours.ids, theirs["id"])) <= 2
    assert identical >= 0.98 * CASES
