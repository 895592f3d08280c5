"""The SQLite file in which an evaluation keeps each text as soon as it is finished.

A text is stored under a digest of everything that it depends on. So studies share the texts that they have
in common, and a text is never reused for different settings. docs/experiments.md describes the tables.
"""

import json
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from typing import Any

from lab import files
from lab.errors import StoreError, counted, shorten
from lab.evaluation.store import damage
from lab.evaluation.work import Record

VERSION = 1
_APPLICATION_ID = int.from_bytes(b"SLab")
_TABLES = (
    "texts (key TEXT PRIMARY KEY, text TEXT, tokens TEXT, surprise BLOB, figures TEXT)",
    "scores (key TEXT, scorer TEXT, figures TEXT, PRIMARY KEY (key, scorer))",
    "studies (id INTEGER PRIMARY KEY, digest TEXT UNIQUE, turn INTEGER, description TEXT)",
    "plan (study INTEGER, row INTEGER, chain TEXT, prompt INTEGER, sample INTEGER, seed INTEGER, key TEXT,"
    " figures TEXT, PRIMARY KEY (study, row))",
)

PlanRow = tuple[str, int, int, int | None, str]
"""Chain, prompt, sample, seed and key."""


@dataclass(frozen=True, eq=False, repr=False)
class StoredStudy:
    """One study's rows of each table, as they are stored. A result is made from them, and saves them."""

    digest: str
    description: str
    plan: list[Any]
    """Without the study's number."""
    texts: list[Any]
    scores: list[Any]

    def rows(self) -> Iterator[dict[str, Any]]:
        """The finished texts with their figures, in the order of the plan."""
        texts = {key: columns for key, *columns in self.texts}
        for row, (chain, prompt, sample, seed, key, study_figures) in enumerate(self.plan):
            if key in texts:
                text, tokens, surprise, figures = texts[key]
                yield {
                    "row": row,
                    "chain": chain,
                    "prompt_index": prompt,
                    "sample": sample,
                    "seed": seed,
                    "key": key,
                    "text": text,
                    **json.loads(figures),
                    **(json.loads(study_figures) if study_figures else {}),
                    "tokens": json.loads(tokens),
                    "surprise": surprise,
                }


