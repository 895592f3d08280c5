"""A model over bytes that writes what it is told to, so that a test knows every text beforehand."""

import numpy as np

from tests.support.toy import ToyModel

END = 256


class ScriptedModel(ToyModel):
    """`scripts` gives, for the last line of a prompt, a text or several that are equally likely."""

    name, vocabulary_size, end_tokens = "scripted", END + 1, frozenset({END})

    def __init__(self, scripts, context=600):
        super().__init__(context)
        self._whole = [
            (ending.encode(), [*text.encode(), END])
            for ending, texts in scripts.items()
            for text in ([texts] if isinstance(texts, str) else texts)
        ]

    def token_bytes(self, token):
        return b"<end>" if token == END else bytes([token])

    def tokenize(self, text):
        return list(text.encode())

    def logits(self, tokens, prompt_length=None):
        self.decodes += 1
        seen, weights = bytes(map(int, tokens)), np.full(END + 1, 1e-12)
        for ending, script in self._whole:
            _, found, written = seen.partition(ending)
            if found and script[: len(written)] == list(written):
                weights[script[len(written)]] += 1
        return np.log(weights).astype(np.float32)
