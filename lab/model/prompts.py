"""A prompt, in any of its forms, as the text and tokens that the model sees."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np

from lab.errors import PromptError, shorten
from lab.model.chat import Chat, ChatTemplate, Message, now
from lab.model.dates import moments_in
from lab.model.protocol import LanguageModel
from lab.model.toy import Toy
from lab.sampling.arrays import Ids, TokenIds, token_ids
from lab.sampling.vocabulary import text_of

Prompt = str | Chat | Sequence[Message] | TokenIds

MAX_CHARACTERS_PER_TOKEN = 64
"""On average over a prompt. Real text has about 4; a longer prompt is refused without tokenising it."""


def render(model: LanguageModel, prompt: str | Chat | Sequence[Message]) -> str:
    if isinstance(prompt, str):
        return prompt
    if model.chat_template is None:
        raise PromptError(f"{model.name} has no chat template. Give it raw text, or load an instruct model.")
    return model.chat_template.render(prompt if isinstance(prompt, Chat) else Chat(prompt))


def as_prompt(prompt: Prompt) -> Prompt:
    """A bare list of messages becomes a `Chat`."""
    if isinstance(prompt, list | tuple) and prompt and isinstance(prompt[0], Mapping):
        return Chat(list(prompt))
    return prompt


def date_formats(model: LanguageModel, prompt: Prompt) -> list[str]:
    """The formats in which the model's template would read the clock for a prompt. Mostly there are none."""
    if isinstance(prompt, Chat) and prompt.date is None and isinstance(model.chat_template, ChatTemplate):
        with suppress(PromptError):  # `encode` reports it
            return model.chat_template.date_formats(prompt)
    return []


def dated(model: LanguageModel, prompt: Prompt) -> Prompt:
    """A chat whose template reads the clock gets the present date, so that it always renders the same."""
    prompt = as_prompt(prompt)
    return prompt.on(now()) if isinstance(prompt, Chat) and date_formats(model, prompt) else prompt


def date_behind(model: LanguageModel, chat: Chat, tokens: Sequence[int]) -> datetime | None:
    """The date on which a chat gave these tokens, where none was recorded. None if it can't be told."""
    for moment in moments_in(text_of(model, tokens), date_formats(model, chat), now()):
        with suppress(PromptError):
            if encode(model, chat.on(moment)).tolist() == list(tokens):
                return moment
    return None


def encode(model: LanguageModel, prompt: Prompt) -> Ids:
    """Text gets the start token that the model asks for. Token ids are taken as they are."""
    prompt = as_prompt(prompt)
    if isinstance(prompt, str | Chat):
        tokens = _tokenize(model, render(model, prompt))
    elif not isinstance(prompt, list | tuple | np.ndarray):
        raise PromptError(
            f"A prompt is text, a lab.Chat or a list of token ids; got {shorten(repr(prompt))}."
        )
    else:
        tokens = list(prompt)
    if not tokens:
        raise PromptError("The prompt is empty. Write some text for the model to continue.")
    if len(tokens) > model.context:
        raise too_long(model.context, f"{len(tokens):,} tokens")
    return token_ids(tokens, model.vocabulary_size, "the prompt")


def too_long(context: int, size: str) -> PromptError:
    return PromptError(
        f"The prompt has {size}, but the context holds {context:,} tokens. "
        "Shorten it, or load the model with a larger context=."
    )


def _tokenize(model: LanguageModel, text: str) -> list[int]:
    if len(text) > model.context * MAX_CHARACTERS_PER_TOKEN:
        raise too_long(model.context, f"{len(text):,} characters")
    if isinstance(model, Toy):
        return model.tokenize_prompt(text)
    tokens = model.tokenize(text)
    if tokens and model.start_token is not None and tokens[0] != model.start_token:
        return [model.start_token, *tokens]
    return tokens
