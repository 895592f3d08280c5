"""A session's work as plain values, read through the run's public interface and not through a snapshot."""

from dataclasses import fields, is_dataclass

from lab import Chain
from lab.generation.tree import Node


def _plain(value):
    if isinstance(value, Node):
        return [node.step.token for node in value.path]
    if isinstance(value, tuple):
        return list(map(_plain, value))
    if is_dataclass(value) and not isinstance(value, Chain):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    return value


def _steps(run):
    return [(step.token, step.forced, step.chain, step.situation.seed, step.surprise) for step in run.steps]


def _search(search):
    return search and (
        search.decoder,
        search.before,
        search.entries,
        search.rounds,
        search.finals,
        search.finished,
    )


def work_of(session):
    run = session.run
    return {
        "model": run.model.name,
        "prompt": (run.prompt, run.prompt_tokens, session.last_chat),
        "settings": (run.chain, run.seed, run.stop, session.max_tokens),
        "text": _steps(run),
        "branches": list(map(_steps, run.branches)),
        "search": _search(run.search),
        "pinned": session.selection.pinned,
        "drafts": dict(session.drafts),
        "tabs": {name: _plain(tab.state) for name, tab in session.tabs.items()},
    }
