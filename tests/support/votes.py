"""Reading a ballot's page, and voting on it as its script would."""

import json
import re
from itertools import combinations


def contents(page):
    return json.loads(re.search(r'id="contents">(.*?)</script>', page.read_text("utf-8"))[1])


def every_pair(ballot):
    return [(prompt, *pair) for prompt in ballot["prompts"] for pair in combinations(prompt["texts"], 2)]


def save_votes(path, ballot, pairs, choose, **changes):
    """`choose` takes the left and right texts, and returns "left", "tie" or "right"."""
    votes = [
        {"prompt": prompt["index"], "left": left["id"], "right": right["id"]}
        | {"choice": choose(left["text"], right["text"])}
        for prompt, left, right in pairs
    ]
    texts = {prompt["index"]: [text["id"] for text in prompt["texts"]] for prompt, _, _ in pairs}
    head = {"format": "sampling-lab votes", "version": 1, "ballot": ballot["id"], "rater": path.stem}
    path.write_text(
        json.dumps(head | {"saved": "2026-01-01T10:00:00Z", "votes": votes, "texts": texts} | changes)
    )
    return path
