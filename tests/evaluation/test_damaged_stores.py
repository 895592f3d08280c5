import random
import sqlite3
from contextlib import closing, suppress

import pytest

import lab
from tests.support.toy import ToyModel
from tests.tiers import scaled

PROMPTS = [{"prompt": "a", "continuation": "b c", "answer": "1"}, {"prompt": "b", "continuation": "x"}]


def evaluate(store):
    chains = lab.sweep(lab.TopK(), k=[2, 5])
    return lab.evaluate(
        ToyModel(), chains, PROMPTS, max_tokens=3, judge=ToyModel(), store=store, progress=False
    )


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    evaluate(path := tmp_path_factory.mktemp("whole") / "s.db")
    return path.read_bytes()


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE studies SET description = '{\"settings\": '",
        "UPDATE studies SET description = NULL",
        "UPDATE studies SET description = replace(description, '\"model\"', '\"mode!\"')",
        "UPDATE studies SET description = replace(description, '\"family\"', '\"famil!\"')",
        "UPDATE texts SET tokens = '[1, '",
        "UPDATE texts SET tokens = '[1]'",
        "UPDATE texts SET surprise = x'00'",
        "UPDATE texts SET text = CAST(x'ff' AS TEXT)",
        "UPDATE texts SET figures = replace(figures, 'cross_entropy', 'cross_entrop!')",
        "UPDATE scores SET figures = '[]'",
        "UPDATE plan SET prompt = 7",
        "UPDATE plan SET chain = 'other'",
        "DELETE FROM plan WHERE row = 1",
        "DROP TABLE texts",
    ],
)
def test_a_garbled_value_is_named(statement, whole, tmp_path):
    (path := tmp_path / "s.db").write_bytes(whole)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(statement)
    before = path.read_bytes()
    with pytest.raises(lab.StoreError, match=r"s\.db is damaged"):
        lab.Result.load(path)
    assert path.read_bytes() == before


def test_no_damage_gives_a_traceback(whole, tmp_path):
    used, chance, refused = [at for at, byte in enumerate(whole) if byte], random.Random(0), 0
    for trial in range(scaled(100)):
        data = bytearray(whole[: chance.randrange(1, len(whole))] if trial % 10 == 0 else whole)
        data[chance.choice(used) % len(data)] = chance.randrange(256)
        (path := tmp_path / f"{trial}.db").write_bytes(data)
        try:
            lab.Result.studies(path)
            result = lab.Result.load(path)
            assert len(result.summary) <= len(result.samples)
        except lab.StoreError:
            refused += 1
        with suppress(lab.StoreError):
            evaluate(path)
    assert refused > scaled(100) / 3
