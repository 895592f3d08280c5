"""Guidance and Contrast: their arithmetic, their caches, their table and their second model."""

import json
import math
import pickle
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

import lab
from lab import Contrast, Guidance
from lab.evaluation.store.digests import digest
from lab.model.protocol import Schedule
from lab.model.second_model import SecondModel
from lab.model.second_opinions.stage import extra_passes
from tests.support.dated import DatedModel
from tests.support.tables import AMATEUR, BOARD, MOODS
from tests.support.toy import PIECES, ToyModel

SAMPLE = Path(__file__).with_name("samples") / "run-1-second-opinion.json"


def final(step):
    words = step.situation.vocabulary.words
    return {word: prob for word, prob in zip(words, step.probs.tolist(), strict=True) if prob}


def normalised(weights):
    return pytest.approx({word: weight / sum(weights.values()) for word, weight in weights.items()})


def test_guidance_on_paper():
    run = lab.Run(lab.Toy(MOODS), "Happy:", Guidance(2, negative="Sad:"))
    assert final(run.peek()) == normalised({" sun": 0.25 / 0.25, " the": 0.16 / 0.4, " rain": 0.01 / 0.35})
    assert final(run.peek(Guidance(0, negative="Sad:"))) == pytest.approx(MOODS["Sad:"])
    step = run.force(" sun").peek()
    assert final(step) == normalised({" shines": 0.36 / 0.2, " sets": 0.16 / 0.8})
    assert "60% after the prompt, and after the negative prompt 20%" in step.why(" shines")
    assert step.stages[0].working.startswith("“␣shines”: -1.61 + 2 × (-0.51 + 1.61) = 0.59")


def test_contrast_on_paper():
    run = lab.Run(lab.Toy(BOARD), "The", Contrast(lab.Toy(AMATEUR), alpha=0.8, beta=1))
    step = run.peek()
    assert final(step) == normalised({" nice": 0.25 / 0.8, " dog": 0.16 / 0.1})  # 0.4 is just 0.8 × 0.5
    assert "its 10% is under 40%" in step.why(" car")
    step = run.force(" dog").peek(Contrast(AMATEUR, alpha=0))
    assert final(step)[" and"] == pytest.approx(1)
    assert "the amateur 0, which counts as 1e-30" in step.why(" and")


def test_the_second_distribution_is_in_the_table_and_outlasts_saving(tmp_path):
    chain = lab.TopK(2) | Guidance(2, negative="Sad:") | Guidance(1) | Contrast(MOODS, enabled=False)
    run = lab.generate(lab.Toy(MOODS), "Happy:", chain)
    run.save(tmp_path / "run.json")
    loaded = [
        lab.Run.load(file, model) for file in (tmp_path / "run.json", SAMPLE) for model in (None, run.model)
    ]
    for one in (run, pickle.loads(pickle.dumps(run)), *loaded):
        frame, html = one.steps[0].to_frame(), one.steps[0]._repr_html_()
        assert list(frame)[:3] == ["Raw", "Negative(prompt)", "TopK(2)"]
        assert frame["Negative(prompt)"].tolist() == pytest.approx([0.25, 0.4, 0.35])
        assert html.count("sl-prob sl-second") == 3
        assert "35.0%" in html
        lab.to_html(one, tmp_path / "run.html")
        assert "sl-prob sl-second" in (tmp_path / "run.html").read_text(encoding="utf-8")


def test_the_table_accounts_for_all_of_the_second_distribution():
    toy = lab.Toy({"a": {"x": 1}, "b": {"x": 0.2, "y": 0.5, "z": 0.3}})
    step = lab.Run(toy, "a", Guidance(negative="b")).peek()
    assert step.to_frame()["Negative(prompt)"].tolist() == pytest.approx([0.2, 0.5])
    assert "30.0%" in step._repr_html_()


def test_a_damaged_second_distribution_is_named(tmp_path):
    saved = json.loads(SAMPLE.read_text())
    del saved["steps"][0]["seconds"][0]["log_probs"][0]
    (tmp_path / "run.json").write_text(json.dumps(saved))
    with pytest.raises(lab.StoreError, match="second distribution doesn't fit"):
        lab.Run.load(tmp_path / "run.json")


