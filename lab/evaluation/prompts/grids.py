"""Finding the header in rows of cells, as a CSV file or a sheet has them, and the table below it."""

import re
import warnings
from collections.abc import Collection, Iterable, Sequence
from statistics import median_high

import pandas as pd

from lab.errors import PromptError, shorten
from lab.evaluation.prompts.headings import KNOWN, plain_name
from lab.evaluation.prompts.records import check_size, distinct_names, table_of

HEADER_WITHIN = 30  # rows
Row = tuple[str, list[str]]
"""Its place, such as "line 3", and its cells, stripped."""


def width(cells: Sequence[str]) -> int:
    """Up to the last cell that is filled."""
    return max((at for at, cell in enumerate(cells, 1) if cell), default=0)


def find_header(rows: Sequence[Row], headings: Collection[str]) -> int | None:
    """The index of the first row that has one of `headings`, and is not a title above such a row."""
    grid = [list(map(plain_name, cells)) for _, cells in rows]
    found = [at for at, names in enumerate(grid[:HEADER_WITHIN]) if not set(names).isdisjoint(headings)]
    while len(found) > 1 and _is_title(grid, found[0], found[1]):
        del found[0]
    return found[0] if found else None


def _is_title(grid: Sequence[list[str]], first: int, second: int) -> bool:
    """Whether the first of two rows with a heading is a title, as Prompts is above id, prompt, answer."""
    above, header = grid[first], grid[second]
    if above[0].startswith("# ") and not header[0].startswith("#") and len(KNOWN.intersection(header)) > 1:
        return True
    if any(width(names) >= width(header) for names in grid[first + 1 : second]):
        return False
    if width(header) == 1:
        return above[:1] == ["prompts"] and header[0] in ("prompt", "question")
    below = [width(names) for names in grid[second + 1 :] if any(names)]
    is_narrow = width(above) < width(header) or sum(map(bool, above)) == 1
    return is_narrow and median_high(below or [1]) > 1


def check_header(rows: Sequence[Row], at: int, headings: Sequence[str], where: object) -> None:
    """Refuse a header that may be a row of data, or that may have the true header below it."""
    place, header = rows[at]
    above = list(rows[:at])
    # An empty row sets a title apart, unless the file has one after every row.
    if len(above) > 1 and not any(above[-1][1]) and all(any(cells) for _, cells in rows[at + 1 : at + 2]):
        above = []
    is_plain_prompt = plain_name(header[0]) in ("prompt", "prompts")
    for other, cells in above:
        is_note = bool(re.match(r"#|sep=|```|.*:$", next(filter(None, cells), "#")))
        if width(header) > 1:
            is_note = is_note or width(cells) < width(header) or sum(map(bool, cells)) == 1
        if not is_note and not (width(header) == 1 and is_plain_prompt and at <= 2):
            raise PromptError(
                f"The header of {where} seems to be {other}, which has no column named {headings[0]}; it "
                f"has: {shorten(', '.join(filter(None, cells)), 200)}. Name the column: "
                f"lab.load_prompts(path, prompt=...). If the header is {place}, delete what is above it."
            )
    for other, cells in rows[at + 1 : at + 2]:
        names = list(map(plain_name, cells))
        if len(KNOWN.intersection(names)) > 1 and sum(map(bool, header)) < sum(map(bool, cells)):
            raise PromptError(f"Both {place} and {other} of {where} look like its header. Delete one.")


def no_header(rows: Iterable[Row], headings: Sequence[str], where: object) -> PromptError:
    first = next((", ".join(cells[: width(cells)]) for _, cells in rows if any(cells)), "")
    return PromptError(
        f"{where} needs a header with a column named {headings[0]}; it starts {shorten(first)!r}. "
        "Add one, or name the column: lab.load_prompts(path, prompt=...)."
    )


def table_below(
    header: Sequence[str], rows: Iterable[Row], headings: Collection[str], where: object
) -> pd.DataFrame:
    """Without empty rows, and without the header where it comes again, as in files that were joined."""
    given = [plain_name(cell) for cell in header[: width(header)]]
    kept, repeats = {}, []
    for place, cells in rows:
        filled = cells[: width(cells)]
        if len(filled) == len(given) and list(map(plain_name, filled)) == given:
            repeats.append(place)
        elif filled and filled != ["```"]:
            kept[place] = filled
    if repeats:
        warnings.warn(
            f"{where} repeats its header, which is left out: {shorten(', '.join(repeats), 100)}.",
            stacklevel=2,
        )
    used = sorted({at for cells in (given, *kept.values()) for at, cell in enumerate(cells) if cell})
    check_size(len(kept), len(used), where)
    names = distinct_names((_cell(given, at) or f"column {at + 1}" for at in used), headings, where)
    records = {
        place: {name: _cell(cells, at) for name, at in zip(names, used, strict=True)}
        for place, cells in kept.items()
    }
    return table_of(records, where)


def _cell(cells: Sequence[str], at: int) -> str | None:
    return (cells[at] or None) if at < len(cells) else None
