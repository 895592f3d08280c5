"""A chain as the text in a widget's box, and back."""

from collections.abc import Iterable

from lab.errors import LabError
from lab.grammar.sources import bundled_grammars
from lab.sampling.chain import Chain, parse_chain
from lab.sampling.declaration.literals import MAX_CHARACTERS
from lab.sampling.stage import Stage


def as_text(chain: Chain) -> str:
    """The chain's text form. A bundled grammar goes by its name, since its source would fill the box."""
    text = str(chain)
    for name, source in bundled_grammars().items():
        text = text.replace(f"Grammar({source!r}", f"Grammar(file={name!r}")
    return text


def from_text(text: str, known: Iterable[Stage], limit: int = MAX_CHARACTERS) -> Chain:
    """Parse a chain. A stage that holds a function can't be parsed, so it is looked up among `known`."""
    placeholders = {}
    for index, stage in enumerate(known):
        if repr(stage) in text and not _can_be_parsed(stage):
            name = f"_held_{index}"
            placeholders[name] = stage
            text = text.replace(repr(stage), name, 1)
    return parse_chain(text, placeholders, limit)


def _can_be_parsed(stage: Stage) -> bool:
    try:
        return bool(parse_chain(repr(stage)))
    except LabError:
        return False
