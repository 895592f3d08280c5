"""The names of a table's columns, and the roles that some of them have."""

from collections.abc import Container

CONVERSATIONS = ("messages", "conversations", "conversation", "dialog", "turns")
HEADINGS = {
    "prompt": (
        *("prompt", "prompts", "messages", "question", "instruction", "input", "text"),
        *CONVERSATIONS[1:],
        "problem",
    ),
    "continuation": ("continuation", "completion", "human"),
    "answer": ("answer", "answers"),
    "system": ("system",),
}
"""For each role, the first of these that a table has."""
KNOWN = frozenset(name for names in HEADINGS.values() for name in names)


def plain_name(name: object) -> str:
    """A column's name in lower case, with its whitespace normalised."""
    return " ".join(str(name).split()).lower()


def free_name(name: str, taken: Container[str]) -> str:
    """A column whose name is in use keeps its cells under another: `length` becomes `given_length`."""
    while name in taken:
        name = f"given_{name}"
    return name
