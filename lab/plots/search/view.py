"""What the four views of a search have in common: its rounds, and its hypotheses in words."""

import math

from lab.errors import counted, shorten
from lab.generation.search.record import Search
from lab.plots.search.picture import Picture, Size
from lab.sampling.vocabulary import show_character

_ENDINGS = {
    "end": "ended",
    "stop": "met a stop string",
    "max_tokens": "reached the token limit",
    "context": "filled the context",
}


class SearchView:
    """Making one takes time in proportion to the search. A picture's size doesn't grow with the search."""

    def __init__(self, search: Search, size: Size) -> None:
        self.search, self.size = search, size
        self.born = [-1] * len(search.entries)
        """The round in which each hypothesis was made."""
        for at, one in enumerate(search.rounds):
            for number in one.created:
                self.born[number] = at
        self.chosen_path = {0, *search.path(search.finals[0].hypothesis)} if search.finished else set()

    def picture(self, at: int) -> Picture:
        """As things stood after a round, counted from 0."""
        picture = Picture(self.size)
        if self.search.rounds:
            self.draw(picture, at)
        else:
            picture.set_title("The search stopped before its first round was over.")
        return picture

    def draw(self, picture: Picture, at: int) -> None:
        raise NotImplementedError

    def is_the_end(self, at: int) -> bool:
        return self.search.finished and at == len(self.search.rounds) - 1

    def outcome(self) -> str:
        """The title of a finished search's last picture."""
        chosen = self.search.finals[0]
        text = shorten(visible(self.search.text(chosen.hypothesis)), 200)
        return f"Chosen, with a score of {figure(chosen.score)}: “{text}”"

    def token_label(self, token: int | None) -> str:
        if token is None:
            return "start"
        text = self.search.pieces[token].decode(errors="surrogateescape")
        return "".join(map(show_character, text)) or f"#{token}"

    def tail(self, hypothesis: int, length: int = 60) -> str:
        """The end of a hypothesis's text, with its end token. It takes no longer for a long text."""
        data, entry = b"", self.search.entries[hypothesis]
        while entry.parent is not None and entry.token is not None and len(data) <= 4 * length:
            data, entry = self.search.pieces[entry.token] + data, self.search.entries[entry.parent]
        text = visible(data.decode(errors="surrogateescape"))
        return text if len(text) <= length and entry.parent is None else f"…{text[-length:]}"

    def described(self, hypothesis: int, *facts: str) -> str:
        """For a tooltip."""
        entry = self.search.entries[hypothesis]
        ending = _ENDINGS.get(entry.stop_reason or "", entry.error and f"a dead end: {entry.error}")
        said = [*facts, f"log-probability {figure(entry.logprob)}", ending]
        return f"Hypothesis {hypothesis}: “{self.tail(hypothesis)}”\n{', '.join(filter(None, said))}"


def visible(text: str) -> str:
    """On one line. Spaces stay as they are."""
    return "".join(character if character == " " else show_character(character) for character in text)


def figure(value: float) -> str:
    """A score in few characters."""
    if math.isinf(value):
        text = "∞" if value > 0 else "-∞"
    elif 0.01 <= abs(value) < 0.9995:  # scores for each token differ little
        text = f"{value:.3f}"
    elif value == 0 or 0.01 <= abs(value) < 100:
        text = f"{value + 0.0:.2f}"
    else:
        text = f"{value:.0f}" if 100 <= abs(value) < 1e5 else f"{value:.2g}"
    return text.replace("-", "−")


def cost(search: Search) -> str:
    parts = [counted(len(search.rounds), "round"), f"{counted(search.tokens_decoded, 'token')} decoded"]
    if search.draft_tokens_decoded:
        parts.append(f"{search.draft_tokens_decoded:,} by the draft")
    return ", ".join(parts)
