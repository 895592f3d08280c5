"""Classifier-free guidance."""

from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import Any
from weakref import ref

import numpy as np

from lab.errors import LabError, ParameterError, PromptError
from lab.model.chat import Chat, now
from lab.model.dates import moments_in
from lab.model.prompts import date_formats, encode
from lab.model.protocol import LanguageModel
from lab.model.second_opinions.questions import Question
from lab.model.second_opinions.stage import SecondOpinion, main_model
from lab.model.toy import Toy
from lab.sampling.arrays import Floats, Ids
from lab.sampling.candidates import Candidates
from lab.sampling.context import Context, Situation
from lab.sampling.declaration.definition import Definition
from lab.sampling.declaration.frozen import frozen, thawed
from lab.sampling.declaration.parameters import AnyPrompt, parameter
from lab.sampling.declaration.validation import as_tokens, refusal
from lab.sampling.explanation.formatting import share
from lab.sampling.explanation.working import Working
from lab.sampling.vocabulary import text_of


def guidance(log_probs: Floats, negative_log_probs: Floats, scale: float) -> Floats:
    """The new logits."""
    return negative_log_probs + scale * (log_probs - negative_log_probs)


class Guidance(SecondOpinion):
    """Favour what the prompt makes likelier than a negative prompt does.

    The text so far goes through the model a second time, after the negative prompt. That gives q.
    """

    formula = "log q + scale × (log p − log q), where q follows the negative prompt"
    citation = "Sanchez et al., arXiv 2306.17806; transformers' guidance_scale"
    definition = Definition(guidance)
    second_title, asks_another_model = "Negative(prompt)", False

    scale: float = parameter(
        default=1.5,
        low=-100,
        high=100,
        slider=(0, 4, 0.05),
        help="1 is off, and 0 follows the negative prompt alone.",
    )
    negative: AnyPrompt = parameter(
        default="", help="The prompt to steer away from. Empty means the prompt's last token alone."
    )

    def __post_init__(self) -> None:
        try:
            object.__setattr__(self, "negative", _plain(self.negative))
            hash(self.negative)
        except (TypeError, ValueError) as error:
            cause = f" {error}" if isinstance(error, LabError) else ""
            valid = "text, a lab.Chat of plain values, or a list of token ids"
            raise ParameterError(f"{refusal('Guidance: negative', valid, self.negative)}{cause}") from None
        super().__post_init__()

    @property
    def is_neutral(self) -> bool:
        return self.scale == 1

    @property
    def source(self) -> Hashable:
        return (self.negative,)

    def question(self, situation: Situation) -> Question:
        model = main_model(situation)
        if self.negative or (isinstance(model, Toy) and "" in model.prompts):
            start = self.negative_tokens(model, situation.prompt.tobytes())
        elif situation.prompt_length:
            start = situation.prompt[-1:]
        else:
            raise ParameterError("With no negative prompt it needs the prompt. Pass prompt= to apply.")
        return Question(model, np.concatenate([start, situation.generated]), len(start))

    def negative_tokens(self, model: LanguageModel, prompt: bytes = b"") -> Ids:
        """A chat is rendered on the date that the main prompt's tokens hold, if they hold one."""
        try:
            return _encoded(ref(model), self.negative, prompt if isinstance(self.negative, Mapping) else b"")
        except PromptError as error:
            raise PromptError(f"{self.label} can't use its negative prompt. {error}") from None

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        if self.is_neutral:
            return candidates
        negative = self.second_log_probs(candidates, context)
        return candidates.with_logits(guidance(candidates.log_probs, negative, self.scale))

    def why_changed(self, token: int, logit: float, context: Context) -> str:
        return (
            f"{self._moved(token, logit, context)}: it has {share(context.candidates.prob(token))} after the "
            f"prompt, and after the negative prompt {self.second_share(token, context)}."
        )

    def why_idle(self, context: Context) -> str:
        return "the negative prompt gives the tokens that came in the same odds"

    def show_working(self, after: Candidates, context: Context) -> Working:
        before = context.candidates
        negative, sums = self.second_log_probs(before, context), []
        for token in after.leading(2).tolist():
            at = before.ids.searchsorted(token)
            p, q = before.log_probs[at], negative[at]
            sums.append(
                f"{context.quote(token)}: {q:.2f} + {self.scale:g} × ({p:.2f} {-q:+.2f}) "
                f"= {after.logit(token):.2f}"
            )
        return Working("\n".join(sums))


def _plain(negative: Any) -> Any:
    """Text, a tuple of token ids, or a chat's arguments: what the text form can hold."""
    if negative is None or isinstance(negative, str):
        return negative or ""
    if isinstance(negative, Mapping):
        negative = Chat(**thawed(negative))
    elif not isinstance(negative, Chat) and any(isinstance(item, Mapping) for item in negative):
        negative = Chat(thawed(negative))
    if isinstance(negative, Chat):
        extras = {"template_args": negative.template_args, "date": negative.date and str(negative.date)}
        return frozen({"messages": negative.messages} | {name: one for name, one in extras.items() if one})
    tokens = as_tokens(negative)
    if any(isinstance(token, str) for token in tokens):
        raise TypeError
    return tokens or ""


@lru_cache(maxsize=256)  # more than a batch has prompts
def _encoded(weak_model: "ref[LanguageModel]", negative: Any, prompt: bytes) -> Ids:
    model = weak_model()
    assert model is not None
    if not isinstance(negative, Mapping):
        return encode(model, negative)
    chat = Chat(**thawed(negative))
    if formats := date_formats(model, chat):
        text = text_of(model, np.frombuffer(prompt, np.int64))
        chat = chat.on(next(moments_in(text, formats, now()), now()))
    return encode(model, chat)
