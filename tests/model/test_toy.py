"""A table as a model: how it is read, and that the rest of the lab takes it."""

import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lab
from lab.generation.logit_store import LogitStore
from lab.sampling.words import Words
from tests.support.tables import BOARD


@pytest.fixture
def board():
    return lab.Toy(BOARD)


def next_words(toy, prompt, chain="Chain()"):
    step = lab.Run(toy, prompt, chain).peek()
    return {word: prob for word, prob in zip(toy.words, step.probs.tolist(), strict=True) if prob}


def test_it_gives_the_table_and_ends_after_a_text_that_is_no_key(board):
    for key, row in BOARD.items():
        assert next_words(board, key) == pytest.approx(row, abs=1e-15)
    assert next_words(board, "The dog has") == {"<end>": 1}
    run = lab.generate(board, "The", lab.Greedy())
    assert (run.text, run.stop_reason, len(run.tokens)) == (" nice woman", "end", 3)


@given(st.lists(st.integers(1, 50), min_size=2, max_size=6, unique=True), st.data())
def test_a_cut_lands_where_it_does_on_paper(counts, data):
    counts.sort(reverse=True)
    kept = data.draw(st.integers(1, len(counts)))
    toy = lab.Toy({"x": {f" w{count}": count for count in counts}})
    nucleus = lab.TopP(sum(counts[:kept]) / sum(counts))
    assert len(next_words(toy, "x", nucleus)) == kept
    assert len(next_words(toy, "x", lab.MinP(counts[kept - 1] / counts[0]))) == kept
    assert nucleus.apply({f"w{count}": count for count in counts}).kept == kept


def test_a_cut_lands_there_in_a_batch_and_after_many_steps(board):
    samples = lab.evaluate(board, lab.TopP(0.9), ["The"], samples=100, max_tokens=1, progress=False).samples
    assert set(samples["text"]) == {" nice", " dog"}
    store = LogitStore(board.vocabulary_size, memory_bytes=1)
    rows = [store.put(board.logits([0])) for _ in range(3)]
    assert all(np.array_equal(row(), board.logits([0])) for row in rows)


@pytest.mark.parametrize(
    "row",
    [
        {" a": 3, " b": 1},
        {" a": 75, " b": 25.0},
        {" a": "75%", " b": "25 %"},
        {" a": "3/4", " b": Fraction(1, 4)},
        {" a": np.float32(0.75), " b": "0.25", " c": 0},
    ],
)
def test_counts_percentages_and_fractions_are_read(row):
    assert next_words(lab.Toy({"x": row}), "x") == pytest.approx({" a": 0.75, " b": 0.25})


@pytest.mark.parametrize("end", ["<end>", "", None, "<EOS>", "</s>", "<|endoftext|>"])
def test_a_text_can_end_with_some_probability(end):
    toy = lab.Toy({"x": {" a": 0.75, end: 0.25}, "x a": {}})
    assert next_words(toy, "x") == pytest.approx({" a": 0.75, "<end>": 0.25})
    assert {lab.generate(toy, "x", "Chain()", seed=seed).text for seed in range(30)} == {"", " a"}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({}, "A toy is a dict"),
        ({" cat": 0.5, " dog": 0.5}, "After ' cat', give a dict"),
        ({("a", "b"): {" c": 1}}, "Each key of a toy is the text so far"),
        ({"x": {1: 1}}, "Each word after 'x' must be text"),
        ({"x": {"\ud800": 1}}, "must be text"),
        ({"x": {" a": 0.5, " b": 0.3}}, r"after 'x' sum to 0.8, not 1.*'<end>': 0.2"),
        ({"x": {" a": 0.9, " b": 0.3}}, "sum to 1.2, not 1"),
        ({"x": {" a": 0}}, "sum to 0, not 1"),
        *(({"x": {" a": bad}}, "of ' a' after 'x' must be") for bad in (-1, math.nan, "half", "1/0", True, [1])),
        ({"x": {"": 0.5, "<end>": 0.5}}, "The end is given twice"),
        ({"The": {"dog": 1}, "The dog": {"runs": 1}}, "'The' and 'dog' make 'Thedog'"),
        ({"The": {" dog": 1}, "the dog ": {" runs": 1}}, "No word leads to the key 'the dog '"),
        ({"x": dict.fromkeys(map(str, range(100_001)), 1)}, "the limit is 100,000"),
    ],
)
def test_a_table_that_cannot_be_read_is_refused_with_the_cause(table, message):
    with pytest.raises(lab.ParameterError, match=message):
        lab.Toy(table)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"x": dict.fromkeys("abc", 0.33)}, "sum to 0.99, and are scaled"),
        ({"The": {" dog": 1}, "The cat": {" sat": 1}}, "'The cat' starts with the key 'The', but no word"),
        ({"The": {" dog": 1}, "dog": {" runs": 1}}, "'dog' is a word, but a key is the whole text"),
    ],
)
def test_a_doubtful_table_is_read_with_a_warning(table, message):
    with pytest.warns(UserWarning, match=message) as caught:
        toy = lab.Toy(table)
    assert caught[0].filename == __file__
    assert all(math.fsum(row.values()) == pytest.approx(1) for row in toy.table.values())


def test_prompts(board):
    toy = lab.Toy({"Once upon a": {" time": 1}, "": {"Hi": 0.5, "Bye": 0.5}, "Hi": {"!": 1}})
    assert toy.prompts == ("Once upon a", "")
    assert [token.text for token in toy.prompt_tokens("Once upon a")] == ["Once", " upon", " a"]
    assert {lab.generate(toy, "", "Chain()", seed=seed).text for seed in range(20)} == {"Hi!", "Bye"}
    with pytest.raises(lab.PromptError, match=r"'A cat' is not a key.*Start from 'The'"):
        lab.generate(board, "A cat")
    with pytest.raises(lab.PromptError, match="Did you mean 'The dog'"):
        lab.generate(board, "the dog")
    with pytest.raises(lab.PromptError, match="empty"):
        lab.generate(board, "")
    with pytest.warns(UserWarning, match="is not a key of the toy's table, so the text ends there"):
        assert lab.generate(board, "The has").text == ""


