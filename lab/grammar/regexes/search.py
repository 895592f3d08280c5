r"""Searching a text for a JSON Schema's pattern, with the `regex` library and a time limit.

A pattern must mean here what its grammar means, and the library reads `\d`, `\w`, `.` and `$` differently.
So it is given the pattern rewritten, with explicit ranges and anchors.
"""

import re
import time

from lab.grammar.gbnf.writer import Unenforceable
from lab.grammar.regexes.dialect import characters, read_pattern
from lab.grammar.regexes.tree import POSSESSIVE, Anchor, Group, Item, LookAhead, Regex, Repeat, Unsupported

MAX_SECONDS = 1.0
"""Processor time for all the searches of one schema."""

MAX_SIZE = 50_000
"""Parts of one pattern with its repeats unrolled. Compiling unrolls them, and has no timeout."""

_NEVER = "(?!)"
_CURE = "Remove it, and list only the values that match it"


class PatternSearch:
    """Searches with the patterns of one schema. They share one time limit."""

    def __init__(self) -> None:
        self._seconds_left = MAX_SECONDS
        self._compiled: dict[tuple[str, int, bool], _Rewritten] = {}

    def finds(self, pattern: str, text: str, *, wide: bool = False) -> bool:
        """Whether the pattern matches anywhere in the text: for every validator or, if `wide`, for any.

        It raises `Unenforceable` if it can't tell.
        """
        started = time.thread_time()
        try:
            if self._seconds_left <= 0:
                raise TimeoutError
            return self._rewritten(pattern, len(text), wide).finds(text, self._seconds_left)
        except TimeoutError:
            raise Unenforceable(
                f"checking keys and constants against it takes over {MAX_SECONDS:g} s. {_CURE}"
            ) from None
        except RecursionError:
            raise Unenforceable("it is nested too deeply") from None
        finally:
            self._seconds_left -= time.thread_time() - started

    def _rewritten(self, pattern: str, length: int, wide: bool) -> "_Rewritten":
        max_length = 64  # rounded up, so that texts of similar lengths share a compiled pattern
        while max_length < length:
            max_length *= 2
        if (pattern, max_length, wide) not in self._compiled:
            parsed = read_pattern(pattern, in_schema=True)
            self._compiled[pattern, max_length, wide] = _Rewritten(parsed, max_length, wide)
        return self._compiled[pattern, max_length, wide]


class _Rewritten:
    """A pattern compiled by `regex`, for texts of up to `max_length` characters."""

    def __init__(self, parsed: Regex, max_length: int, wide: bool) -> None:
        import regex

        self._flags, self._max_length, self._wide = parsed.flags, max_length, wide
        self._size = 0
        self._unsupported: list[str] = []
        self._pattern = regex.compile(self._sequence(parsed.items, 1), regex.VERSION0, cache_pattern=False)

    def finds(self, text: str, seconds: float) -> bool:
        if self._pattern.search(text, timeout=seconds):
            return True
        if self._unsupported:  # the part that was left out might have matched
            raise Unenforceable(f"it has {self._unsupported[0]}")
        return False

    def _sequence(self, items: list[Item], copies: int) -> str:
        """The items in the library's syntax. The repeats around them unroll to `copies` copies."""
        return "".join([self._item(item, copies) for item in items])

    def _item(self, item: Item, copies: int) -> str:
        self._count(copies)
        match item:
            case Anchor(at_start):
                return self._anchor(at_start)
            case LookAhead(_, [body], negated):
                self._wide ^= negated
                inside = self._sequence(body, copies)
                self._wide ^= negated
                return f"(?!{inside})" if negated else f"(?={inside})"
            case Group(branches):
                # The library remembers where a repeat has failed, but not a branch: (b|) is safer as (b)?.
                options = dict.fromkeys([self._sequence(branch, copies) for branch in branches])
                group = f"(?:{'|'.join(option for option in options if option)})"
                return f"{group}?" if "" in options else group
            case Repeat():
                return self._leave_out(POSSESSIVE) if item.possessive else self._repeat(item, copies)
            case Unsupported(description):
                return self._leave_out(description)
        ranges = characters(item, self._flags, in_schema=True, wide=self._wide)
        self._count(copies * (len(ranges) // 4))
        listed = "".join(rf"\U{first:08X}-\U{last:08X}" for first, last in ranges)
        return f"[{listed}]" if listed else _NEVER

    def _anchor(self, at_start: bool) -> str:
        if not self._wide:
            return r"\A" if at_start else r"\Z"
        anchor = "^" if at_start else "$"  # Python's $ also matches before a last newline
        return f"(?m:{anchor})" if self._flags & re.MULTILINE else anchor

    def _repeat(self, repeat: Repeat, copies: int) -> str:
        """Without the counts that make no difference to a text this short, since they would be unrolled."""
        if repeat.least * repeat.body_width.shortest > self._max_length:
            return _NEVER
        least = 0 if _always_matches_empty(repeat.body) else repeat.least
        most = repeat.most if repeat.most < self._max_length else ""
        return f"(?:{self._sequence(repeat.body, copies * (least + 1))}){{{least},{most}}}"

    def _leave_out(self, description: str) -> str:
        if self._wide:
            raise Unenforceable(f"it has {description}")
        self._unsupported.append(description)
        return _NEVER

    def _count(self, parts: int) -> None:
        self._size += parts
        if self._size > MAX_SIZE:
            raise Unenforceable(f"with its repeats unrolled, it has over {MAX_SIZE:,} parts. {_CURE}")


def _always_matches_empty(items: list[Item]) -> bool:
    """Whether the items match the empty text at any index. An anchor does so only at one."""
    for item in items:
        match item:
            case Group(branches) if any(map(_always_matches_empty, branches)):
                continue
            case Repeat(least, _, body) if not least or _always_matches_empty(body):
                continue
        return False
    return True
