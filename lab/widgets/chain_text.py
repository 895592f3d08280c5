"""A chain as the text in a widget's box, and back."""

from typing import Any

from lab.errors import LabError
from lab.generation.decoders.decoder import Decoder
from lab.grammar.sources import bundled_grammars
from lab.model.second_model import SecondModel
from lab.sampling.chain import Chain, parse_chain
from lab.sampling.declaration.literals import MAX_CHARACTERS, written
from lab.sampling.declaration.registry import decoder_named
from lab.sampling.stage import Stage


def as_text(chain: Chain) -> str:
    """The chain's text form. A bundled grammar goes by its name, since its source would fill the box."""
    text = str(chain)
    for name, source in bundled_grammars().items():
        text = text.replace(f"Grammar({source!r}", f"Grammar(file={name!r}")
    return text


def from_text(text: str, *known: Chain, limit: int = MAX_CHARACTERS) -> Chain:
    """Parse a chain. Text can't carry a function, so whatever holds one is looked up in `known`."""
    placeholders: dict[str, Any] = {}
    for index, stage in enumerate(stage for chain in known for stage in chain):
        if repr(stage) in text and not _can_be_parsed(stage):
            name = f"_held_{index}"
            placeholders[name] = stage
            text = text.replace(repr(stage), name, 1)
    for index, value in enumerate(value for chain in known for value in _objects(chain)):
        before, found, after = text.partition(written(value))
        # After `chain=`, the same model may be a stage's, such as Contrast's.
        if found and _is_a_decoder(before) and (callable(value) or "chain=" not in before):
            name = f"_held_value_{index}"
            placeholders[name] = value
            text = before + name + after
    return parse_chain(text, placeholders, limit)


def _objects(chain: Chain) -> list[Any]:
    """A decoder's functions, and its models, which would otherwise be loaded again."""
    values = [getattr(chain, known.name) for known in chain.parameters] if isinstance(chain, Decoder) else []
    return [value for value in values if callable(value) or isinstance(value, SecondModel)]


def _is_a_decoder(text: str) -> bool:
    return decoder_named(text.partition("(")[0].strip().removeprefix("lab.")) is not None


def _can_be_parsed(stage: Stage) -> bool:
    try:
        return bool(parse_chain(repr(stage)))
    except LabError:
        return False
