from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lab
from lab.model.prefix_cache import PrefixCache
from tests.support.toy import ToyModel, ToySequences

ENDINGS = st.lists(st.lists(st.integers(1, 2), max_size=5), max_size=6)


class WholeText(ToyModel):
    """Its logits tell every token that a slot held."""

    def logits(self, tokens, prompt_length=None):
        return np.array([*tokens, *[0] * 10][:10], dtype=np.float32)


@given(st.lists(ENDINGS, max_size=5), st.integers(1, 4), st.booleans())
def test_any_texts_in_any_order_get_their_own_logits(rounds, slots, can_cut):
    def copy_only_whole_texts(self, source, target, length):
        is_whole = length == len(self.held[source])
        self.held[target] = self.held[source][: length * is_whole]
        return is_whole

    model = WholeText()
    with pytest.MonkeyPatch.context() as patch, closing(PrefixCache(model, slots, 10, shared=2)) as cache:
        if not can_cut:  # as a recurrent model can't
            patch.setattr(ToySequences, "copy", copy_only_whole_texts)
        for endings in rounds:
            texts = [np.array([7, 8, 9, *ending]) for ending in endings]
            np.testing.assert_array_equal(cache.logits(texts), list(map(model.logits, texts)))


def test_a_shared_prompt_is_decoded_once(toy):
    with closing(PrefixCache(toy, 3, 30)) as cache:
        cache.logits([np.array([*range(1, 21), last]) for last in (1, 2, 3)])
    assert toy.fed == 23


def test_llama_cpp_holds_a_shared_prompt_once(tiny_gguf):
    """The cache has cells for one copy of the prompt, so a second would make decoding fail."""
    model = lab.load(tiny_gguf)
    prompt, random = [5] * (model.context - 8), np.random.default_rng(0)
    texts = [np.array(prompt)]
    with closing(PrefixCache(model, 32, model.context, shared=len(prompt) - 1)) as cache:
        for _ in range(8):
            rows = cache.logits(texts)
            np.testing.assert_allclose(rows[-1], model.logits(texts[-1]), atol=0.05)
            texts = [np.append(texts[random.integers(len(texts))], random.integers(5, 50)) for _ in range(32)]
