"""DRY and the n-gram ban: find the text's last tokens earlier in it, and act on the one that came next."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from lab.errors import counted
from lab.sampling.arrays import Floats, Ids
from lab.sampling.candidates import Candidates
from lab.sampling.context import Context
from lab.sampling.declaration.definition import Definition
from lab.sampling.declaration.parameters import Tokens, parameter
from lab.sampling.explanation.working import Working
from lab.sampling.stage import Stage

_LOG_FLOAT32_MAX = 88.7228391  # llama.cpp stops a penalty's growth here


def repeat_lengths(tokens: Sequence[int]) -> dict[int, int]:
    """For each token that has followed something, the longest ending of the text that it has followed.

    This is the Z algorithm on the reversed text, so the time is linear even in a loop.
    """
    backwards = tokens[::-1]
    matches = [0] * len(backwards)
    longest: dict[int, int] = {}
    start = end = 0  # the span that reaches furthest, of those known to equal the text's ending
    for shift in range(1, len(backwards)):
        length = min(matches[shift - start], end - shift) if shift < end else 0
        while shift + length < len(backwards) and backwards[length] == backwards[shift + length]:
            length += 1
        if shift + length > end:
            start, end = shift, shift + length
        matches[shift] = length
        follower = backwards[shift - 1]
        longest[follower] = max(longest.get(follower, 0), length)
    return longest


def _ending(context: Context, length: int) -> str:
    shown = context.latest(min(length, 8)).tolist()
    return ("…" if length > len(shown) else "") + context.quote(*shown)


def _echoes(context: Context, token: int, length: int) -> dict[int, Literal["counted", "penalised"]]:
    """The indices to highlight: the text's last tokens, and their latest occurrence before this token."""
    tokens, size = context.tokens, len(context.tokens)
    places = np.flatnonzero(tokens[length:] == token) + length
    at = next(
        int(at) for at in places[::-1] if np.array_equal(tokens[at - length : at], tokens[size - length :])
    )
    found: dict[int, Literal["counted", "penalised"]]
    found = dict.fromkeys([*range(at - length, at), *range(size - length, size)], "counted")
    return found | {at: "penalised"}


def dry(
    logits: Floats, tokens: Ids, multiplier: float, base: float, allowed_length: int, breakers: Sequence[int]
) -> Floats:
    """The new logits, by token id."""
    longest = np.full(len(logits), -1)  # for each token, the longest repeat that it would extend
    for i in range(1, len(tokens)):
        n = 0
        while n < i and tokens[i - 1 - n] == tokens[-1 - n] and tokens[-1 - n] not in breakers:
            n += 1
        if tokens[i] not in breakers:
            longest[tokens[i]] = max(longest[tokens[i]], n)
    return logits - np.where(longest >= allowed_length, multiplier * base ** (longest - allowed_length), 0)


