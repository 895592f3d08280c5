"""Write samplers.md from the stages' declarations: python docs/write_samplers.py"""

import inspect
from pathlib import Path

import lab
from lab.sampling.declaration.definition import ROUNDING
from lab.sampling.declaration.registry import by_family, is_bundled

INTRODUCTION = """\
<!-- Written by write_samplers.py. Change the declarations, or that file. -->
# Samplers

Parameters after the first are keyword-only, and every stage takes `enabled=False`. In a formula, p is \
the stage's parameter if it has one of that name, and otherwise a token's probability among the tokens that \
came into the stage. At a cut, a tie goes to the lower id. What a stage \
reports is in `step.figures` and `run.to_frame()`.

Each stage has a definition in plain NumPy, which you can print and call. Its arrays have an entry for each \
token that came into the stage, unless it says "by token id". `ROUNDING` is 1e-12. It makes a cut land as it \
does on paper, where 0.4 + 0.3 reaches 0.7.

```python
import numpy as np

import lab

print(lab.TopP.definition(np.array([0.1, 0.4, 0.2, 0.3]), p=0.7))
print(lab.Greedy.definition)
```

```text
[1 3]
def greedy(logits):
    \"""The index of the one token that stays.\"""
    return int(np.argmax(logits))
```

A stage either calls its definition or takes a faster path, and `tests/samplers/test_definitions.py` holds \
the two equal. A definition leaves out `min_keep`, the choice of a window over the text, and the settings \
that turn the stage off.
"""

PREAMBLE = f"ROUNDING = {ROUNDING}\n\n\n"

AGREEMENT = """\
## Agreement with other engines

`tests/samplers/test_native_parity.py` runs each stage that has a twin in llama-cpp-python 0.3.38 against \
it on at least 1,000 seeded cases, and in random chains. Stages with a memory run over 200-token histories. \
`Epsilon`, `Eta`, `TopH` and `NoRepeatNgram` are tested against values recorded from transformers 5.27. \
`Guidance` gives the tokens recorded from it on GPT-2. `Contrast`, `TailFree`, \
`TopA`, `PLess` and `Smoothing` have no twin in either, and are tested against values worked \
out from their formulas.

## Departures from llama.cpp

These are on purpose.

- The lab's cuts are those of float64. llama.cpp sums in float32, which can move a cut by the tokens \
within 0.001 of the mass asked for, and a dynamic temperature by 0.001.
- A removed token is gone. llama.cpp's grammar, bias and top-n-sigma leave it at minus infinity, so a later \
typical keeps the wrong set, Mirostat 1 collapses to one token and dynamic temperature miscounts. The tests \
compare on compacted arrays.
- `Typical` works where a float32 probability would underflow to 0, as after a low temperature. \
llama.cpp's does not.
- When mu is very high, `Mirostat1` keeps every token. llama.cpp's count overflows and keeps one.
- Mirostat and `AdaptiveP` don't draw the token, so other stages may come before and after them. A forced \
token leaves their state alone.
- `Dry` finds a breaker of several characters however the text was split into tokens. llama.cpp finds it \
only if the part after its first token was split in the usual way. With no vocabulary, only breakers given \
as ids count.
- Under `Resample`, state advances once for each token. llama.cpp's advances for a rejected draw too. \
[Grammars](grammars.md#agreement-with-llamacpp) lists the departures of the masks.
- `last_n=-1` looks back over the whole text. llama.cpp refuses it.
- `TailFree` and `penalize_newline` are as llama.cpp had them before it removed them.
- The same seed gives neither llama.cpp's tokens nor its XTC coins.

The lab also departs from transformers twice. `TopK` keeps exactly k where transformers keeps a whole tie, \
and `NoRepeatNgram` bans nothing where it would otherwise ban every token.
"""


def section(stage):
    lines = [f"### {stage.__name__}", "", inspect.getdoc(stage), "", f"`{stage.formula}`", ""]
    if stage.definition:
        lines += [f"```python\n{str(stage.definition).removeprefix(PREAMBLE)}\n```", ""]
    if declared := [known for known in stage.parameters if known.name != "enabled"]:
        lines += ["| Parameter | Default | Meaning | Valid |", "| --- | --- | --- | --- |"]
        for known in declared:
            default = "none" if known.required else f"`{known.default!r}`"
            lines.append(f"| `{known.name}` | {default} | {known.help} | {known.valid} |")
        lines.append("")
    if stage.reports:
        figures = "; ".join(f"`{name}`, {meaning}" for name, meaning in stage.reports.items())
        lines += [f"Reports {figures}.", ""]
    return "\n".join([*lines, f"Source: {stage.citation}.", ""])


def page():
    families = {name: stages for name, stages in by_family().items() if is_bundled(stages[0])}
    index = ["| Family | Stages |", "| --- | --- |"]
    body = []
    for family, stages in families.items():
        links = ", ".join(f"[{stage.__name__}](#{stage.__name__.lower()})" for stage in stages)
        index.append(f"| {family} | {links} |")
        body += [f"## {family}\n", *(section(getattr(lab, stage.__name__)) for stage in stages)]
    return "\n".join([INTRODUCTION, *index, "", *body, AGREEMENT])


if __name__ == "__main__":
    Path(__file__).with_name("samplers.md").write_text(page(), encoding="utf-8")