@given(st.lists(st.text("ab ", min_size=1, max_size=3), min_size=1, max_size=6), st.data())
def test_any_run_of_words_can_be_tokenised_though_one_word_starts_another(words, data):
    text = "".join(data.draw(st.lists(st.sampled_from(words), max_size=8)))
    vocabulary = Words(words)
    assert "".join(vocabulary.words[token] for token in vocabulary.tokenize(text)) == text


def test_text_that_it_has_no_words_for_is_named(board):
    with pytest.raises(lab.PromptError, match="' cat' can't be written with these words: 'The', ' nice'"):
        lab.replay(board, "The", " cat")
    with pytest.raises(lab.LabError, match="Did you mean ' dog'"):
        lab.generate(board, "The", lab.LogitBias({"dog": 1}))


def test_its_identity_follows_its_table(board):
    twins = [pickle.loads(pickle.dumps(board)), eval(repr(board), vars(lab)), lab.Toy(board.table, name="b")]
    assert {twin.identity for twin in twins} == {board.identity}
    assert lab.Toy(BOARD | {"The car": {" is": 1}}).identity != board.identity


def test_a_batch_and_a_store_give_the_texts_of_generate(board, tmp_path):
    def evaluate(toy):
        chains = [lab.Temperature(1.5), lab.Penalties(1.2) | lab.TopK(2)]
        return lab.evaluate(
            toy, chains, ["The", "The dog"], samples=5, parallel=3, store=tmp_path / "s.db", progress=False
        )

    result = evaluate(board)
    for row in result.samples.itertuples():
        assert lab.generate(board, row.prompt, row.chain, seed=row.seed).text == row.text
    resumed = lab.Toy(BOARD)
    resumed.sequences = None
    assert evaluate(resumed).samples["text"].tolist() == result.samples["text"].tolist()
    assert "<table" in result._repr_html_()


def test_perplexity_and_a_judge(board):
    assert lab.perplexity(board, "The dog has") == pytest.approx((0.4 * 0.9) ** -0.5)
    samples = lab.evaluate(board, lab.Greedy(), ["The"], judge=lab.Toy(BOARD), progress=False).samples
    assert samples["judge_cross_entropy"][0] == pytest.approx(-math.log2(0.5 * 0.4) / 2)


@pytest.mark.parametrize("fast_forward", [False, True])
def test_a_grammar(board, fast_forward):
    grammar = lab.Grammar('root ::= " dog " ("runs" | "and") | " car is"', fast_forward=fast_forward)
    texts = {lab.generate(board, "The", grammar, seed=seed).text for seed in range(60)}
    assert texts == {" dog runs", " dog and", " car is"}


def test_distortion_is_what_it_is_on_paper(board):
    table = lab.distortion(board, "The", lab.Grammar('root ::= " dog runs" | " car is"')).table
    assert table["masked"].to_dict() == pytest.approx({" dog runs": 0.8, " car is": 0.2})
    assert table["model"].to_dict() == pytest.approx({" dog runs": 0.02 / 0.05, " car is": 0.03 / 0.05})


def test_a_run_is_saved_shown_and_exported_even_with_an_impossible_word(board, tmp_path):
    run = lab.generate(board, "The", lab.TopK(2)).rewind(1).force(" car").extend()
    assert run.steps[1].surprise == math.inf
    run.save(tmp_path / "run.json")
    for loaded in (run, lab.Run.load(tmp_path / "run.json"), lab.Run.load(tmp_path / "run.json", board)):
        assert loaded.text == run.text
        assert "The model gives it no chance." in loaded.steps[1]._repr_html_()
        assert "car" in loaded._repr_html_()
        lab.to_html(loaded, tmp_path / "run.html")
        assert '"y":[Infinity' not in (tmp_path / "run.html").read_text(encoding="utf-8")


def test_its_words_stay_text_in_a_notebook():
    assert "<b>" not in lab.Toy({"<b>": {"<b>": 1}})._repr_html_()


def test_a_chain_takes_a_dict_of_words():
    step = (lab.TopK(2) | lab.Temperature(0.5)).apply({"cat": 0.5, "dog": 0.3, "emu": 0.2})
    assert step.probs.tolist() == pytest.approx([25 / 34, 9 / 34, 0])
    assert step.to_frame().index.get_level_values("text").tolist() == ["cat", "dog", "emu"]
    assert "TopK(2) removes “emu”" in step.why("emu")
    words = {"cat": 0.5, "dog": 0.5}
    assert lab.LogitBias({"dog": -math.inf}).apply(words).probs.tolist() == [1, 0]
    assert lab.NoRepeatNgram(2).apply(words, prompt=["a", "cat", "a"]).probs.tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("words", "options", "message"),
    [
        ({}, {}, "sum to 0"),
        ({"cat": 2.5, "dog": -1.0}, {}, "The probability of 'dog' in the dict"),
        ({"cat": 1}, {"prompt": "a cat"}, "lists of words"),
        ({"cat": 1}, {"vocabulary": Words(["cat"])}, "its own vocabulary"),
    ],
)
def test_a_dict_that_cannot_be_read_is_refused(words, options, message):
    with pytest.raises(lab.ParameterError, match=message):
        lab.TopK(2).apply(words, **options)
