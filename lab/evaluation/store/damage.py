"""Checking what is read from a store. SQLite notices a broken page, but not a garbled value inside one."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import NoneType
from typing import Any

from lab.errors import StoreError, shorten

Fields = Mapping[str, Any]
"""The type of each field that every release has written."""

_NUMBER, _TEXT = int | float | NoneType, str | NoneType
_STUDY: Fields = {"settings": dict, "chains": dict, "prompts": list}
_SETTINGS: Fields = {
    **dict.fromkeys(["model", "model_sha256", "device", "prompts_digest"], str),
    **dict.fromkeys(["prompts", "samples", "max_tokens", "planned"], int),
    **{"seed": int | NoneType, "metrics": list, "judge": _TEXT, "judge_sha256": _TEXT},
}
_CHAIN: Fields = {**dict.fromkeys(["text", "label", "family", "digest"], str), "constrained": bool}
_PROMPT: Fields = {"text": str, "tokens": list, "answer": object}
_FIGURES: Fields = {
    **dict.fromkeys(
        ["perplexity", "cross_entropy", "typicality", "signed_typicality", "kept", "loops"], _NUMBER
    ),
    **dict.fromkeys(["repetition", *(f"repetition_{n}" for n in (1, 2, 3, 6)), "seconds_per_token"], _NUMBER),
    **{"length": int, "stop_reason": _TEXT, "error": _TEXT, "device": str, "parallel": int},
}
_SCORES: tuple[Fields, ...] = (
    {"coverage": _NUMBER, "kept_on_human": _NUMBER},
    {"judge_cross_entropy": _NUMBER, "judge_length": int},
)


class _Garbled(ValueError):
    pass


def error(path: object, cause: str) -> StoreError:
    return StoreError(
        f"The store {path} is damaged: {cause}. Go back to a copy of it, or evaluate into a new store. "
        "Its other studies may still load, with study=."
    )


@contextmanager
def reported(path: object) -> Iterator[None]:
    """Around code that reads stored values, and can fail only because they are not as they were written."""
    try:
        yield
    except _Garbled as cause:
        raise error(path, str(cause)) from None
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as cause:
        raise error(path, f"a stored value can't be read ({shorten(str(cause), 80)})") from None


def checked_description(stored: str) -> dict[str, Any]:
    description: dict[str, Any] = json.loads(stored)
    _require(_fits(description, _STUDY) and _fits(description["settings"], _SETTINGS), "a study's settings")
    prompts = description["prompts"]
    _require(all(_fits(chain, _CHAIN) for chain in description["chains"].values()), "a study's chains")
    _require(len(prompts) == description["settings"]["prompts"], "a study's prompts")
    _require(all(_fits(prompt, _PROMPT) for prompt in prompts), "a study's prompts")
    _require(len({tuple(prompt.get("columns", ())) for prompt in prompts}) == 1, "the prompts' columns")
    parameters = [row for rows in description.get("parameters", {}).values() for row in rows]
    kinds = {tuple(map(type, row[:-1])) for row in parameters}
    _require(kinds <= {(int, str, int, str)}, "the chains' parameters")
    _require(
        description.get("parameters", {}).keys() <= description["chains"].keys(), "the chains' parameters"
    )
    return description


def check_rows(
    description: Mapping[str, Any], plan: Sequence[Any], texts: Sequence[Any], scores: Sequence[Any]
) -> None:
    settings = description["settings"]
    _require(len(plan) == settings["planned"], "a study's list of texts")
    for chain, prompt, sample, seed, _, figures in plan:
        is_named = chain in description["chains"] or (chain, seed) == ("human", None)
        is_placed = prompt in range(settings["prompts"]) and sample in range(settings["samples"])
        _require(is_named and is_placed and isinstance(seed, int | NoneType), "a study's list of texts")
        measured = {} if figures is None else json.loads(figures)
        _require(
            all(isinstance(measured.get(name), _NUMBER) for name in settings["metrics"]), "a text's metrics"
        )
    for _, text, stored_tokens, surprise, stored_figures in texts:
        tokens, figures = json.loads(stored_tokens), json.loads(stored_figures)
        _require(isinstance(text, str) and _fits(figures, _FIGURES), "a text's figures")
        _require(isinstance(tokens, list) and set(map(type, tokens)) <= {int}, "a text's tokens")
        _require(
            isinstance(surprise, bytes) and len(surprise) / 4 == len(tokens) == figures["length"],
            "a text's tokens",
        )
    for *_, figures in scores:
        _require(any(_fits(json.loads(figures), fields) for fields in _SCORES), "a text's scores")


def _fits(value: Any, fields: Fields) -> bool:
    return isinstance(value, dict) and all(
        name in value and isinstance(value[name], kind) for name, kind in fields.items()
    )


def _require(is_whole: bool, part: str) -> None:
    if not is_whole:
        raise _Garbled(f"{part} can't be read")
