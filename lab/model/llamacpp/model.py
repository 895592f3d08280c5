"""A loaded model: its vocabulary, its logits and where it runs."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from lab.errors import ModelError, ParameterError, PromptError, counted
from lab.model import prompts
from lab.model.chat import Chat, Message
from lab.model.llamacpp.batch_size import BatchSizer
from lab.model.llamacpp.context import LlamaContext
from lab.model.llamacpp.kv_cache import KvCache
from lab.model.llamacpp.native import llama_cpp
from lab.model.llamacpp.tokenizer import Tokenizer
from lab.model.llamacpp.weights import Weights
from lab.model.loading import ModelSpec
from lab.model.protocol import RawLogits, Schedule
from lab.model.token_search import TokenList
from lab.sampling.arrays import Ids, TokenIds, token_ids
from lab.sampling.declaration.validation import whole_number

DEFAULT_CONTEXT = 4096


class Model(Tokenizer):
    """A model in llama.cpp, made by `lab.load`. It is safe to share between threads and workbenches."""

    def __init__(
        self,
        path: Path,
        *,
        name: str,
        gpu_layers: int | None,
        devices: Sequence[int] | None,
        context: int | None,
        threads: int,
        origin: tuple[str, str | None] | None = None,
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
        self.origin = origin or (str(path), None)
        """The source and dtype with which another machine can load it."""
        self.load_options: dict[str, Any] = {
            "gpu_layers": gpu_layers,
            "devices": devices,
            "context": context,
            "threads": threads,
        }
        """The keywords of `lab.load` that load another model in the same way."""
        self.threads = threads
        self.context = context or min(weights.trained_context, DEFAULT_CONTEXT)
        self.layers = weights.layers
        """The output layer counts as one, as in llama.cpp."""
        self.gpu_layers = weights.gpu_layers
        """How many layers are on a GPU, or None if llama.cpp's log doesn't say."""
        self._batch_sizer = BatchSizer(weights, self.vocabulary_size)
        self._cache = KvCache(LlamaContext(weights, 1, self.context, threads))

    @property
    def tokens_decoded(self) -> int:
        """How many tokens `logits` has passed through the model."""
        return self._cache.tokens_decoded

    @tokens_decoded.setter
    def tokens_decoded(self, count: int) -> None:
        self._cache.tokens_decoded = count

    @property
    def identity(self) -> str:
        return self.sha256

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.threads, overlap=bool(self._weights.gpus))

    @property
    def device(self) -> str:
        """Where its layers were placed, in words."""
        cpu = f"CPU, {counted(self.threads, 'thread')}"
        if self.gpu_layers == 0:
            return cpu
        cards = ", ".join(f"{gpu.description} ({gpu.name})" for gpu in self._weights.gpus)
        if self.gpu_layers is None:
            return f"{cards} or the {cpu}: can't tell from llama.cpp's log"
        if self.gpu_layers == self.layers:
            return f"{cards}, all {self.layers} layers"
        return f"{cards}, {self.gpu_layers} of {self.layers} layers; the rest on the {cpu}"

    @cached_property
    def sha256(self) -> str:
        """The hash of its file, or of a split file's parts one after another."""
        return self._weights.file.sha256()

    def render(self, prompt: str | Chat | Sequence[Message]) -> str:
        """The text that the model is given for this prompt."""
        return prompts.render(self, prompt)

    def prompt_tokens(self, prompt: prompts.Prompt) -> TokenList:
        """The tokens that the model is given for this prompt, its start token and template included."""
        return TokenList.of(self, prompts.encode(self, prompt).tolist())

    def logits(self, tokens: TokenIds, *, prompt_length: int | None = None) -> RawLogits:
        """Raw logits for the token after these. Only what the cache lacks is decoded.

        Logits depend on how tokens were batched. With `prompt_length`, that many are decoded at once
        and the rest one by one, so the numbers are the same whatever the model did before.
        """
        ids = self._checked(tokens)
        if prompt_length is None:
            return self._cache.in_one_batch(ids)
        return self._cache.token_by_token(ids, whole_number("prompt_length", prompt_length, 1, len(ids)))

    def with_own_cache(self) -> "Model":
        """The same weights with another KV cache, for a second text that grows beside the first."""
        twin = object.__new__(Model)
        vars(twin).update(vars(self))
        twin._cache = KvCache(LlamaContext(self._weights, 1, self.context, self.threads))
        return twin

    def usual_slots(self, length: int, *, processes: int = 1) -> int:
        """How many texts of this length to decode at once, if that many processes share the machine."""
        return self._batch_sizer.slots(min(length, self.context), processes)

    def most_slots(self, length: int, shared: int) -> int:
        """How many texts of this length fit in memory, if their first `shared` tokens are the same."""
        return self._batch_sizer.most(min(length, self.context), shared)

    def sequences(self, slots: int, length: int) -> AbstractContextManager[LlamaContext]:
        """Room for up to `slots` texts of `length` tokens. There may be fewer, to fit in memory."""
        return self.branching_sequences(slots, length, shared=0)

    @contextmanager
    def branching_sequences(self, slots: int, length: int, shared: int) -> Iterator[LlamaContext]:
        """Like `sequences`, for texts whose first `shared` tokens are decoded once, and then copied."""
        self._weights.check_usable()
        slots, length = min(slots, llama_cpp.llama_max_parallel_sequences()), min(length, self.context)
        while True:
            try:
                context = LlamaContext(self._weights, slots, length, self.threads, shared)
                break
            except ModelError:
                if (slots := slots // 2) == 0:
                    raise
        with closing(context):
            yield context

    def _checked(self, tokens: TokenIds) -> Ids:
        ids = token_ids(tokens, self.vocabulary_size)
        if not len(ids):
            raise PromptError("The prompt is empty. The model needs at least one token to continue.")
        if len(ids) > self.context:
            raise prompts.too_long(self.context, f"{len(ids):,} tokens")
        return ids

    @property
    def spec(self) -> ModelSpec:
        """What another process needs to load this very model."""
        devices = self.load_options["devices"]
        return ModelSpec(
            path=str(self.path),
            origin=self.origin,
            name=self.name,
            identity=self.identity,
            context=self.load_options["context"],
            threads=self.threads,
            gpu_layers=self.load_options["gpu_layers"],
            devices=None if devices is None else tuple(devices),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds no weights: the model is loaded again from its file."""
        return ModelSpec.load, (self.spec,)

    def __copy__(self) -> "Model":
        return self

    def __deepcopy__(self, _memo: object) -> "Model":
        return self

    def __repr__(self) -> str:
        sizes = f"{self.vocabulary_size:,} tokens, context {self.context:,}"
        return f"<Model {self.name}: {sizes}, on {self.device}>"