class Dry(Stage):
    """Don't repeat yourself: penalise a token that would extend a repeat, the more the longer it is."""

    family = "Repetition"
    formula = (
        "a token that would extend a repeat of n ≥ allowed_length loses multiplier × base^(n − "
        "allowed_length)"
    )
    citation = "DRY, in text-generation-webui and llama.cpp"
    definition = Definition(dry)
    reports = {
        "dry_match": "the longest repeat that is penalised, in tokens; 0 if none is",
        "dry_penalty": "what the token that would extend it loses",
    }

    multiplier: float = parameter(default=0.8, slider=(0, 3, 0.05), help="The smallest penalty; 0 is off.")
    base: float = parameter(default=1.75, low=1, slider=(1, 4, 0.05), help="Its growth with each token.")
    allowed_length: int = parameter(
        default=2, low=0, slider=(1, 10, 1), help="The length from which extending a repeat costs."
    )
    last_n: int = parameter(default=64, low=-1, help="How many tokens to look back; -1 is all, 0 is none.")
    breakers: Tokens = parameter(
        default=("\n", ":", '"', "*"),
        help="Texts or token ids that end a repeat. A token that contains one is never penalised.",
    )

    @property
    def is_neutral(self) -> bool:
        return self.multiplier == 0 or self.last_n == 0

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        # This is dry, in linear time, and with breakers that may be texts.
        repeats = {token: n for token, n in self._repeats(context).items() if token in candidates}
        longest = max(repeats.values(), default=0)
        context.report(dry_match=longest, dry_penalty=self._penalty(longest) if repeats else 0.0)
        return candidates.plus(list(repeats), [-self._penalty(length) for length in repeats.values()])

    def _repeats(self, context: Context) -> dict[int, int]:
        window: list[int] = context.latest(self.last_n).tolist()
        if self.is_neutral or len(window) <= self.allowed_length:
            return {}
        if (limit := self._since_breaker(window, context)) < self.allowed_length:
            return {}
        return {
            token: min(length, limit)
            for token, length in repeat_lengths(window).items()
            if length >= self.allowed_length and self._since_breaker([token], context)
        }

    def _since_breaker(self, tokens: list[int], context: Context) -> int:
        """How many tokens follow the one in which the last breaker ends."""
        texts = [text.encode(errors="replace") for text in self.breakers if isinstance(text, str)]
        reach, following = max(map(len, texts), default=0), b""
        for back, token in enumerate(reversed(tokens)):
            if token in self.breakers:
                return back
            if context.vocabulary is not None:
                piece = context.vocabulary.token_bytes(token)
                following = piece + following[:reach]
                if ends := [following.rfind(text) + len(text) for text in texts if text in following]:
                    return back - _tokens_spanned(
                        context, tokens[len(tokens) - back :], max(ends) - len(piece)
                    )
        return len(tokens)

    def _penalty(self, length: int) -> float:
        steps = length - self.allowed_length
        if self.base > 1:
            steps = min(steps, max(int(_LOG_FLOAT32_MAX / math.log(self.base)), 1))
        return self.multiplier * self.base**steps

    def why_changed(self, token: int, logit: float, context: Context) -> str:
        length = self._repeats(context)[token]
        return (
            f"{self._moved(token, logit, context)}: it would extend the repeat {_ending(context, length)} of "
            f"{counted(length, 'token')}, which costs {self.multiplier:g} × "
            f"{self.base:g}^{length - self.allowed_length} = {self._penalty(length):.3g}."
        )

    def why_idle(self, context: Context) -> str:
        needed = counted(self.allowed_length, "token")
        if replace(self, breakers=())._applies(context):
            return f"every repeat of {needed} or more is cut short by a breaker, or would go on with one"
        if replace(self, last_n=-1)._applies(context):
            return f"the only repeat starts further back than last_n = {self.last_n:,} tokens"
        return f"no token that came in would extend a repeat of {needed} or more"

    def show_working(self, after: Candidates, context: Context) -> Working:
        repeats = {token: n for token, n in self._repeats(context).items() if token in context.candidates}
        if not repeats:
            return Working("")
        token, length = max(repeats.items(), key=lambda pair: (pair[1], context.candidates.logit(pair[0])))
        return Working(
            f"{context.quote(token)} loses {self.multiplier:g} × {self.base:g}^({length} − "
            f"{self.allowed_length}) = {self._penalty(length):.3g}",
            echoes=_echoes(context, token, length),
        )

    def _applies(self, context: Context) -> bool:
        return any(token in context.candidates for token in self._repeats(context))


def _tokens_spanned(context: Context, tokens: list[int], size: int) -> int:
    """How many of these tokens it takes to cover that many bytes."""
    for count, token in enumerate(tokens):
        if size <= 0:
            return count
        size -= len(context.require_vocabulary().token_bytes(token))
    return len(tokens)


def no_repeat_ngram(tokens: Ids, n: int) -> Ids:
    """The ids to ban."""
    ends = np.arange(n - 1, len(tokens))  # where each n-gram so far ends
    for back in range(1, n):
        ends = ends[tokens[ends - back] == tokens[-back]]  # those that begin as the text ends
    return tokens[ends]


class NoRepeatNgram(Stage):
    """Ban a token that would repeat a run of n tokens from the prompt or the text.

    Where that would leave no token, it bans none.
    """

    family = "Repetition"
    formula = "remove a token if the last n − 1 tokens, and then it, have occurred before"
    citation = "transformers' no_repeat_ngram_size"
    definition = Definition(no_repeat_ngram)
    reports = {"ngram_repeats": "how many of the tokens that came in would repeat an n-gram"}

    n: int = parameter(default=3, low=0, slider=(0, 10, 1), help="The length that may not repeat; 0 is off.")

    @property
    def is_neutral(self) -> bool:
        return self.n == 0

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        fresh = candidates.without(self._followers(context.tokens))
        context.report(ngram_repeats=len(candidates) - len(fresh))
        return fresh if len(fresh) else candidates

    def _followers(self, tokens: Ids) -> Ids:
        if self.is_neutral or len(tokens) < self.n:
            return tokens[:0]
        return no_repeat_ngram(tokens, self.n)

    def why_removed(self, token: int, context: Context) -> str:
        where = f"has followed {_ending(context, self.n - 1)}" if self.n > 1 else "has been used"
        return f"{self.label} removes {context.quote(token)}: it {where} before."

    def why_idle(self, context: Context) -> str:
        if context.figures["ngram_repeats"]:
            return f"every token that came in would repeat a {self.n}-gram, and one must stay"
        return f"no token that came in would repeat a {self.n}-gram"

    def show_working(self, after: Candidates, context: Context) -> Working:
        if len(after) == len(context.candidates):
            return Working("")
        token = int(max(self._followers(context.tokens), key=context.candidates.logit))
        return Working(self.why_removed(token, context), echoes=_echoes(context, token, self.n - 1))
