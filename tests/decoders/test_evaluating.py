import json

import pytest
from click.testing import CliRunner

import lab
from lab import Beam, BestOf, Grammar, Guidance, Mbr, NoRepeatNgram, Smc, Speculative, TopK
from lab.cli import main
from tests.support.boards import LECTURE
from tests.support.toy import ToyModel

PROMPTS = ["a", "abc", "xy", "yes no"]


def evaluate(model, chains, prompts=PROMPTS, **settings):
    return lab.evaluate(model, chains, prompts, **{"max_tokens": 6, "progress": False} | settings)


@pytest.mark.parametrize("parallel", [1, 7, None])
def test_each_text_is_the_one_that_generate_gives(parallel):
    toy, chain = ToyModel(end_logit=1), TopK(10)
    decoders = [kind(3, chain=chain) for kind in (Beam, BestOf, Mbr, Smc)]
    others = [chain, Speculative(ToyModel(), chain=chain), Beam(2, chain=Guidance(2, negative="x"))]
    chains = {one.label: one for one in (*decoders, *others)}
    result = evaluate(toy, chains, samples=2, parallel=parallel, stop="b")
    assert len(result.samples) == 7 * 4 * 2
    for row in result.samples.itertuples():
        run = lab.generate(toy, row.prompt, chains[row.chain], max_tokens=6, seed=row.seed, stop="b")
        assert (row.text, row.tokens, row.stop_reason) == (run.text, run.tokens, run.stop_reason)
        assert row.cross_entropy == pytest.approx(run.to_frame()["surprise"].mean())
        passes = run.search.tokens_decoded if run.search else len(run.tokens)
        assert row.tokens_decoded == passes * (2 if "Guidance" in row.chain else 1)
        assert row.second_model_tokens == (run.search.draft_tokens_decoded if run.search else 0)


def test_searches_share_their_forward_passes(toy):
    result = evaluate(toy, Beam(4))
    assert toy.batches == [4] + [16] * 5
    assert result.samples["tokens_decoded"].tolist() == [21] * 4
    assert "tokens_decoded" in repr(result)
    assert "tokens_decoded" not in repr(evaluate(toy, TopK(4)))


def test_a_store_resumes_a_stopped_search(toy, tmp_path):
    done = []
    settings = {"store": tmp_path / "study.db", "parallel": 4}
    stopped = evaluate(toy, Beam(4), progress=lambda share: done.append(share) or share >= 0.5, **settings)
    assert (len(stopped.samples), len(done)) == (2, 12)
    toy.batches.clear()
    assert len(evaluate(toy, Beam(4), progress=done.append, **settings).samples) == 4
    assert (len(toy.batches), done[-1]) == (12, 1)


def test_a_dead_end_costs_only_its_own_text():
    decoder = Smc(4, chain=Grammar('root ::= " has"'))
    with pytest.warns(UserWarning, match=r"stopped 1 text .* dead end"):
        result = evaluate(lab.Toy(LECTURE), decoder, ["The nice", "The dog"])
    assert result.samples["stop_reason"].tolist() == ["error", "end"]


@pytest.mark.parametrize("kind", [Speculative, lab.Contrast])
def test_another_vocabulary_is_refused_before_any_work(toy, kind):
    with pytest.raises(lab.ModelError, match="different vocabularies"):
        evaluate(toy, [TopK(3), kind(lab.Toy(LECTURE))])
    assert not toy.decodes


@pytest.mark.parametrize("others", [[], [TopK(3)]])
def test_a_search_too_wide_for_memory_keeps_the_finished_texts(toy, others):
    toy.most_slots = lambda length, shared: 3
    with pytest.raises(lab.ModelError, match="room for 3 texts") as caught:
        evaluate(toy, [Beam(8), *others])
    assert len(caught.value.result.samples) == len(others) * len(PROMPTS)


def test_a_sweep_reaches_a_decoders_parameters_and_its_stages(toy):
    chains = lab.sweep(Beam(chain=TopK(9)), width=[1, 2], k=[3])
    assert list(chains) == ["Beam(1, chain=TopK(3))", "Beam(2, chain=TopK(3))"]
    assert evaluate(toy, chains).summary["width"].tolist() == [1, 2]
    with pytest.raises(lab.ParameterError, match=r"'BestOf.n' or '0.n'"):
        lab.sweep(BestOf(chain=NoRepeatNgram(2)), n=[2])
    assert list(lab.sweep(BestOf(chain=NoRepeatNgram(2)), {"BestOf.n": [3]})) == [
        "BestOf(3, chain=NoRepeatNgram(2))"
    ]


def test_a_decoders_parameter_can_be_calibrated(toy):
    target = evaluate(toy, Smc(8, power=2)).summary["cross_entropy"].iloc[0]
    found = lab.calibrate(toy, Smc(8), "power", target, PROMPTS, max_tokens=6, tolerance=0.15, progress=False)
    assert found.chain == Smc(8, power=found.value)
    assert found.cross_entropy == pytest.approx(target, abs=0.15)


def test_no_seed_picks_a_fresh_one_and_records_it(toy):
    first, second = (evaluate(toy, TopK(9), seed=None) for _ in range(2))
    assert first.settings["seed"] != second.settings["seed"]
    assert evaluate(toy, TopK(9), seed=first.settings["seed"]).samples["text"].equals(first.samples["text"])


def test_the_command_line_takes_a_decoder(tiny_gguf):
    arguments = [
        "generate",
        "a",
        "--model",
        str(tiny_gguf),
        "--chain",
        "Beam(3)",
        "--max-tokens",
        "4",
        "--json",
    ]
    printed = json.loads(CliRunner().invoke(main, arguments).stdout)
    run = lab.generate(lab.load(tiny_gguf), "a", Beam(3), max_tokens=4)
    assert (printed["tokens"], printed["logprob"]) == (run.tokens, run.logprob)
    assert [one["score"] for one in printed["hypotheses"]] == run.search.to_frame()["score"].tolist()


def test_a_cluster_runs_decoders_and_a_users_own(tiny_gguf):
    distributed = pytest.importorskip("distributed")

    class SecondBest(lab.Decoder):
        def search(self, text, context):
            while not text.finished:
                yield [text]
                text = text.then(text.likeliest(2)[1][0])
            return text

    model = lab.load(tiny_gguf)
    chains = [Beam(3), SecondBest(), Speculative(model), BestOf(3, score=lambda text: len(text))]
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        there = evaluate(model, chains, ["a", "b"], client=client, parallel=1)
    here = evaluate(model, chains, ["a", "b"], parallel=1)
    assert there.samples[["tokens", "tokens_decoded"]].equals(here.samples[["tokens", "tokens_decoded"]])
