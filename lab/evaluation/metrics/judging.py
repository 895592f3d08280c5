"""Scoring finished texts with a judge model."""

import json
import math
import time
from contextlib import closing

from lab.errors import LabError, ParameterError
from lab.evaluation.progress import Meter, Progress
from lab.evaluation.store.database import Store, judge_scorer
from lab.evaluation.study import Study
from lab.model.prompts import encode
from lab.model.protocol import LanguageModel
from lab.sampling.arrays import Ids
from lab.sampling.vocabulary import continuation


def judge_prompts(judge: LanguageModel, study: Study) -> list[Ids]:
    """Each prompt in the judge's tokens.

    A chat goes through the judge's own template. A judge without one gets the text that the generating model
    saw.
    """
    found = []
    for number, (prompt, item) in enumerate(zip(study.dated.prompts, study.items, strict=True), 1):
        use_template = judge.chat_template and hasattr(prompt, "messages")
        try:
            found.append(encode(judge, prompt if use_template else item.text))
        except LabError as error:
            raise ParameterError(f"The judge can't take prompt {number}: {error}") from None
    return found


def judge_texts(
    store: Store, study_id: int, judge: LanguageModel, prompts: list[Ids], progress: bool | Progress
) -> None:
    """Store the judge's cross-entropy for each text that it has not yet scored.

    The judge uses its own tokenizer and no end token. Tokens beyond its context are not scored.
    """
    stored = store.copy_out(study_id)
    scorer = judge_scorer(json.loads(stored.description)["settings"])
    done = {key for key, scored_by, _ in stored.scores if scored_by == scorer}
    unscored = {
        row["key"]: (row["prompt_index"], row["text"]) for row in stored.rows() if row["key"] not in done
    }
    with (
        judge.sequences(1, judge.context) as sequences,
        closing(Meter("Judging", bool(unscored) and progress)) as meter,
    ):
        started = time.monotonic()
        for done_here, (key, (index, text)) in enumerate(unscored.items()):
            if meter.is_due:
                left = len(unscored) - done_here
                seconds = (time.monotonic() - started) * left / done_here if done_here else None
                meter.show(done_here / len(unscored), seconds)
            tokens = [*prompts[index].tolist(), *continuation(judge, text)][: judge.context]
            bits = sequences.surprises(tokens, len(prompts[index]))
            figures = {
                "judge_cross_entropy": float(bits.mean()) if len(bits) else math.nan,
                "judge_length": len(bits),
            }
            store.add_score(key, scorer, figures)
        meter.show(1, 0)
