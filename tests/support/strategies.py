"""Hypothesis strategies that are derived from the stages' declarations."""

import math

from hypothesis import strategies as st

import lab

SIZE = 30
SAMPLERS = [
    stage
    for stage in (
        getattr(lab, name) for name in lab.__all__ if name not in ("Model", "Result", "Workbench", "evaluate")
    )
    if isinstance(stage, type)
    and issubclass(stage, lab.Stage)
    and stage not in (lab.Stage, lab.Grammar, lab.IgnoreEos)
]


def values(declared, tokens):
    if declared.slider and declared.kind == "float":
        return st.floats(*declared.slider[:2]).map(lambda value: round(value, 6))
    return {
        "int": st.integers(-1 if declared.low is None else declared.low, 40),
        "bool": st.booleans(),
        "choice": st.sampled_from(declared.choices or [None]),
        "biases": st.dictionaries(tokens, st.floats(-50, 50) | st.just(-math.inf), max_size=3),
        "tokens": st.lists(tokens, max_size=3),
    }[declared.kind]


def chains(tokens=None):
    tokens = st.integers(0, SIZE - 1) if tokens is None else tokens
    stages = [
        st.fixed_dictionaries(
            {}, optional={known.name: values(known, tokens) for known in stage.parameters}
        ).map(lambda settings, stage=stage: stage(**settings))
        for stage in SAMPLERS
    ]
    return st.lists(st.one_of(stages), max_size=5).map(lambda chosen: lab.Chain(*chosen))
