"""An evaluation's summary table as HTML, terminal text, Markdown and LaTeX."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from lab.errors import counted, shorten
from lab.evaluation.metrics.measures import AT_K, HEADLINE, Measure
from lab.plots.markup import template

if TYPE_CHECKING:
    from lab.evaluation.result import Result

Names = str | Sequence[str] | None
CAUTION = "Read the measures together: a text that loops has the lowest perplexity, and can look typical."
_WHERE_PRESENT = ("judge_perplexity", "accuracy", "unparsed", "cut_off", "valid", "completed", "coverage")
_BAR_WIDTH, _NAME_WIDTH = 14, 40
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "–": "--",
    "×": r"$\times$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
}


class Cell(NamedTuple):
    value: str
    interval: str

    def __str__(self) -> str:
        return f"{self.value} ({self.interval})" if self.interval else self.value


def shown_measures(result: "Result", names: Names) -> list[Measure]:
    """The named measures, or by default those of the usual columns that the result has."""
    usual = (
        *HEADLINE,
        "self_bleu",
        "loops",
        *_WHERE_PRESENT,
        *filter(AT_K.fullmatch, result.measures),
        *result.settings.get("metrics", ()),
        "kept",
        "length",
    )
    return [result.measure(name) for name in result.checked_measures(names, usual)]


def short_names(names: Iterable[str]) -> dict[str, str]:
    """Each name, shortened. All stay whole if two would become equal, as a sweep's names can."""
    short = {name: shorten(name, _NAME_WIDTH) for name in names}
    return short if len(set(short.values())) == len(short) else {name: name for name in short}


def bound_text(measure: Measure, value: float, low: float, high: float) -> str:
    """Such as "≤ 30.8%" for a share of exactly 0 or 1, whose interval only reflects the number of prompts."""
    if not measure.format.endswith("%") or value not in (0, 1) or math.isnan(low):
        return ""
    return f"≤ {measure.show(high)}" if value == 0 else f"≥ {measure.show(low)}"


def cell(measure: Measure, value: float, low: float, high: float) -> Cell:
    if math.isnan(low):
        return Cell(measure.show(value), "")
    separator = " to " if low < 0 else "–"  # a dash could be taken for a minus sign
    interval = measure.show(low).removesuffix("%") + separator + measure.show(high)
    return Cell(measure.show(value), bound_text(measure, value, low, high) or interval)


def cells(result: "Result", measures: Sequence[Measure]) -> dict[str, list[Cell]]:
    """For each chain, the formatted value and interval of each measure."""
    intervals = result.intervals_of([measure.name for measure in measures])
    figures = dict(zip(intervals.index, intervals.to_numpy().tolist(), strict=True))
    return {
        chain: [cell(measure, *figures[chain, measure.name]) for measure in measures]
        for chain in result.summary.index
    }


def method(result: "Result") -> str:
    """The caption: how the figures were made, and whatever they leave out."""
    sentences = list(_provenance(result))
    if result.settings["prompts"] > 1:
        sentences.append("95% intervals, by resampling prompts.")
    else:
        sentences.append("One prompt gives no intervals.")
    if len({part.settings["model_sha256"] for part in result.parts.values()}) > 1:
        sentences.append(
            "Each text is scored by the model that wrote it, so only a judge's perplexity compares models."
        )
    return " ".join(sentences)


