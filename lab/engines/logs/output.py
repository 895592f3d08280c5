"""The tokens that the model wrote, from a response that may have split, trimmed or left out some of them."""

import codecs
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise, product

from lab.engines.logs.logged_tokens import LoggedToken
from lab.engines.logs.response import Response
from lab.engines.logs.spacing import reasoning_markers, spacing_of
from lab.errors import PromptError, counted
from lab.generation.reasoning import Reasoning
from lab.model.protocol import LanguageModel
from lab.sampling.vocabulary import continuation, tokens_by_bytes

_ANOTHER_MODEL = "The log's tokens are not this model's, so this is not the model that was served."
_LONGEST_GAP = 256  # bytes of text between two tokens that a stream reports, such as a call's tags


def output_tokens(
    model: LanguageModel, prompt: Sequence[int], response: Response, notes: list[str]
) -> list[LoggedToken]:
    """Each has its id in this model. Those that the log records keep their log-probabilities."""
    logged = _in_this_vocabulary(model, response.tokens, notes)
    if logged and _is_whole(model, prompt, response, logged):
        return logged
    texts = [text.encode(errors="replace") for text in _written_texts(model, prompt, response, notes)]

    def miscount(tokens: list[LoggedToken]) -> int:
        has_end = bool(tokens) and tokens[-1].id in model.end_tokens
        return abs(len(tokens) + (response.ended and not has_end) - response.length) if response.length else 0

    tokens = min((list(_filled_in(model, text, logged)) for text in texts), key=miscount)
    recorded = sum(token.text is not None for token in tokens)
    if recorded < len(logged) / 2:
        notes.append(_ANOTHER_MODEL)
        tokens, recorded = min((list(_filled_in(model, text, [])) for text in texts), key=miscount), 0
    if 0 < recorded < len(tokens):
        notes.append(
            f"The log leaves out {counted(len(tokens) - recorded, 'token')}, found again from its text."
        )
    elif tokens and not recorded:
        notes.append(
            "The text is tokenised again, perhaps not as it was drawn. To be exact, log the token ids."
        )
    if miscount(tokens) > 1:
        notes.append(
            f"The server counted {counted(response.length or 0, 'token')}, where we find {len(tokens):,}."
        )
    return tokens


def _in_this_vocabulary(
    model: LanguageModel, logged: Sequence[LoggedToken], notes: list[str]
) -> list[LoggedToken]:
    """By id where the id has the text that the log gives it, and else by text."""
    known = []
    for token in logged:
        if token.id is not None and 0 <= token.id < model.vocabulary_size:
            own, given = model.token_bytes(token.id), token.text or b""
            if given.endswith(own) or own.startswith(given):  # a server holds back what may be a stop string
                known.append(token._replace(text=own))
                continue
        if token.text and (alike := tokens_by_bytes(model).get(token.text)):
            known.append(token._replace(id=alike[-1]))  # byte tokens come first, and are the last resort
    whole_characters = [token for token in logged if token.text is None or token.text.isascii()]
    ids = sum(token.id is not None for token in logged)
    kept_ids = len({token.id for token in known} & {token.id for token in logged})
    if len(known) < len(whole_characters) * 0.9 or (
        ids and kept_ids < len({token.id for token in logged}) / 2
    ):
        notes.append(_ANOTHER_MODEL)
    return known


def _is_whole(
    model: LanguageModel, prompt: Sequence[int], response: Response, logged: Sequence[LoggedToken]
) -> bool:
    """Whether the logged tokens spell all that the response holds. They may spell more, such as markers."""
    spelled = b"".join(token.text or b"" for token in logged)
    rest = iter(spelled)
    names = (call["function"]["name"] for call in response.calls if response.is_stream)
    wanted = "".join([response.reasoning, response.content, *names]).replace("\ufffd", "")
    if len(logged) < len(response.tokens):
        return False
    if not all(byte in rest for byte in b"".join(wanted.encode(errors="replace").split())):
        return False
    if response.length is not None:  # an end token may be counted, and not listed
        is_listed = logged[-1].id in model.end_tokens or not response.ended
        return len(logged) >= response.length - (0 if is_listed else 1)
    reasoning = Reasoning(model, prompt, ())
    for token in logged:
        reasoning.read(token.id or 0)
    is_over = bool(response.content or response.calls)
    return not response.reasoning or (reasoning.markers is not None and not (is_over and reasoning.is_open))


