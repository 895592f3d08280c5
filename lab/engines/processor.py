"""A chain as a logits processor, for llama-cpp-python's own `Llama`."""

import secrets
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lab.errors import ChainError, EngineWarning
from lab.generation.decoders.decoder import Decoder
from lab.sampling.chain import ChainLike, as_chain
from lab.sampling.context import Scores
from lab.sampling.declaration.validation import whole_number
from lab.sampling.trace import State, Trace
from lab.sampling.vocabulary import Vocabulary, checked_vocabulary

_LARGEST_SAFE_LOGIT = 1e30


class ChainProcessor:
    """A chain as a logits processor. It keeps the chain's state for one text at a time.

    Ids that don't extend that text by one token start a new text.
    """

    def __init__(self, chain: ChainLike, vocabulary: Vocabulary, seed: int | None) -> None:
        self.chain = as_chain(chain)
        if isinstance(self.chain, Decoder):
            raise ChainError(
                f"{type(self.chain).__name__} chooses among whole texts, and a logits processor sees one token "
                "of one text. Give its .chain, or use lab.generate."
            )
        self.error: BaseException | None = None
        """The error that stopped the latest text, if any."""
        self._vocabulary = checked_vocabulary(vocabulary)
        self._seed = seed if seed is None else whole_number("seed", seed)
        self._last_ids: list[int] | None = None
        self._trace: Trace | None = None
        self._state: State | None = None
        self._prompt_length = 0
        self._text_seed = 0

    @property
    def arguments(self) -> dict[str, Any]:
        """Keywords for `llm(prompt, ...)` that disable `Llama`'s samplers and raise the chain's errors."""
        return {**self.chat_arguments, "stopping_criteria": self._raise_error}

    @property
    def chat_arguments(self) -> dict[str, Any]:
        """The same for `create_chat_completion`, which can't raise errors: look at `error` afterwards."""
        return {"logits_processor": self, "top_k": 0, "top_p": 1.0, "min_p": 0.0, "temperature": 1.0}

    def reset(self) -> None:
        """Take the next ids as a new prompt, even if they continue the last text."""
        self._start_text(None)

    def __iter__(self) -> Iterator["ChainProcessor"]:
        """`Llama` expects a list of processors, so this can pass for a list of one."""
        yield self

    def __call__(self, input_ids: ArrayLike, scores: ArrayLike) -> Scores:
        try:
            return self._process(np.asarray(input_ids).tolist(), scores)
        except BaseException as error:
            # `Llama` would swallow it, and go on drawing from the raw model.
            self._start_text(None)
            self.error = error
            with warnings.catch_warnings(action="always"):
                warnings.warn(
                    f"The chain failed, so the text ends here: {error}", EngineWarning, stacklevel=2
                )
            ending = np.full(np.shape(scores), -np.inf, dtype=np.float32)
            ending[[token for token in self._vocabulary.end_tokens if token < len(ending)]] = 0
            return ending

    def _process(self, ids: list[int], scores: ArrayLike) -> Scores:
        if self._trace and self._continues(ids, self._trace):
            self._state = self._trace.state_after(ids[-1], forced=False)
        elif ids != self._last_ids or len(ids) == self._prompt_length:
            self._start_text(ids)
        self._last_ids, self.error = ids, None
        step = self.chain.apply(
            scores,
            prompt=ids[: self._prompt_length],
            generated=ids[self._prompt_length :],
            state=self._state,
            vocabulary=self._vocabulary,
            seed=self._text_seed,
        )
        self._trace = step.trace()
        final = self._trace.final
        offered = final if self._seed is None else final.keep(final.ids == step.token)
        logits, highest = offered.logits_by_id(len(step.logits)), offered.logits.max()
        if abs(highest) > _LARGEST_SAFE_LOGIT:  # it could overflow float32
            logits -= highest
        return np.where(logits < -2 * _LARGEST_SAFE_LOGIT, -np.inf, logits).astype(np.float32)

    def _continues(self, ids: list[int], trace: Trace) -> bool:
        return (
            ids[:-1] == self._last_ids
            and ids[-1] in trace.final
            and ids[-1] not in self._vocabulary.end_tokens
        )

    def _start_text(self, prompt: list[int] | None) -> None:
        self._last_ids, self._prompt_length = prompt, len(prompt or ())
        self._trace = self._state = None
        self._text_seed = secrets.randbits(53) if self._seed is None else self._seed

    def _raise_error(self, _input_ids: object, _scores: object) -> bool:
        if self.error:
            raise self.error
        return False


def as_logits_processor(chain: ChainLike, model: Any, *, seed: int | None = None) -> ChainProcessor:
    """A chain for llama-cpp-python: `llm(prompt, **processor.arguments)`.

    model: the same model from `lab.load`, or the `Llama` itself.
    seed: with one, the lab draws each token, as `generate` would. Without, `Llama` draws from the
        chain's distribution.
    """
    if hasattr(model, "model_path"):
        from lab.model.llamacpp.vocabulary_only import load_vocabulary

        model = load_vocabulary(Path(model.model_path))
    return ChainProcessor(chain, model, seed)