class Store:
    """A connection to a store. Every write is one transaction, so an interrupt leaves the file valid."""

    def __init__(self, path: str | os.PathLike[str] | None, *, create: bool) -> None:
        """With no path, the store is kept in memory."""
        self._path = path
        if not isinstance(path, str | os.PathLike | None):
            raise StoreError(f"store must be the path of a file; got {path!r}.")
        file = None if path is None else files.expanded(path).absolute()
        is_there = file is not None and files.is_file(file, StoreError)
        if file and create and not files.is_folder(file.parent, StoreError):
            raise StoreError(f"There is no folder {file.parent} for the store.")
        if file and not create and not is_there:
            raise StoreError(f"There is no store {path}.")
        with self._as_store_errors():
            self._database = sqlite3.connect(file or ":memory:", timeout=60, isolation_level=None)
            try:
                self._prepare(create)
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        self._database.close()

    def _prepare(self, create: bool) -> None:
        """Create the tables in a new file, and check that the file is a store that this release can read."""

        def scalar(query: str) -> int:
            return int(self._database.execute(query).fetchone()[0])

        if create and not scalar("SELECT count(*) FROM sqlite_master"):
            with self._writing() as database:
                for table in _TABLES:
                    database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
                database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                database.execute(f"PRAGMA user_version = {VERSION}")
        if scalar("PRAGMA application_id") != _APPLICATION_ID:
            raise StoreError(f"{self._path} is not a Sampling Lab store. It is left as it is.")
        if (version := scalar("PRAGMA user_version")) > VERSION:
            raise StoreError(
                f"{self._path} is a store of version {version}. Upgrade Sampling Lab to open it."
            )

    def begin(self, digest: str, description: Mapping[str, Any], plan: Iterable[PlanRow]) -> int:
        """Record a study, unless one with this digest is there. Make it the latest, and return its number."""
        with self._writing():
            return self._begin(digest, json.dumps(description), plan)

    def _begin(self, digest: str, description: str, plan: Iterable[PlanRow]) -> int:
        database = self._database
        new = database.execute("INSERT OR IGNORE INTO studies (digest) VALUES (?)", [digest]).rowcount
        database.execute(
            "UPDATE studies SET description = ?, turn = (SELECT coalesce(max(turn), 0) + 1 FROM studies) "
            "WHERE digest = ?",
            [description, digest],
        )
        with damage.reported(self._path):
            (study,) = database.execute("SELECT id FROM studies WHERE digest = ?", [digest]).fetchone()
        if new:
            rows = ((study, row, *planned) for row, planned in enumerate(plan))
            database.executemany("INSERT INTO plan VALUES (?, ?, ?, ?, ?, ?, ?, NULL)", rows)
        return int(study)

    def copy_out(self, study: int) -> StoredStudy:
        """Every row is found by its primary key, so the store's other studies cost nothing."""
        planned = "FROM plan WHERE study = ?"
        columns = "chain, prompt, sample, seed, key, figures"
        with damage.reported(self._path):
            ((digest, description),) = self._read(
                "SELECT digest, description FROM studies WHERE id = ?", study
            )
            described = damage.checked_description(description)
            plan = list(self._read(f"SELECT {columns} {planned} ORDER BY row", study))
            texts = list(self._read(f"SELECT * FROM texts WHERE key IN (SELECT key {planned})", study))
            scores = self.scores(_possible_scores(described, plan))
            damage.check_rows(described, plan, texts, scores)
        return StoredStudy(digest, description, plan, texts, scores)

    def copy_in(self, copied: StoredStudy) -> int:
        """Add a study from another store, whole or not at all. Make it the latest, and return its number."""
        with self._writing() as database:
            other = "SELECT 1 FROM texts WHERE key = ? AND tokens != ?"
            if count := sum(any(database.execute(other, (row[0], row[2]))) for row in copied.texts):
                raise StoreError(
                    f"{self._path} already has {counted(count, 'text')} with the same settings and other "
                    "tokens, as another device or batch size can give. It is left as it is. "
                    "Save to a new file."
                )
            study = self._begin(copied.digest, copied.description, (row[:5] for row in copied.plan))
            database.executemany("INSERT OR IGNORE INTO texts VALUES (?, ?, ?, ?, ?)", copied.texts)
            database.executemany("INSERT OR IGNORE INTO scores VALUES (?, ?, ?)", copied.scores)
            database.executemany(
                "UPDATE plan SET figures = coalesce(?, figures) WHERE study = ? AND row = ?",
                ((planned[5], study, row) for row, planned in enumerate(copied.plan)),
            )
        return study

    def add(self, records: Sequence[Record]) -> None:
        with self._writing() as database:
            for record in records:
                row = (
                    record.key,
                    record.text,
                    json.dumps(record.tokens),
                    record.surprise,
                    _json(record.figures),
                )
                database.execute("INSERT OR IGNORE INTO texts VALUES (?, ?, ?, ?, ?)", row)
                scores = ((record.key, scorer, _json(figures)) for scorer, figures in record.scores.items())
                database.executemany("INSERT OR IGNORE INTO scores VALUES (?, ?, ?)", scores)

    def add_score(self, key: str, scorer: str, figures: Mapping[str, float]) -> None:
        with self._writing() as database:
            database.execute("INSERT OR IGNORE INTO scores VALUES (?, ?, ?)", [key, scorer, _json(figures)])

    def set_figures(self, study: int, figures: Mapping[int, Mapping[str, Any]]) -> None:
        """Save, by row of the plan, the figures that depend on the study, such as the user's metrics."""
        with self._writing() as database:
            rows = ((_json(values), study, row) for row, values in figures.items())
            database.executemany("UPDATE plan SET figures = ? WHERE study = ? AND row = ?", rows)

    def finished(self, study: int) -> set[str]:
        """The keys of the study's texts that are in the store."""
        return {
            key for (key,) in self._read("SELECT key FROM plan JOIN texts USING (key) WHERE study = ?", study)
        }

    def scores(self, wanted: Iterable[tuple[str, str]]) -> list[tuple[str, str, str]]:
        """The key, scorer and figures of those of these pairs of a key and a scorer that are in the store."""
        query = "SELECT * FROM scores WHERE key = ? AND scorer = ?"
        with self._as_store_errors(), self._database:
            self._database.execute("BEGIN")  # or each query would lock and unlock the file
            return [row for pair in wanted for row in self._database.execute(query, pair)]

    def numbers(self) -> list[int]:
        """Of the studies, with the latest last."""
        return [study for (study,) in self._read("SELECT id FROM studies ORDER BY turn")]

    def studies(self) -> dict[int, dict[str, Any]]:
        """Each study's description by its number, with the latest last."""
        rows = list(self._read("SELECT id, description FROM studies ORDER BY turn"))
        with damage.reported(self._path):
            return {study: damage.checked_description(description) for study, description in rows}

    def _read(self, query: str, *values: Any) -> Iterator[Any]:
        with self._as_store_errors():
            yield from self._database.execute(query, values)

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._as_store_errors(), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield self._database

    @contextmanager
    def _as_store_errors(self) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError:  # SQLite's message quotes a table's garbled definition
            raise damage.error(self._path, "a table's definition can't be read") from None
        except sqlite3.Error as error:
            if re.search("malformed|no such (table|column)|Could not decode", str(error)):
                raise damage.error(self._path, shorten(str(error), 100)) from None
            message = f"Can't use the store {self._path}: {error}."
            if "full" in str(error) or "I/O" in str(error):
                message += (
                    " The texts stored so far are safe. Free some space, and the same call will resume."
                )
            raise StoreError(message) from None


def judge_scorer(settings: Mapping[str, Any]) -> str:
    """The key of a judge's scores: its digest, and its context, which limits how much it reads.

    The earliest stores don't record the context. A date counts if it was given, and only the judge sees it.
    """
    context = f" {settings['judge_context']}" if "judge_context" in settings else ""
    date = f" {settings['judge_date']}" if "judge_date" in settings else ""
    return f"judge {settings['judge_sha256']}{context}{date}"


def _possible_scores(description: Mapping[str, Any], plan: Sequence[Any]) -> Iterator[tuple[str, str]]:
    """The keys and scorers of a study's scores: its judge's for any text, and its chains' for a human one."""
    if description["settings"]["judge"]:
        yield from product({key for *_, key, _ in plan}, [judge_scorer(description["settings"])])
    humans = {key for *_, seed, key, _ in plan if seed is None}
    yield from product(humans, {chain["digest"] for chain in description["chains"].values()})


def _json(figures: Mapping[str, Any]) -> str:
    """The figures as JSON, with null for NaN, which JSON lacks."""
    return json.dumps({name: None if value != value else value for name, value in figures.items()})
