"""Text that follows other text, on a SentencePiece vocabulary in llama.cpp."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lab
from lab.evaluation.perplexity import _tokens
from lab.sampling.vocabulary import continuation, text_of
from tests.support.checkpoints import VOCABULARY, rewrite_gguf
from tests.support.toy import ToyModel

SPECIAL = {"<unk>": 2, "<s>": 3, "</s>": 3, "<|endoftext|>": 3, "<|end|>": 3, "<tool>": 4}
WORDS = ["▁", *"YesNo", "Ye", "Yes", "No", "▁Yes", "▁No", "▁▁"]
BYTES = [byte for byte in range(256) if byte not in b"YesNo"][: VOCABULARY - len(SPECIAL) - len(WORDS)]


@pytest.fixture(scope="module", params=["Llama 2", "Phi-3"])  # by that name, it strips after special tokens
def spm(request, tiny_gguf, tmp_path_factory):
    changes = {
        "general.name": request.param,
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": [*SPECIAL, *WORDS, *(f"<0x{byte:02X}>" for byte in BYTES)],
        "tokenizer.ggml.token_type": [*SPECIAL.values(), *[1] * len(WORDS), *[6] * len(BYTES)],
        "tokenizer.ggml.bos_token_id": 1,
        "tokenizer.ggml.eos_token_id": 4,
    }
    return lab.load(rewrite_gguf(tiny_gguf, tmp_path_factory.mktemp("spm") / "spm.gguf", changes=changes))


def pieces(model, tokens):
    return [text_of(model, [token]) for token in tokens]


@pytest.mark.parametrize(
    "wanted",
    [
        ["Yes", "</s>", "No"],
        [" Yes", "</s>", " No"],
        ["<s>", "No"],
        ["<tool>", "<s>", " No", "</s>"],
        ["Yes", "<|end|>", "\n", "No"],
    ],
    ids="".join,
)
def test_a_text_gets_the_tokens_that_it_would_have_in_mid_text(spm, wanted):
    assert pieces(spm, spm.tokenize("Yes<s>No")) == [" Yes", "<s>", " No"]
    assert pieces(spm, continuation(spm, "".join(wanted))) == wanted


@given(st.lists(st.sampled_from([*SPECIAL, "Yes", "No", " ", "\n", "▁", "é", "<", "s>"])).map("".join))
def test_any_text_is_spelled_as_given(spm, text):
    assert text_of(spm, continuation(spm, text)) == text


def test_those_who_continue_a_text(spm):
    text = "Yes<s>No"
    assert lab.Run(spm, "No").force(text).text == text
    fixed = lab.Grammar('root ::= "Yes<tool>No"', fast_forward=True)
    assert pieces(spm, lab.generate(spm, "No", fixed, max_tokens=3).tokens) == ["Yes", "<tool>", "No"]
    prompts = [{"prompt": "No ", "continuation": text}]
    result = lab.evaluate(spm, "Greedy", prompts, max_tokens=5, judge=spm, progress=False)
    assert result.samples.set_index("chain").loc["human", ["text", "judge_length"]].tolist() == [text, 3]
    assert pieces(spm, _tokens(spm, text)) == [" Yes", "<s>", "No"]


def test_each_piece_splits_as_llama_server_does(spm):
    step = lab.LogitBias({"Yes": -np.inf}, each_piece=True).apply(np.zeros(VOCABULARY), vocabulary=spm)
    assert pieces(spm, np.flatnonzero(step.probs == 0)) == [" Yes"]


def test_a_text_that_cannot_be_written_is_not_changed_in_silence():
    class Lossy(ToyModel):
        def tokenize(self, text):
            return super().tokenize(text.lower().replace("\x01", ""))

    with pytest.warns(UserWarning, match="only as 'xy'"):
        lab.Run(Lossy(), "a").force("XY")