def test_a_slider_needs_no_pass_even_at_a_step_that_the_cache_has_forgotten(toy, monkeypatch):
    monkeypatch.setattr("lab.model.second_opinions.questions._MOST_ROWS", 2)
    amateur = ToyModel()
    run = lab.generate(toy, "ab", Guidance(2, negative="x") | Contrast(amateur), max_tokens=9)
    run.peek()
    assert (toy.decodes, amateur.decodes) == (20, 10)
    for scale in (0.5, 3):
        moved = lab.TopK(9) | Contrast(amateur, beta=scale) | Guidance(scale, negative="x")
        for step in (run.peek(moved), *(step.preview(moved) for step in run.steps)):
            step.table()
    assert (toy.decodes, amateur.decodes) == (20, 10)


@pytest.mark.parametrize("overlap", [False, True])
def test_a_batch_gives_the_texts_of_generate_and_decodes_each_token_once(toy, overlap):
    toy.schedule, amateur = Schedule(2, overlap), ToyModel(end_logit=1)
    chains = {
        "one": Guidance(2, negative="xy") | Contrast(amateur),
        "other": Guidance(3),
        "plain": lab.Chain(),
    }
    prompts = ["abc", "no", "0 1"]
    samples = lab.evaluate(toy, chains, prompts, max_tokens=20, samples=2, parallel=8, progress=False).samples
    assert toy.decodes == sum(toy.batches)  # none went by itself
    assert amateur.decodes == sum(amateur.batches)
    assert toy.fed <= (18 + 12) * 23
    assert amateur.fed <= 6 * 23 * 2  # a longer prompt makes its cache start again, once
    for row in samples.itertuples():
        run = lab.generate(toy, row.prompt, chains[row.chain], max_tokens=20, seed=row.seed)
        assert run.tokens == list(row.tokens)


def test_beams_share_their_second_pass(toy):
    beam = lab.Beam(4, chain=Guidance(2, negative="xy"))
    run = lab.generate(toy, "ab", beam, max_tokens=10)
    assert len(toy.batches) == 20
    assert toy.decodes == sum(toy.batches)
    assert toy.fed <= 2 * 4 * 10
    again = lab.Run(toy, "ab", beam.chain).retrace(run.tokens)
    assert all(np.allclose(one.probs, other.probs) for one, other in zip(run.steps, again.steps, strict=True))
    toy.batches.clear()
    (sample,) = lab.evaluate(toy, beam, ["ab"], max_tokens=10, progress=False).samples.itertuples()
    assert list(sample.tokens) == run.tokens
    assert (len(toy.batches), sum(toy.batches)) == (20, sample.tokens_decoded)


def test_a_second_pass_with_little_room_is_slow_and_right(toy):
    amateur = ToyModel()
    amateur.most_slots = lambda length, shared: 2
    with pytest.warns(UserWarning, match="room for 2 texts"):
        samples = lab.evaluate(toy, Contrast(amateur), ["a", "b", "c"], max_tokens=5, progress=False).samples
    for row in samples.itertuples():
        assert lab.generate(toy, row.prompt, Contrast(amateur), max_tokens=5, seed=row.seed).text == row.text


def test_a_second_context_that_fills_keeps_the_text(toy):
    stage = Contrast(ToyModel(context=4))
    with pytest.raises(lab.StageError, match="needs 5 tokens of context, and toy has 4") as caught:
        lab.generate(toy, "a", stage)
    assert len(caught.value.run.tokens) == 4
    with pytest.warns(UserWarning, match="An error stopped 1 text"):
        samples = lab.evaluate(toy, stage, ["a", "a1c"], max_tokens=3, progress=False).samples
    assert samples["stop_reason"].tolist() == ["max_tokens", "error"]


def test_extra_passes():
    assert extra_passes(lab.TopK(3) | Guidance(1) | Contrast("a/b", enabled=False)) == (0, 0)
    assert extra_passes(lab.Beam(2, chain=Guidance(2) | Guidance(3, negative="x") | Contrast("a/b"))) == (
        2,
        1,
    )


@pytest.mark.parametrize(
    "stage",
    [
        Guidance(2, negative="it's\n"),
        Guidance(2, negative=np.array([1, 2])),
        Guidance(2, negative=[{"role": "user", "content": "no"}]),
        Guidance(negative=lab.Chat("no", system="x", template_args={"extra": ["a"]}, date="2025-01-02")),
        Contrast("owner/repo"),
        Contrast(("owner/repo", "f32"), beta=1),
        Contrast(lab.Toy({"x": {"a": 1, "b": 2, "": 4}})),
    ],
    ids=repr,
)
def test_the_text_form_and_pickle_give_the_stage_back(stage):
    for twin in (lab.Chain.parse(repr(stage))[0], pickle.loads(pickle.dumps(stage))):
        assert (twin, hash(twin), repr(twin)) == (stage, hash(stage), repr(stage))


