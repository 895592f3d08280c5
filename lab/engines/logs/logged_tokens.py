"""What a response says of each token, in the spellings of llama-server, vLLM, Ollama and OpenAI."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from lab.engines.logs.chunks import field, objects
from lab.errors import PromptError, shorten

_UNKNOWN_BELOW = -9000  # servers write -9999, or float32's lowest, for a token that they have no figure for


class LoggedToken(NamedTuple):
    id: int | None = None
    text: bytes | None = None
    logprob: float | None = None
    """In nats."""
    after_samplers: bool = False
    """Whether `logprob` is from the distribution that the token was drawn from, and not the raw model's."""


def logged_tokens(parts: Sequence[Mapping[str, Any]]) -> list[LoggedToken]:
    """A list of ids is the fuller record, where there is one: some tokens get no log-probability."""
    ids = [token for part in parts for token in field(part, "tokens", list) or field(part, "token_ids", list)]
    if not_ids := [token for token in ids if type(token) is not int]:
        raise PromptError(f"In the response, tokens must be token ids; got {shorten(repr(not_ids[0]))}.")
    scored = [token for part in parts for token in _scored(part)]
    if not ids:
        return scored
    if len(ids) == len(scored):
        return [token._replace(id=id_) for token, id_ in zip(scored, ids, strict=True)]
    scored.reverse()
    return [scored.pop() if scored and scored[-1].id == id_ else LoggedToken(id_) for id_ in ids]


def _scored(part: Mapping[str, Any]) -> Iterator[LoggedToken]:
    logprobs = part.get("logprobs")
    if not isinstance(logprobs, Mapping):
        yield from map(_entry, objects(part, "completion_probabilities") or objects(part, "logprobs"))
    elif "token_logprobs" in logprobs:  # OpenAI's older form, for completions
        pairs = zip(field(logprobs, "tokens", list), field(logprobs, "token_logprobs", list), strict=False)
        yield from (_entry({"token": token, "logprob": logprob}) for token, logprob in pairs)
    else:
        yield from map(_entry, objects(logprobs, "content"))


def _entry(entry: Mapping[str, Any]) -> LoggedToken:
    id_, word = entry.get("id"), entry.get("token")
    text = word.encode(errors="replace") if isinstance(word, str) else None
    with suppress(TypeError, ValueError):
        text = bytes(field(entry, "bytes", list)) or text
    if text and text.startswith(b"token_id:") and text[9:].isdigit() and len(text) < 20:  # vLLM's
        id_, text = int(text[9:]), None
    logprob, probability = entry.get("logprob"), entry.get("prob")
    if after_samplers := isinstance(probability, int | float):
        logprob = math.log(probability) if probability and probability > 0 else None
    is_known = isinstance(logprob, int | float) and _UNKNOWN_BELOW < logprob < 1
    return LoggedToken(id_ if type(id_) is int else None, text, logprob if is_known else None, after_samplers)