def _written_texts(
    model: LanguageModel, prompt: Sequence[int], response: Response, notes: list[str]
) -> list[str]:
    """The response's fields as one text again: with the template's spacing between them, then with less."""
    answer = response.content
    if response.calls:
        answer += ("\n" if answer and not answer[-1].isspace() else "") + _text_of_calls(model, response)
        notes.append(
            "The server parsed the tool calls. They are written again as the chat template writes them, "
            "perhaps with other spacing."
        )
    if not (reasoning := response.reasoning):
        return [answer]
    open_in_prompt = Reasoning(model, prompt, ()).markers
    markers = open_in_prompt or reasoning_markers(model)
    before, after, gap = spacing_of(model, markers)
    # Some servers trim the reasoning and the answer, and some leave their spacing on them.
    parts = [[""] if open_in_prompt else [markers.start], _spaces(before, reasoning[0], bool(open_in_prompt))]
    parts.append([reasoning])
    if answer or response.ended:
        closing = markers.end + markers.before_answer
        parts += [_spaces(after, reasoning[-1]), [closing], _spaces(gap, answer[:1]), [answer]]
    return ["".join(choice) for choice in product(*parts)]


def _spaces(usual: str, beside: str, is_in_prompt: bool = False) -> list[str]:
    return [usual, ""] if usual and not (beside.isspace() or is_in_prompt) else [""]


def _text_of_calls(model: LanguageModel, response: Response) -> str:
    text = ""
    with suppress(PromptError):
        text = model.chat_template.text_of_calls(response.calls, model) if model.chat_template else ""
    if not all(call["function"]["name"] in text for call in response.calls) or not text:
        raise PromptError(
            f"The response holds tool calls that the server has parsed, and the chat template of "
            f"{model.name} doesn't write them, so the raw text can't be recovered. Log the token ids too."
        )
    for call in response.calls:
        with suppress(ValueError, RecursionError):  # the log has the model's own spacing of the arguments
            logged = call["function"]["arguments"]
            text = text.replace(json.dumps(json.loads(logged), ensure_ascii=False), logged, 1)
    return text


def _filled_in(model: LanguageModel, text: bytes, logged: Sequence[LoggedToken]) -> Iterator[LoggedToken]:
    """Tokens that spell the text: the logged ones where they fit, and the tokenizer's between them."""
    at = 0
    for token, following in pairwise([*logged, LoggedToken()]):
        piece = token.text or b""
        found = _place_of(piece, following.text or b"", text, at)
        if piece and found >= 0 and token.id not in model.end_tokens:
            yield from map(LoggedToken, _spelling(model, text[at:found]))
            yield token
            at = found + len(piece)
    yield from map(LoggedToken, _spelling(model, text[at:]))
    if logged and logged[-1].id in model.end_tokens:
        yield logged[-1]


def _place_of(piece: bytes, following: bytes, text: bytes, at: int) -> int:
    """Where a token is, from `at` on, or -1. After a gap, the next token tells it from a part of the gap."""
    if text.startswith(piece, at):
        return at
    if not piece.strip():  # spacing that the server trimmed
        return -1
    places = (text.find(wanted, at, at + _LONGEST_GAP + len(wanted)) for wanted in (piece + following, piece))
    return next((place for place in places if place >= 0), -1)


def _spelling(model: LanguageModel, data: bytes) -> list[int]:
    """It may end inside a character, whose last bytes are a logged token's."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    text, rest = decoder.decode(data), decoder.getstate()[0]
    tokens, index = continuation(model, text) if text else [], tokens_by_bytes(model) if rest else {}
    if rest and tokens and (merged := index.get(model.token_bytes(tokens[-1]) + rest)):
        return [*tokens[:-1], merged[-1]]  # as a space and the start of an emoji are
    while rest and (size := next((size for size in (3, 2, 1) if rest[:size] in index), 0)):
        tokens.append(index[rest[:size]][-1])
        rest = rest[size:]
    return tokens