def test_a_negative_chat_goes_through_the_template_on_the_prompts_date():
    model = DatedModel()
    (stage,) = lab.Chain.parse("Guidance(0, negative=Chat('no'))")
    day = datetime(2020, 2, 3)
    guided = lab.Run(model, lab.Chat("yes", date=day), stage).peek()
    np.testing.assert_allclose(guided.probs, lab.Run(model, lab.Chat("no", date=day)).peek().raw)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Guidance(negative=3), "negative must be text"),
        (lambda: Guidance(negative=["a", "b"]), "negative must be text"),
        (lambda: Guidance(negative=[{"text": "a"}]), "A chat is one text"),
        (lambda: Guidance().apply([1.0, 2.0]), "needs the model itself"),
        (
            lambda: lab.generate(lab.Toy(MOODS), "Sad:", Guidance(negative="Glum:")),
            "negative prompt. 'Glum:'",
        ),
        (lambda: Contrast(3), "Contrast takes a second model"),
        (lambda: Contrast(""), "Contrast takes a second model"),
        (
            lambda: lab.generate(lab.Toy(AMATEUR), "The", Contrast(BOARD)),
            "words that the first lacks: ' woman'",
        ),
        (lambda: lab.generate(ToyModel(), "a", Contrast(BOARD)), "token 0 is “<end>” in the first and “The”"),
        (lambda: lab.evaluate(ToyModel(), Contrast(DatedModel()), ["a"]), "different vocabularies"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(lab.LabError, match=message):
        call()


class Padded(ToyModel):
    vocabulary_size = len(PIECES) + 2

    def token_bytes(self, token):
        return [*PIECES, b"", b"[PAD99]"][token]

    def logits(self, tokens, prompt_length=None):
        return np.append(super().logits(tokens), np.float32([-50, -50]))


def test_output_layers_may_differ_in_padding(toy):
    padded, plain = Padded(), toy.logits([1]).tolist()
    for first, second, expected in [(toy, padded, plain), (padded, toy, [*plain, -math.inf, -math.inf])]:
        parameter = SecondModel.of(second, "Test")
        beside = parameter.beside(first)
        assert beside is parameter.beside(first)
        with beside.sequences(1, 5) as sequences:
            assert beside.logits([1]).tolist() == sequences.feed({0: [1]})[0].tolist() == expected


def test_a_store_knows_a_second_model_by_its_identity():
    assert (
        digest(Contrast(lab.Toy(AMATEUR, name="a"))) == digest(Contrast(AMATEUR)) != digest(Contrast(BOARD))
    )
    assert digest(Guidance(negative="a")) != digest(Guidance(negative="b"))


def test_opening_a_saved_run_downloads_nothing(tmp_path, caches, monkeypatch):
    asked = []
    monkeypatch.setattr(
        "lab.model.loading.load", lambda source, dtype: asked.append(source) or lab.Toy(AMATEUR)
    )
    run = lab.Run(lab.Toy(BOARD), "The", "Contrast('someone/huge')")
    assert asked == []
    run.extend().save(tmp_path / "run.json")
    assert lab.Run.load(tmp_path / "run.json").text == run.text
    with pytest.raises(lab.ModelError, match=r"downloads nothing.*lab.load\('someone/huge'\)"):
        lab.Run.load(tmp_path / "run.json", run.model)
    assert asked == ["someone/huge"]


def test_in_llama_cpp_neither_cache_is_thrashed_and_a_seed_repeats(tiny_gguf, tmp_path):
    model = lab.load(tiny_gguf).with_own_cache()
    chain = lab.IgnoreEos() | Guidance(2, negative="no")
    run = lab.generate(model, "abc", chain, max_tokens=20)
    assert model.tokens_decoded == len(run.prompt_tokens) + 19
    negative = lab.Run(model, "no").force(run.tokens)
    for step, other in zip(run.steps, negative.steps, strict=True):
        assert np.array_equal(
            step.stages[1].stage.second_opinion(step.trace().passes[1].context)[1].logits, other.logits
        )
    lab.evaluate(model, chain, ["abc", "x"], max_tokens=20, progress=False)
    assert lab.generate(model, "abc", chain, max_tokens=20).tokens == run.tokens

    contrasted = lab.generate(model, "abc", Contrast(model), max_tokens=3)
    assert str(contrasted.chain) == f"Contrast({str(tiny_gguf)!r})"
    assert digest(lab.Chain.parse(str(contrasted.chain))) == digest(contrasted.chain)
    contrasted.save(tmp_path / "run.json")
    assert lab.Run.load(tmp_path / "run.json", model).tokens == contrasted.tokens
