"""The SQLite file in which an evaluation keeps each text as soon as it is finished.

A text is stored under a digest of all that it depends on, so studies share what they have in common
and can't be mixed up. docs/experiments.md describes the tables.
"""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from lab import files
from lab.errors import StoreError
from lab.evaluation.work import Record

VERSION = 1
_APPLICATION = int.from_bytes(b"SLab")
_TABLES = (
    "texts (key TEXT PRIMARY KEY, text TEXT, tokens TEXT, surprise BLOB, figures TEXT)",
    "scores (key TEXT, scorer TEXT, figures TEXT, PRIMARY KEY (key, scorer))",
    "studies (id INTEGER PRIMARY KEY, digest TEXT UNIQUE, turn INTEGER, description TEXT)",
    "plan (study INTEGER, row INTEGER, chain TEXT, prompt INTEGER, sample INTEGER, seed INTEGER, key TEXT,"
    " figures TEXT, PRIMARY KEY (study, row))",
)

PlanRow = tuple[str, int, int, int | None, str]
"""Chain, prompt, sample, seed and key."""


class Store:
    def __init__(self, path: str | os.PathLike[str] | None, *, create: bool) -> None:
        """With no path it lives in memory."""
        self._path = path
        if not isinstance(path, str | os.PathLike | None):
            raise StoreError(f"store must be the path of a file; got {path!r}.")
        file = None if path is None else files.expanded(path).absolute()
        if file and not (file.parent.is_dir() if create else file.is_file()):
            raise StoreError(
                f"There is no {f'folder {file.parent} for the store' if create else f'store {path}'}."
            )
        with self._explained():
            self._database = sqlite3.connect(file or ":memory:", timeout=60, isolation_level=None)
            try:
                self._prepare(create)
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        self._database.close()

    def _prepare(self, create: bool) -> None:
        def one(query: str) -> int:
            return int(self._database.execute(query).fetchone()[0])

        if create and not one("SELECT count(*) FROM sqlite_master"):
            with self._writing() as database:
                for table in _TABLES:
                    database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
                database.execute(f"PRAGMA application_id = {_APPLICATION}")
                database.execute(f"PRAGMA user_version = {VERSION}")
        if one("PRAGMA application_id") != _APPLICATION:
            raise StoreError(f"{self._path} is not a Sampling Lab store. It is left as it is.")
        if (version := one("PRAGMA user_version")) > VERSION:
            raise StoreError(
                f"{self._path} is a store of version {version}. Upgrade Sampling Lab to open it."
            )

    def begin(self, digest: str, description: Mapping[str, Any], plan: Iterable[PlanRow]) -> int:
        """The study's number, which is new unless this very study is there. It becomes the latest."""
        with self._writing() as database:
            new = database.execute("INSERT OR IGNORE INTO studies (digest) VALUES (?)", [digest]).rowcount
            database.execute(
                "UPDATE studies SET description = ?, turn = (SELECT coalesce(max(turn), 0) + 1 FROM studies) "
                "WHERE digest = ?",
                [json.dumps(description), digest],
            )
            (study,) = database.execute("SELECT id FROM studies WHERE digest = ?", [digest]).fetchone()
            rows = ((study, row, name, *rest) for row, (name, *rest) in enumerate(plan) if new)
            database.executemany("INSERT INTO plan VALUES (?, ?, ?, ?, ?, ?, ?, NULL)", rows)
        return int(study)

    def add(self, records: Sequence[Record]) -> None:
        with self._writing() as database:
            for one in records:
                row = one.key, one.text, json.dumps(one.tokens), one.surprise, _json(one.figures)
                database.execute("INSERT OR IGNORE INTO texts VALUES (?, ?, ?, ?, ?)", row)
                scores = ((one.key, scorer, _json(figures)) for scorer, figures in one.scores.items())
                database.executemany("INSERT OR IGNORE INTO scores VALUES (?, ?, ?)", scores)

    def add_score(self, key: str, scorer: str, figures: Mapping[str, float]) -> None:
        with self._writing() as database:
            database.execute("INSERT OR IGNORE INTO scores VALUES (?, ?, ?)", [key, scorer, _json(figures)])

    def set_figures(self, study: int, figures: Mapping[int, Mapping[str, Any]]) -> None:
        """By row: those that belong to the study and not to the text, such as the user's metrics."""
        with self._writing() as database:
            rows = ((_json(values), study, row) for row, values in figures.items())
            database.executemany("UPDATE plan SET figures = ? WHERE study = ? AND row = ?", rows)

    def finished(self, study: int) -> set[str]:
        return {
            key for (key,) in self._read("SELECT key FROM plan JOIN texts USING (key) WHERE study = ?", study)
        }

    def scores(self, scorer: str) -> dict[str, dict[str, Any]]:
        rows = self._read("SELECT key, figures FROM scores WHERE scorer = ?", scorer)
        return {key: json.loads(figures) for key, figures in rows}

    def studies(self) -> dict[int, dict[str, Any]]:
        """By number, the latest last."""
        rows = self._read("SELECT id, description FROM studies ORDER BY turn")
        return {study: json.loads(description) for study, description in rows}

    def rows(self, study: int) -> Iterator[dict[str, Any]]:
        """The finished ones, in the plan's order."""
        query = (
            "SELECT row, chain, prompt, sample, seed, key, text, tokens, surprise, texts.figures, "
            "plan.figures FROM plan JOIN texts USING (key) WHERE study = ? ORDER BY row"
        )
        names = ("row", "chain", "prompt_index", "sample", "seed", "key", "text")
        for *plain, tokens, surprise, figures, own in self._read(query, study):
            yield {
                **dict(zip(names, plain, strict=True)),
                **json.loads(figures),
                **json.loads(own or "{}"),
                "tokens": json.loads(tokens),
                "surprise": surprise,
            }

    def _read(self, query: str, *values: Any) -> Iterator[Any]:
        with self._explained():
            yield from self._database.execute(query, values)

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._explained(), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield self._database

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            full = "full" in str(error) or "I/O" in str(error)
            cure = " The texts stored so far are safe. Free some space, and the same call will resume." * full
            raise StoreError(f"Can't use the store {self._path}: {error}.{cure}") from None


def judge_scorer(settings: Mapping[str, Any]) -> str:
    """Its context says how much of a text a judge reads. The earliest stores don't record that."""
    context = f" {settings['judge_context']}" if "judge_context" in settings else ""
    return f"judge {settings['judge_sha256']}{context}"


def _json(figures: Mapping[str, Any]) -> str:
    """JSON has no NaN."""
    return json.dumps({name: None if value != value else value for name, value in figures.items()})
