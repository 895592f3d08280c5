"""The base of every sampler. Controls, checks and the text form derive from its declaration."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from lab.errors import ParameterError
from lab.sampling.candidates import Candidates
from lab.sampling.context import Context, Outcome, Situation
from lab.sampling.declaration.declared import HOW_TO_DECLARE, Declared
from lab.sampling.declaration.definition import Definition
from lab.sampling.declaration.parameters import parameter
from lab.sampling.declaration.registry import register
from lab.sampling.explanation.hooks import Explaining

if TYPE_CHECKING:
    from lab.sampling.chain import Chain


class Stage(Declared, Explaining):
    """One sampler in a chain. A subclass declares its parameters as fields and defines `apply`."""

    family: ClassVar[str] = "Your own"
    """Its heading in the menu and the manual."""
    citation: ClassVar[str] = ""
    definition: ClassVar[Definition | None] = None
    """Its algorithm in plain NumPy. `apply` calls that, or takes a faster path that is tested against it."""
    calls_out: ClassVar[bool] = False
    """It runs a model, or code that is not the lab's."""
    reports: ClassVar[Mapping[str, str]] = {}
    """What each figure that the stage reports means."""

    enabled: bool = parameter(default=True, help="A stage that is off changes nothing.", kw_only=True)

    def __init_subclass__(cls) -> None:
        if taken := [name for name in inspect.get_annotations(cls) if name in _RESERVED_NAMES]:
            raise ParameterError(
                f"{cls.__name__}: every stage needs the name {taken[0]!r}. Rename that parameter."
            )
        try:
            super().__init_subclass__()
        except (TypeError, ValueError, NameError) as error:
            raise ParameterError(f"{cls.__name__} can't be declared: {error}. {HOW_TO_DECLARE}") from None
        if "apply" in cls.__dict__:
            cls.apply = _also_as_chain(cls.apply)  # type: ignore[method-assign]
        if cls.apply is not Stage.apply:
            register(cls)

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        """The candidates that this stage passes on. Given plain logits, it acts as a chain of one."""
        raise NotImplementedError(f"{type(self).__name__} defines no apply method")

    def start(self, situation: Situation) -> Any:
        """The first state. Tokens in `situation.generated` count as drawn with this stage in the chain."""
        return None

    def accept(self, outcome: Outcome, context: Context) -> Any:
        """The state for the next step: an immutable value. None leaves it as it was."""
        return context.state

    @property
    def is_neutral(self) -> bool:
        """Whether these settings make the stage do nothing at any step, as `TopP(1)` does."""
        return False

    def resume(self, state: Any, situation: Situation) -> Any:
        """Take over the state of the step before, when this stage may have been edited or off since."""
        return state

    def check_beside(self, others: Sequence["Stage"]) -> None:
        """Raise `ChainError` if this stage can't work in a chain with `others`."""

    @property
    def label(self) -> str:
        """A short name for a column heading."""
        first, name = self.parameters[0], type(self).__name__
        if not first.positional or first.kind not in ("int", "float"):
            return name
        return f"{name}({getattr(self, first.name):{'g' if first.kind == 'float' else 'd'}})"

    def __or__(self, other: "Stage | Chain") -> "Chain":
        from lab.sampling.chain import Chain

        return Chain(self) | other

    def __ror__(self, other: "Stage") -> "Chain":
        from lab.sampling.chain import Chain

        return Chain(other, self)


_RESERVED_NAMES = {"parameters", *(name for name, _ in inspect.getmembers(Stage, inspect.isfunction))}


def _also_as_chain(apply: Callable[..., Any]) -> Callable[..., Any]:
    """A lone stage works wherever a chain does, and that includes `stage.apply(logits)`."""

    @functools.wraps(apply)
    def either(self: Stage, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(arguments[0] if arguments else keywords.get("candidates"), Candidates):
            return apply(self, *arguments, **keywords)
        from lab.sampling.chain import Chain

        return Chain(self).apply(*arguments, **keywords)

    either.depends_on = (apply,)  # type: ignore[attr-defined]  # for a store's digests
    return either
