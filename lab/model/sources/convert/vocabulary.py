"""A checkpoint's tokenizer.json, as GGUF describes a vocabulary."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gguf import TokenType

from lab.model.sources.convert.architectures import Unsupported

# llama.cpp knows how to split text only by name, so each name is tied to the steps that it stands for.
_PRE_TOKENIZERS = {("bytes",): "gpt-2", ("digits", "bytes"): "smollm"}


@dataclass(frozen=True)
class TokenList:
    pre_tokenizer: str
    texts: list[str]
    types: list[int]


def read_tokens(tokenizer: Mapping[str, Any], size: int) -> TokenList:
    model, splitter = tokenizer["model"], tokenizer.get("pre_tokenizer") or {}
    steps = tuple(map(_step_name, splitter.get("pretokenizers", [splitter])))
    if (
        model.get("type", "BPE") != "BPE"
        or model.get("byte_fallback")
        or model.get("ignore_merges")
        or tokenizer.get("normalizer")
        or steps not in _PRE_TOKENIZERS
    ):
        raise Unsupported("its tokenizer is not the byte-level BPE of GPT-2 or SmolLM")
    entries = {token: (text, TokenType.NORMAL) for text, token in model["vocab"].items()}
    for added in tokenizer.get("added_tokens", []):
        entries[added["id"]] = (
            added["content"],
            TokenType.CONTROL if added["special"] else TokenType.USER_DEFINED,
        )
    if max(entries) >= size:
        raise Unsupported(f"its tokenizer has {max(entries) + 1:,} tokens and its weights {size:,}")
    listed = [entries.get(token, (f"[PAD{token}]", TokenType.UNUSED)) for token in range(size)]
    return TokenList(_PRE_TOKENIZERS[steps], [text for text, _ in listed], [int(kind) for _, kind in listed])


def _step_name(step: Mapping[str, Any]) -> str:
    match step:
        case {"type": "ByteLevel", "add_prefix_space": False} if step.get("use_regex", True):
            return "bytes"
        case {"type": "Digits", "individual_digits": True}:
            return "digits"
    return "other"
