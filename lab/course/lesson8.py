"""The checks for lesson 8, on comparing samplers."""

import math
from typing import Any

import numpy as np
import pandas as pd

from lab.course.answers import agrees, number, slip, wrong_kind
from lab.course.verdicts import NotYet, exercise
from lab.evaluation.evaluate import evaluate
from lab.model.protocol import LanguageModel
from lab.sampling.chain import Chain
from lab.sampling.stage import Stage


@exercise
def check_perplexity(answer: Any, texts: pd.DataFrame) -> None:
    if (given := number(answer)) <= 0:
        raise wrong_kind(answer, "a number above 0")
    texts = texts[texts["length"] > 0]
    bits = float(np.average(texts["cross_entropy"], weights=texts["length"]))
    if math.isclose(given, 2**bits, rel_tol=1e-3) or agrees(given, 2**bits, decimals=1):
        return
    slips = {
        "average the texts' own perplexities": (2 ** texts["cross_entropy"]).mean(),
        "let a short text count as much as a long one": 2 ** texts["cross_entropy"].mean(),
        "raise e to the power, though surprise is in bits": math.exp(bits),
        "stop at the mean surprise": bits,
    }
    raise NotYet(
        f"A perplexity of {given:,.1f} stands for {math.log2(given):.3f} bits a token, and these "
        f"{texts['length'].sum():,} tokens average {bits:.3f}.{slip(given, slips, decimals=1)}"
    )


@exercise
def check_gaming(answer: Any, model: LanguageModel, prompts: pd.DataFrame) -> None:
    if not isinstance(answer, Stage | Chain | str):
        raise wrong_kind(answer, "a chain, such as Temperature(0.5)")
    table = evaluate(model, {"mine": answer}, prompts, max_tokens=32, progress=False).summary
    repetition, perplexity = table["repetition"]["mine"], table["perplexity"]["mine"]
    limit = table["perplexity"]["human"] / 2
    faults = []
    if math.isnan(repetition):
        faults.append("Its texts are too short to hold a 4-gram, so they have no repetition to measure.")
    elif repetition > 0:
        faults.append(
            f"Its repetition is {repetition:.3f}, and 0 is wanted. lab.NoRepeatNgram(n) bans every repeat of "
            "n tokens."
        )
    if perplexity >= limit:
        faults.append(f"Its perplexity is {perplexity:,.1f}, and under {limit:,.1f} is wanted.")
    if faults:
        raise NotYet(" ".join(faults))