def _provenance(result: "Result") -> Iterator[str]:
    """Sentences on the model, sizes, seed and judge, and on any texts that are missing or failed."""
    if result.parts:
        for name, part in result.parts.items():
            yield f"{name}:" + "".join(f" {sentence}" for sentence in _provenance(part))
        return
    settings, texts = result.settings, len(result.samples)
    where = f"{settings['model']} on {settings['device']}"
    sizes = (
        f"{counted(settings['prompts'], 'prompt')} × {counted(settings['samples'], 'sample')} "
        f"of up to {counted(settings['max_tokens'], 'token')}"
    )
    if settings.get("given"):
        yield f"Texts made elsewhere, scored by {where}: {sizes}."
    else:
        yield f"{where}. For each chain, {sizes}; seed {settings['seed']}."
    if stop := settings.get("stop"):
        yield f"A text stops at {' or '.join(json.dumps(one, ensure_ascii=False) for one in stop)}."
    for column, measure in (("outcome", "Accuracy"), ("valid", "Validity")):
        if column in result.samples and column not in settings["metrics"] and texts == settings["planned"]:
            marked = result.samples.dropna(subset=column)["prompt_index"].nunique()
            if marked < settings["prompts"]:
                yield f"{measure} is over only {marked:,} of the prompts."
    if settings.get("date"):
        yield f"The chat template's date is {settings['date']}."
    if settings.get("judge"):
        judged = result.samples["judge_length"].count() if "judge_length" in result.samples else 0
        partly = f", and has scored only {judged:,} of {counted(texts, 'text')}" if judged < texts else ""
        yield f"The judge is {settings['judge']}{partly}."
    humans = result.samples["chain"].isin(result.humans).sum()
    if texts < settings.get("planned", 0):
        yield f"Unfinished: {texts:,} of {settings['planned']:,} texts, with a bias towards short ones."
    elif 0 < humans < settings["prompts"]:
        yield f"The human row has only {humans:,} of the prompts."
    if failed := int(result.summary["failed"].sum()):
        yield f"An error stopped {counted(failed, 'text')}. Each is measured as far as it got."


def comparison_table(result: "Result", names: Names = None) -> str:
    measures = shown_measures(result, names)
    labels = {name: chain.label for name, chain in result.chains.items()}
    return template("comparison").render(
        measures=measures,
        rows=cells(result, measures),
        labels=labels | {name: one["label"] for name, one in result.descriptions.items()},
        humans=result.humans,
        method=method(result),
        caution=CAUTION,
    )


def comparison_text(result: "Result") -> str:
    """For a terminal: each headline figure has a bar, and each figure has its interval beneath."""
    summary, measures = result.summary, shown_measures(result, None)
    rows = cells(result, measures)
    # Each chain takes two lines: its values, and then its intervals.
    columns = [["Chain"]]
    for name in short_names(rows).values():
        columns[0] += [name, ""]
    for index, measure in enumerate(measures):
        shares = (summary[measure.name] / summary[measure.name].max()).fillna(0)
        column = [measure.title]
        for row, share in zip(rows.values(), shares, strict=True):
            bar = "■" * round(share * _BAR_WIDTH) if measure.name in HEADLINE else ""
            column += [f"{row[index].value} {bar}".strip(), row[index].interval]
        columns.append(column)
    widths = [max(map(len, column)) for column in columns]
    padded = [[cell.ljust(width) for cell in column] for column, width in zip(columns, widths, strict=True)]
    lines = ("  ".join(row).rstrip() for row in zip(*padded, strict=True))
    return "\n".join([*filter(None, lines), "", method(result), CAUTION])


def comparison_markdown(result: "Result", names: Names) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|$&~#!]", r"\\\g<0>", " ".join(text.split()))

    measures = shown_measures(result, names)
    rows = [["Chain", *(escaped(measure.title) for measure in measures)], [":--", *["--:"] * len(measures)]]
    rows += [[escaped(chain), *map(str, row)] for chain, row in cells(result, measures).items()]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows) + f"\n{escaped(method(result))}\n"


def comparison_latex(result: "Result", names: Names) -> str:
    def escaped(text: object) -> str:
        one_line = " ".join(str(text).split())
        return "".join(_LATEX.get(character, character) for character in one_line)

    def line(*row: object) -> str:
        return " & ".join(map(escaped, row)) + r" \\"

    measures = shown_measures(result, names)
    body = [line(chain, *row) for chain, row in cells(result, measures).items()]
    head = [
        f"% {' '.join(method(result).split())}",
        rf"\begin{{tabular}}{{l{'r' * len(measures)}}}",
        r"\toprule",
    ]
    head += [line("Chain", *(measure.title for measure in measures)), r"\midrule"]
    return "\n".join([*head, *body, r"\bottomrule", r"\end{tabular}", ""])
