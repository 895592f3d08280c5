"""Hypothesis strategies that are derived from the stages' declarations."""

import math

from hypothesis import strategies as st

import lab
from lab.grammar.constraint import Constraint
from lab.sampling.declaration.registry import STAGES, is_bundled

SIZE = 30
BUNDLED = [stage for stage in STAGES.values() if is_bundled(stage)]
CALLBACKS = [lab.Processor, lab.AllowedTokens, lab.Guidance, lab.Contrast]
# The others need a language, a function or a model, which can't be drawn from a declaration.
SAMPLERS = [stage for stage in BUNDLED if not issubclass(stage, Constraint) and stage not in CALLBACKS]


def values(declared, tokens):
    if declared.slider and declared.kind == "float":
        return st.floats(*declared.slider[:2]).map(lambda value: round(value, 6))
    return {
        "int": st.integers(-1 if declared.low is None else declared.low, 40),
        "bool": st.booleans(),
        "choice": st.sampled_from(declared.choices or [None]),
        "biases": st.dictionaries(tokens, st.floats(-50, 50) | st.just(-math.inf), max_size=3),
        "tokens": st.lists(tokens, max_size=3),
        "text": st.just(declared.default),
    }[declared.kind]


def stages(stage, tokens=None, **fixed):
    """`fixed` has values for those parameters that are not to be drawn, if the stage has them."""
    tokens = st.integers(0, SIZE - 1) if tokens is None else tokens
    given = {known.name: st.just(fixed[known.name]) for known in stage.parameters if known.name in fixed}
    optional = {known.name: values(known, tokens) for known in stage.parameters if known.name not in fixed}
    return st.fixed_dictionaries(given, optional=optional).map(lambda settings: stage(**settings))


def chains(tokens=None):
    any_stage = st.one_of([stages(stage, tokens) for stage in SAMPLERS])
    return st.lists(any_stage, max_size=5).map(lambda chosen: lab.Chain(*chosen))
