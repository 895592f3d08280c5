"""The checks for lesson 6, on grammars."""

import re
from typing import Any

from lab.course.answers import instance
from lab.course.languages import near_misses, require_language
from lab.course.verdicts import exercise
from lab.grammar.stage import Grammar


@exercise
def check_clock(answer: Any) -> None:
    times = dict.fromkeys(f"{hour:02}:{minute:02}" for hour in range(24) for minute in range(60))
    late_hours = [f"{hour}:00" for hour in range(24, 100)]
    late_minutes = [f"{hour:02}:{minute}" for minute in range(60, 100) for hour in (7, 12, 23)]
    texts = ["12:30", "7:30", *times, *late_hours, *late_minutes]
    texts += [*near_misses("07:30"), *near_misses("23:59")]
    require_language(_grammar(answer), times.__contains__, texts)


@exercise
def check_list(answer: Any) -> None:
    def is_wanted(text: str) -> bool:
        return re.fullmatch(r"\[[0-9](, [0-9]){0,4}\]", text) is not None

    lists = [str([(at + 1) % 10 for at in range(count)]) for count in range(30)]
    texts = ["[123]", *lists, *(text for one in lists[1:6] for text in near_misses(one))]
    require_language(_grammar(answer), is_wanted, texts)


def _grammar(answer: object) -> Grammar:
    if isinstance(answer, Grammar):
        return answer
    return Grammar(instance(answer, str, "a grammar's text, such as 'root ::= [0-9]'"))
