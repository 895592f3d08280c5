"""A loaded model: its vocabulary, and logits from a cache that is reused across steps and rewinds."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from lab.errors import ModelError, ParameterError, PromptError
from lab.model import prompts
from lab.model.chat import Chat, Message
from lab.model.decoder import Decoder
from lab.model.native import llama_cpp
from lab.model.protocol import RawLogits
from lab.model.tokenizer import Tokenizer
from lab.model.weights import Weights
from lab.sampling.arrays import Ids, TokenIds, token_ids

DEFAULT_CONTEXT = 4096
_NOTHING: Ids = np.zeros(0, dtype=np.int64)


class Model(Tokenizer):
    """Made by `lab.load`. Safe to share between threads and workbenches."""

    def __init__(
        self,
        path: Path,
        *,
        name: str,
        gpu_layers: int | None,
        devices: Sequence[int] | None,
        context: int | None,
        threads: int,
    ) -> None:
        weights = Weights(path, gpu_layers, devices)
        if not weights.generates_text:
            raise ModelError(
                f"{path} holds a {weights.metadata('general.architecture')} model that doesn't predict a "
                "next token. Choose a text-generation model."
            )
        super().__init__(weights)
        if context is not None and context > weights.trained_context:
            raise ParameterError(
                f"context must be at most {weights.trained_context:,}, the length that {name} was "
                f"trained on; got {context:,}."
            )
        self.path = path
        self.name = name
        self.threads = threads
        self.context = context or min(weights.trained_context, DEFAULT_CONTEXT)
        self.layers = weights.layers
        """The output layer counts as one, as in llama.cpp."""
        self.gpu_layers = weights.gpu_layers
        self.tokens_decoded = 0
        """How many tokens `logits` and `prompt_logits` have passed through the model."""
        self._decoder = Decoder(weights, 1, self.context, threads)
        self._cached = _NOTHING
        self._prompt: tuple[Ids, RawLogits] | None = None

    @property
    def device(self) -> str:
        """Where the layers really are."""
        cpu = f"CPU, {self.threads} thread{'s' * (self.threads > 1)}"
        if not self.gpu_layers:
            return cpu
        cards = ", ".join(f"{gpu.description} ({gpu.name})" for gpu in self._weights.gpus)
        if self.gpu_layers == self.layers:
            return f"{cards}, all {self.layers} layers"
        return f"{cards}, {self.gpu_layers} of {self.layers} layers; the rest on the {cpu}"

    def render(self, prompt: str | Chat | Sequence[Message]) -> str:
        """The text that the model is given for this prompt."""
        return prompts.render(self, prompt)

    def logits(self, tokens: TokenIds) -> RawLogits:
        """Raw logits for the token after these. Only what differs from the last call is decoded."""
        ids = self._checked(tokens)
        with self._decoder.lock:
            if self._prompt and np.array_equal(self._prompt[0], ids):
                return self._prompt[1]
            shared = min(len(ids) - 1, len(self._cached))
            differences = np.flatnonzero(ids[:shared] != self._cached[:shared])
            return self._decode(ids, keep=int(differences[0]) if len(differences) else shared)

    def prompt_logits(self, tokens: TokenIds) -> RawLogits:
        """Like `logits`, but the same numbers whatever was decoded before.

        Logits depend on how tokens were batched, so reusing part of another prompt would
        make a seeded run depend on the runs before it.
        """
        ids = self._checked(tokens)
        with self._decoder.lock:
            if self._prompt and np.array_equal(self._prompt[0], ids):
                self._cached = ids  # what followed may have been batched in another way
                if self._decoder.truncate(0, len(ids)):
                    return self._prompt[1]
            self._prompt = ids, self._decode(ids, keep=0)
            return self._prompt[1]

    @contextmanager
    def sequences(self, slots: int, length: int) -> Iterator[Decoder]:
        """Room for up to `slots` texts of `length` tokens. There may be fewer, to fit in memory."""
        slots, length = min(slots, llama_cpp.llama_max_parallel_sequences()), min(length, self.context)
        while True:
            try:
                decoder = Decoder(self._weights, slots, length, self.threads)
                break
            except ModelError:
                if (slots := slots // 2) == 0:
                    raise
        with closing(decoder):
            yield decoder

    def _checked(self, tokens: TokenIds) -> Ids:
        ids = token_ids(tokens, self.vocabulary_size)
        if not len(ids):
            raise PromptError("The prompt is empty. The model needs at least one token to continue.")
        if len(ids) > self.context:
            raise prompts.too_long(self.context, f"{len(ids):,} tokens")
        return ids

    def _decode(self, ids: Ids, keep: int) -> RawLogits:
        # The record never claims more than the cache holds, so an interrupt at any line is safe.
        prompt, self._prompt, self._cached = self._prompt, None, _NOTHING
        keep = self._decoder.truncate(0, keep)
        logits = self._decoder.feed({0: ids[keep:]})[0]
        self.tokens_decoded += len(ids) - keep
        self._cached = ids
        if prompt and keep >= len(prompt[0]):
            self._prompt = prompt
        return logits

    def __repr__(self) -> str:
        sizes = f"{self.vocabulary_size:,} tokens, context {self.context:,}"
        return f"<Model {self.name}: {sizes}, on {self.device}>"
