"""Each stage that has a twin in llama.cpp, against that twin, on real and random logits.

llama.cpp sums in float32, so a cut may differ by the tokens inside a rounding band. There we require
its survivors to lie between ours at a slightly tighter and a slightly looser setting.
"""

import math

import numpy as np
import pytest
from scipy import stats

import lab
from lab.sampling.candidates import Candidates
from lab.sampling.context import Outcome, Recordings, Situation
from lab.sampling.declaration.frozen import FrozenMap
from tests.support.native import Native, dry, logit_bias, needs_oracle

pytestmark = needs_oracle
CASES = 500  # real ones, and as many random ones
HISTORY = 200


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
    if keywords:
        return stage.apply(logits, **keywords).trace().final
    situation = Situation(np.zeros(0, int), 0, len(logits), None, 0)  # the same, without the draw
    return lab.Chain(stage).distribution(Candidates.from_logits(logits), situation, None, Recordings()).final


def assert_same(ours, theirs):
    assert np.array_equal(ours.ids, theirs["id"])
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
        if np.array_equal(ours.ids, theirs["id"]):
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
    random, native = (
        np.random.default_rng(7),
        logit_bias(model.vocabulary_size, dict.fromkeys(model.end_tokens, -math.inf)),
    )
    for case in range(2 * CASES):
        logits = real_logits[case % len(real_logits)] + random.random(model.vocabulary_size, np.float32)
        theirs = native.apply(logits)
        assert len(theirs) < model.vocabulary_size
        assert_same(survivors(lab.IgnoreEos(), logits, vocabulary=model), theirs)


def test_top_n_sigma(cases):
    identical = 0
    for logits, random in cases:
        n = float(random.choice([-1, 0, *random.uniform(0.05, 5, 18)]))
        theirs = Native("top_n_sigma", n).apply(logits)
        tighter, ours, looser = (survivors(lab.TopNSigma(n * by), logits) for by in (1 - 2e-4, 1, 1 + 2e-4))
        assert_between(tighter, theirs, looser)
        identical += len(ours) == len(theirs)
    assert identical >= 0.9 * CASES


def test_dynamic_temperature(cases):
    for logits, random in cases:
        t, spread = random.choice([0, *random.uniform(0.1, 2, 9)], 2).tolist()
        stage = lab.DynamicTemperature(t, range=spread, exponent=random.uniform(0.2, 3))
        ours, theirs = survivors(stage, logits), Native("temp_ext", t, spread, stage.exponent).apply(logits)
        assert np.array_equal(ours.ids, theirs["id"])
        largest = np.argmax(np.abs(ours.logits))
        used = [logits[ours.ids[largest]] / scaled[largest] for scaled in (ours.logits, theirs["logit"])]
        assert used[0] == pytest.approx(used[1], abs=1e-3, rel=1e-3)  # its entropy is a float32 sum
        np.testing.assert_allclose(ours.logits * used[0], theirs["logit"] * used[1], rtol=1e-5)


def test_xtc_when_its_coin_falls(cases):
    acted = 0
    for logits, random in cases:
        threshold = float(random.choice([0.5, 0.6, *10 ** random.uniform(-3, -0.4, 18)]))
        min_keep = int(random.choice([1, 1, 1, 3, 50]))
        theirs = Native("xtc", 1.0, threshold, min_keep, 1).apply(logits)
        ours = [
            survivors(lab.Xtc(1, threshold=threshold * by, min_keep=min_keep), logits)
            for by in (1, 0.9995, 1.0005)
        ]
        assert any(np.array_equal(one.ids, theirs["id"]) for one in ours)
        acted += len(theirs) < len(logits)
    assert acted > 0.3 * CASES


def test_xtc_tosses_its_coin_as_often():
    logits, native = np.log(np.array([0.4, 0.3, 0.2, 0.1], np.float32)), Native("xtc", 0.3, 0.15, 1, 1)
    theirs = [len(native.apply(logits)) for _ in range(10_000)]
    ours = [lab.Xtc(0.3, threshold=0.15).apply(logits, seed=seed).kept for seed in range(10_000)]
    assert set(ours) == set(theirs) == {2, 4}
    assert stats.fisher_exact([[kept.count(2), kept.count(4)] for kept in (ours, theirs)]).pvalue > 0.01


PHRASES = [
    "the cat sat",
    " on the mat",
    " and",
    ".",
    "\n",
    " said: ",
    ' "yes"',
    " *no*",
    " ha ha ha",
    ".\n\n",
]


def repetitive(model, random):
    return model.tokenize("".join(random.choice(PHRASES, HISTORY, p=[0.25, 0.25, 0.1, 0.1, *[0.05] * 6])))[
        :HISTORY
    ]


@pytest.mark.parametrize(
    "stage",
    [
        lab.Dry(0.8),
        lab.Dry(1.5, base=1.1, allowed_length=1, last_n=500),
        lab.Dry(0.3, base=3, allowed_length=4, last_n=150, breakers=[]),
        lab.Dry(2, base=1, allowed_length=0, last_n=10, breakers=["."]),
        lab.Dry(0.8, breakers=["said:", "the mat"]),
        lab.Dry(0.8, last_n=0),
    ],
    ids=str,
)
def test_dry_over_a_history(model, real_logits, stage):
    history, native, penalised = repetitive(model, np.random.default_rng(7)), dry(model, stage), 0
    for length, token in enumerate(history):
        logits = real_logits[length % len(real_logits)]
        split = length // 3
        ours = survivors(
            stage, logits, prompt=history[:split], generated=history[split:length], vocabulary=model
        )
        assert_same(ours, native.apply(logits))
        penalised += not np.array_equal(ours.logits, logits)
        native.accept(token)
    assert penalised > 20 or stage.is_neutral


