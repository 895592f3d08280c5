"""All that a logged response holds of one text."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from lab.engines.logs.chunks import field, objects, read_chunks
from lab.engines.logs.logged_tokens import LoggedToken, logged_tokens
from lab.errors import PromptError, shorten

Part = Mapping[str, Any]
_ENDINGS = {
    "finish_reason": ("stop", "tool_calls", "function_call"),
    "done_reason": ("stop",),
    "stop_type": ("eos", "word"),
    **dict.fromkeys(["stopped_eos", "stopped_word"], (True,)),
}
_OF_VLLM = ("prompt_logprobs", "prompt_token_ids", "kv_transfer_params")


@dataclass(frozen=True)
class Response:
    reasoning: str
    content: str
    calls: Sequence[Mapping[str, Any]]
    """In OpenAI's form, with their arguments as text."""
    tokens: Sequence[LoggedToken]
    """Some may be missing: a stream says nothing of a token that it holds back."""
    ended: bool
    """Whether the response says that the text ended, as opposed to being cut off."""
    is_stream: bool
    length: int | None
    """How many tokens the server says that it generated."""
    prompt_length: int | None
    prompt_tokens: Sequence[int]
    date: datetime | None
    """For a template that prints it."""
    settings: Mapping[str, Any]
    """The settings that llama-server says it used."""
    engine: str | None
    """The engine that it looks to be from, if that is not llama-server."""
    notes: Sequence[str]


def read_response(response: str, texts: int = 1) -> Response:
    """`response` is one JSON body or the lines of a stream. `texts` is how many the request asked for."""
    notes: list[str] = []
    chunks = read_chunks(response, notes)
    _refuse_other_apis(chunks)
    parts, count = _first_text(chunks, texts)
    if count > 1:
        notes.append(f"The response has {count:,} texts, and this is the first.")
    bodies = [field(part, "message", dict) or field(part, "delta", dict) or part for part in parts]
    reasoning = _joined(bodies, "reasoning_content", "reasoning", "thinking")
    content, calls = _joined(bodies, "content", "text", "response", "refusal"), _calls(bodies)
    tokens = logged_tokens(parts)
    if reasoning is None and content is None and not (calls or tokens):
        raise PromptError(
            f"The response has no tokens, content, text or response: {shorten(response.strip())!r}."
        )
    # Totals are of all the texts together.
    totals = (
        [one for chunk in chunks for one in (field(chunk, "usage", dict), chunk)] if count == 1 else parts
    )
    timings = [field(chunk, "timings", dict) for chunk in chunks] if count == 1 else []
    return Response(
        reasoning=reasoning or "",
        content=content or "",
        calls=calls,
        tokens=tokens,
        ended=any(part.get(key) in values for part in parts for key, values in _ENDINGS.items()),
        is_stream=len(parts) > 1,
        length=_last(
            [*timings, *totals], int, "completion_tokens", "tokens_predicted", "eval_count", "predicted_n"
        ),
        prompt_length=_last(totals, int, "prompt_tokens", "tokens_evaluated") or _prompt_length(timings),
        prompt_tokens=_last([*chunks, *parts], list, "prompt_token_ids") or (),
        date=_date(chunks),
        settings=_last(parts, dict, "generation_settings") or {},
        engine=_engine(chunks),
        notes=notes,
    )


def _refuse_other_apis(chunks: Sequence[Part]) -> None:
    for chunk in chunks[:1]:
        kind = str(chunk.get("type") or chunk.get("object"))
        if kind.startswith(("response", "message")):
            api = "OpenAI's Responses" if kind.startswith("response") else "Anthropic's Messages"
            raise PromptError(
                f"This is a log of {api} API, which can't be replayed. Send the request to the server's "
                "/v1/chat/completions, and log that."
            )


def _first_text(chunks: Sequence[Part], asked: int) -> tuple[list[Part], int]:
    """The parts of the first text, and how many texts there are.

    `index` tells texts apart, except that some servers count it upwards within one text.
    """
    parts = [
        choice
        for chunk in chunks
        for choice in (objects(chunk, "choices") if "choices" in chunk else [chunk])
    ]
    indexed = [(part["index"] if type(part.get("index")) is int else 0, part) for part in parts]
    sizes = Counter(index for index, _ in indexed)
    finished = {index for index, part in indexed if part.get("finish_reason") or part.get("stop") is True}
    recurring = sum(size > 1 for size in sizes.values())
    side_by_side = next((chunk["choices"] for chunk in chunks if len(chunk.get("choices") or ()) > 1), None)
    if side_by_side and len(sizes) == 1:
        return side_by_side[:1], len(side_by_side)
    if len(sizes) > 1 and (asked > 1 or side_by_side or len(finished) > 1 or recurring > 1):
        first = min(sizes)
        return [part for index, part in indexed if index == first], len(sizes)
    return parts, 1


def _joined(bodies: Iterable[Part], *keys: str) -> str | None:
    """None if no part has such a field. vLLM may give the same text under two names."""
    texts = [[body[key] for key in keys if isinstance(body.get(key), str)] for body in bodies]
    return "".join(max(found, key=len) for found in texts if found) if any(texts) else None


def _calls(bodies: Iterable[Part]) -> list[dict[str, Any]]:
    """A stream sends each call in pieces, under its index."""
    pieces: dict[object, list[Part]] = {}
    for body in bodies:
        old_form = field(body, "function_call", dict)
        for call in objects(body, "tool_calls") or ([{"index": 0, "function": old_form}] if old_form else []):
            index = call["index"] if type(call.get("index")) is int else object()
            pieces.setdefault(index, []).append(call)
    return [_whole_call(call) for call in pieces.values()]


def _whole_call(pieces: Sequence[Part]) -> dict[str, Any]:
    functions = [field(piece, "function", dict) for piece in pieces]
    given = (function["arguments"] for function in functions if function.get("arguments") is not None)
    arguments = "".join(one if isinstance(one, str) else json.dumps(one, ensure_ascii=False) for one in given)
    name = next((str(function["name"]) for function in functions if function.get("name")), "")
    id_ = _last(pieces, str, "id") or "0" * 9
    return {"id": id_, "type": "function", "function": {"name": name, "arguments": arguments}}


def _last(holders: Sequence[Part], kind: type, *keys: str) -> Any:
    found = (holder.get(key) for holder in reversed(holders) for key in keys)
    return next((value for value in found if value and type(value) is kind), None)


def _prompt_length(timings: Sequence[Part]) -> int | None:
    """llama-server counts the tokens that it had cached apart."""
    if any("cache_n" in one for one in timings):
        return int((_last(timings, int, "prompt_n") or 0) + (_last(timings, int, "cache_n") or 0)) or None
    return None


def _date(chunks: Sequence[Part]) -> datetime | None:
    with suppress(ValueError, OverflowError, OSError):
        if seconds := _last(chunks, int, "created"):
            return datetime.fromtimestamp(seconds)
        if written := _last(chunks, str, "created_at"):
            return datetime.fromisoformat(written).replace(tzinfo=None, microsecond=0)
    return None


def _engine(chunks: Sequence[Part]) -> str | None:
    for chunk in chunks[:1]:
        if "created_at" in chunk and "done" in chunk:
            return "Ollama"
        if chunk.get("system_fingerprint") == "fp_ollama":
            return "Ollama/v1"
        if any(key in chunk for key in _OF_VLLM):
            return "vLLM"
    return None
