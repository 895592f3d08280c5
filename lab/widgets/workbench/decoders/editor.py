"""The menu of decoders, the chosen one's card, and the edits that they make to a chain."""

import warnings
from typing import Any

from lab.errors import ChainError, shorten
from lab.generation.decoders.decoder import Decoder, inner_chain
from lab.generation.decoders.speculative import Speculative
from lab.model.protocol import LanguageModel
from lab.sampling.chain import Chain
from lab.sampling.declaration.registry import DECODERS, is_bundled
from lab.widgets.workbench import cards, chain_editor


def view(chain: Chain) -> dict[str, Any]:
    """The menu has the user's own decoders first, and always the one in use."""
    offered = {name: kind for name, kind in DECODERS.items() if _can_be_chosen(kind)}
    if isinstance(chain, Decoder):
        offered.setdefault(type(chain).__name__, type(chain))
    kinds = sorted(offered.values(), key=lambda kind: (is_bundled(kind), kind.__name__))
    return {
        "menu": [{"name": kind.__name__, "help": cards.summary(kind)} for kind in kinds],
        "card": cards.decoder_card(chain) if isinstance(chain, Decoder) else None,
    }


def chosen(chain: Chain, name: str, model: LanguageModel) -> Chain:
    """The same stages inside a decoder from the menu, or for "" with none."""
    if not name:
        return inner_chain(chain)
    if type(chain).__name__ == name:
        return chain
    kind = DECODERS.get(name)
    if kind is None or not issubclass(kind, Decoder):
        raise ChainError(f"There is no decoder {shorten(name)!r}.")
    values: dict[str, Any] = {"chain": inner_chain(chain)}
    if issubclass(kind, Speculative):
        values["draft"] = model
        warnings.warn(
            "The model is its own draft, so nothing is gained. Type a smaller model's name as the draft.",
            stacklevel=1,
        )
    return chain_editor.with_accepted_values(kind, values)


def with_value(chain: Chain, name: str, parameter: str, value: Any) -> Chain:
    """After an edit of the card. A word, such as a model's name, may be typed without quotes."""
    if not isinstance(chain, Decoder) or type(chain).__name__ != name:
        return chain  # the card has gone since
    declared = next(known for known in chain.parameters if known.name == parameter)
    if declared.kind == "other" and not cards.can_be_typed(value) and value.strip()[:1] not in "([{'\"":
        value = repr(value.strip())
    return chain_editor.with_value(chain, parameter, value)


def _can_be_chosen(kind: type[Chain]) -> bool:
    """Not if it must be given a function or a model. A first draft is the model itself."""
    return issubclass(kind, Speculative) or (issubclass(kind, Decoder) and not cards.needs_an_object(kind))