def test_dry_in_an_endless_loop(model, real_logits):
    stage, history = lab.Dry(0.8, last_n=1000), [5, 6] * HISTORY
    theirs = dry(model, stage).accept(*history).apply(real_logits[0])
    ours = survivors(stage, real_logits[0], generated=history, vocabulary=model)
    np.testing.assert_allclose(ours.logits, theirs["logit"], rtol=1e-5)
    assert ours.logit(5) < -1e37


@pytest.mark.parametrize(("target", "decay"), [(0.5, 0.9), (0.1, 0.5), (0.9, 0.99), (0.3, 0.0), (-1, 0.9)])
def test_adaptive_p_over_a_history(cases, target, decay):
    """We follow its draws: equal logits for 200 steps need equal averages."""
    stage, native, state = lab.AdaptiveP(target, decay=decay), Native("adaptive_p", target, decay, 1), None
    for logits, _ in cases[:HISTORY]:
        leading = np.sort(logits)[-40:]
        theirs, traced = native.apply(leading), stage.apply(leading, state=state).trace()
        np.testing.assert_allclose(traced.final.logits, theirs["logit"], atol=2e-4)
        native.accept(native.selected)
        state = traced.state_after(native.selected, False)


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
    for position in range(HISTORY):
        logits = history[position % len(history)]
        theirs = native.apply(logits)
        tighter, done, looser = (
            stage.apply(logits, state=FrozenMap({key: mu + by})).trace().passes[0] for by in (-2e-3, 0, 2e-3)
        )
        assert_between(tighter.after, theirs, looser.after)
        identical += len(done.after) == len(theirs)
        cut = Candidates(theirs["id"].astype(np.int64), theirs["logit"].astype(np.float64))
        mu = stage.accept(Outcome(native.selected, False, done.before, done.before, cut), done.context)
    assert identical >= 0.9 * HISTORY


def stateless_twins(random):
    k, p, floor, t, n = (
        int(random.integers(5, 200)),
        *random.uniform([0.5, 0.01, 0.9, 1], [0.95, 0.2, 1.5, 4]),
    )
    return [
        (lab.TopK(k), Native("top_k", k)),
        (lab.TopP(p), Native("top_p", p, 1)),
        (lab.MinP(floor), Native("min_p", floor, 1)),
        (lab.Typical(p), Native("typical", p, 1)),
        (lab.Temperature(t), Native("temp", t)),
        (lab.TopNSigma(n), Native("top_n_sigma", n)),
        (lab.Xtc(1, threshold=floor), Native("xtc", 1.0, floor, 1, 1)),
        (lab.DynamicTemperature(t, range=0.2), Native("temp_ext", t, 0.2, 1.0)),
    ]


def shuffled(twins, random, count):
    return [twins[index] for index in random.permutation(len(twins))[:count]]


def through(twins, logits):
    """Compacted between stages, since llama.cpp's later stages miscount a token left at minus infinity."""
    theirs = {"id": None, "logit": logits}
    for _, native in twins:
        theirs = native.apply(theirs["logit"], theirs["id"])
    return theirs


def agree(ours, theirs):
    """Whether the survivors are the same. If they are not, a cut moved by a rounding error."""
    if not np.array_equal(ours.ids, theirs["id"]):
        return False
    np.testing.assert_allclose(ours.logits, theirs["logit"], rtol=2e-3, atol=2e-3)
    return True


def test_chains_in_random_order(cases):
    identical = 0
    for logits, random in cases:
        twins = shuffled(stateless_twins(random), random, random.integers(2, 9))
        ours = lab.Chain(*(stage for stage, _ in twins)).apply(logits).trace().final
        identical += agree(ours, through(twins, logits))
    assert identical >= 0.98 * CASES


@pytest.mark.parametrize("seed", range(6))
def test_random_chains_with_state_over_a_history(model, real_logits, seed):
    random, size = np.random.default_rng(seed), model.vocabulary_size
    remembering = [
        (lab.Penalties(1.2, frequency=0.1, presence=0.2), Native("penalties", size, 64, 1.2, 0.1, 0.2)),
        (lab.Dry(0.8, allowed_length=1), dry(model, lab.Dry(0.8, allowed_length=1))),
    ]
    last = [
        (lab.AdaptiveP(0.3), Native("adaptive_p", 0.3, 0.9, 1)),
        (lab.Mirostat2(1.0), Native("mirostat_v2", 1, 1.0, 0.1)),
    ][seed % 2]
    middle = shuffled([*remembering, *shuffled(stateless_twins(random), random, 2)], random, 4)
    twins = [(lab.TopK(300), Native("top_k", 300)), *middle, last]
    chain, history, state, identical = lab.Chain(*(stage for stage, _ in twins)), [], None, 0
    for position in range(HISTORY):
        logits = real_logits[position % 5]  # so few that the text repeats
        traced = chain.apply(logits, generated=history, state=state, vocabulary=model).trace()
        identical += agree(traced.final, through(twins, logits))
        history.append(last[1].selected)
        state = traced.state_after(history[-1], False)
        for _, native in twins:
            native.accept(history[-1])
    assert identical >= 0.99 * HISTORY
