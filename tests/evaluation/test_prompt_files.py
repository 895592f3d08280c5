"""Nothing in a prompt file is dropped, or taken for something else, in silence."""

import csv
import datetime
import gzip
import io
import json

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lab
from lab import Chat

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
TWO = [{"prompt": "a", "answer": "x", "id": 1}, {"prompt": "question", "answer": "y", "id": 2}]
BODY = "id,prompt,answer\n1,a,x\n2,question,y\n"
HI, HELLO = {"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}
BRIEF = {"role": "system", "content": "Be brief"}


@pytest.fixture
def load(tmp_path):
    def from_file(name, content, **options):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        table = lab.load_prompts(tmp_path / name, **options)
        assert lab.load_prompts(table).equals(table)  # evaluate reads it once more
        return table.to_dict("records")

    return from_file


def workbook(**sheets):
    book, data = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(data)
    return data.getvalue()


@pytest.mark.parametrize(
    "title",
    [
        *(
            "",
            "Prompts,,\n",
            "Prompts\n",
            "Question\n\n",
            ",Prompts,\n",
            "Text,v2,\n",
            "sep=,\nInput,,\n,,\n",
        ),
        *("Made by,me,today\n\n", "# id, text, gold\n", '"Two lines:\nprompt"\n'),
    ],
)
@pytest.mark.parametrize("separator", ",;\t")
def test_a_title_is_not_the_header(load, title, separator):
    assert load("a.csv", (title + BODY).replace(",", separator)) == TWO


@pytest.mark.parametrize("title", ["", "Prompts\n", "My list\n", "One\nTwo\nThree\n\n"])
def test_a_title_above_a_single_column(load, title):
    assert load("a.csv", f"{title}prompt\na\nquestion\n") == [{"prompt": "a"}, {"prompt": "question"}]


@pytest.mark.parametrize(
    "content",
    [
        "id,task,gold\n1,a,x\n2,question,y\n3,b,z",
        "word,task\nquestion,answer\nup,down",
        ",task,gold\n0,question,x\n1,b,z",
        "id,task\n\n1,question\n\n2,b\n",
        "task\ncat\nquestion\ndog",
        'id,task\n1,"Fill in the\nquestion\nbelow"\n2,b',
        "id,task\n1,a;question;b\n2,c",
    ],
)
def test_a_row_of_data_is_not_the_header(load, content):
    with pytest.raises(lab.PromptError, match=r"column named prompt.*task"):
        load("a.csv", content)
    assert len(load("a.csv", content, prompt="task")) == len(pd.read_csv(io.StringIO(content)))


WORDS = st.sampled_from(
    ["question", "text", "Prompt", "a, b", 'say "x"', "x;y", "one\ntwo", "é", "007", "NA"]
)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=5), st.sampled_from(",;\t"), st.booleans())
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, rows, separator, has_title):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows(
            [["Prompts", ""]] * has_title + [["note", "prompt"], *rows]
        )
    assert lab.load_prompts(path)[["note", "prompt"]].to_numpy().tolist() == list(map(list, rows))


def test_every_column_is_kept(load):
    content = ",prompt,Note,note,code,level,text,\n0,a,x,y,007,2.5,b,more\n1,c,,,8,3,d,"
    assert load("a.csv", content)[0] == {
        **{"prompt": "a", "column 1": 0, "note": "x", "note 2": "y"},
        **{"code": "007", "level": 2.5, "text": "b", "column 8": "more"},
    }
    named = load("a.csv", "prompt,q,answer,gold\na,b,c,d", prompt="q", answer="gold")
    assert named == [{"prompt": "b", "answer": "d", "given_prompt": "a", "given_answer": "c"}]
    indexed = pd.DataFrame(TWO).set_index("id").to_parquet()
    assert load("a.parquet", indexed) == TWO


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl.gz", gzip.compress("\n".join(map(json.dumps, TWO)).encode())),
        ("a.CSV.GZ", gzip.compress(BODY.encode())),
        (
            "a.xlsx",
            workbook(
                one=[["Prompts"], [], ["ID", " Prompt", "Answer"], [1, "a", "x"], [], [2, "question", "y"]]
            ),
        ),
        ("a.xlsx", workbook(empty=[], two=[[None, *row] for row in csv.reader(BODY.splitlines())])),
    ],
    ids=["jsonl", "csv", "xlsx", "second sheet"],
)
def test_packed_files(load, name, content):
    assert load(name, content) == TWO


def test_a_workbooks_cells_are_what_was_typed(load):
    cells = [1200, 0.1 + 0.2, 1e21, True, datetime.date(2024, 1, 5), "007"]
    rows = load("a.xlsx", workbook(one=[["prompt", "answer"], *([42, cell] for cell in cells)]))
    assert [row["answer"] for row in rows] == ["1200", "0.3", "1e+21", "True", "2024-01-05", "007"]
    assert rows[0]["prompt"] == "42"


def test_a_workbook_with_several_sheets(load):
    both = workbook(train=[["prompt"], ["a"]], test=[["prompt"], ["b"]])
    assert load("a.xlsx", both, sheet="Test") == [{"prompt": "b"}]
    with pytest.warns(UserWarning, match="Only the sheet test"):
        assert load("a.xlsx", workbook(notes=[["hello"]], test=[["prompt"], ["b"]])) == [{"prompt": "b"}]
    for options, message in [({}, "several sheets: train, test"), ({"sheet": "tset"}, "Did you mean test")]:
        with pytest.raises(lab.PromptError, match=message):
            load("a.xlsx", both, **options)


@pytest.mark.parametrize(
    ("row", "messages"),
    [
        ({"system": "Be brief", "messages": [HI]}, [BRIEF, HI]),
        ({"system": "Be brief", "messages": [BRIEF, HI]}, [BRIEF, HI]),
        (
            {"conversations": [{"from": "system", "value": "Be brief"}, {"from": "human", "value": "Hi"}]},
            [BRIEF, HI],
        ),
        ({"messages": [{"from": "human", "value": "Hi"}]}, [HI]),
        ({"messages": ["Hi", "Hello", "Hi"]}, [HI, HELLO, HI]),
        ({"dialog": [["user", "Hi"], ["assistant", "Hello"], ["user", "Hi"]]}, [HI, HELLO, HI]),
        ({"turns": ["Hi"]}, [HI]),
        ({"turns": [{"content": "Hi"}]}, [HI]),
        ({"turns": [HI, HELLO, HI]}, [HI, HELLO, HI]),
    ],
)
def test_conversations(load, row, messages):
    expected, table = [{"prompt": Chat(messages)}], pd.DataFrame([row])
    assert load("a.jsonl", row) == load("a.json", [row]) == expected
    assert load("a.csv", table.to_csv(index=False)) == load("a.parquet", table.to_parquet()) == expected


def test_a_file_that_is_one_conversation_or_is_keyed_by_id(load):
    assert load("a.json", [BRIEF, HI]) == [{"prompt": Chat([BRIEF, HI])}]
    assert load("a.json", {"q7": {"prompt": "a"}}) == [{"prompt": "a", "id": "q7"}]


def test_a_conversations_last_reply_is_its_continuation(load):
    split = [{"prompt": Chat("Hi"), "continuation": "Hello"}]
    shared = {"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}]}
    assert (
        load("a.json", [shared])
        == load("a.jsonl", {"messages": [HI, HELLO]}, continuation="messages")
        == split
    )
    with pytest.warns(UserWarning, match="ends with the assistant's message.*continuation='messages'"):
        assert load("a.jsonl", {"messages": [HI, HELLO]}) == [{"prompt": Chat([HI, HELLO])}]


@pytest.mark.parametrize(
    ("name", "content", "answer"),
    [
        ("a.jsonl", {"prompt": "a", "answer": ["x", 7]}, ["x", "7"]),
        (
            "a.jsonl",
            {"question": "a", "answers": {"text": ["x", "y", "x"], "answer_start": [1, 2, 3]}},
            ["x", "y"],
        ),
        ("a.jsonl", {"question": "a", "answer": {"value": "x", "aliases": ["y"]}}, ["x", "y"]),
        ("a.csv", "prompt,answers\na,x | y", ["x", "y"]),
        ("a.csv", "prompt,answers\na,\"['x', 'y']\"", ["x", "y"]),
        ("a.csv", 'prompt,answer\na,"[1, 2]"', "[1, 2]"),
        ("a.csv", "prompt,answer\na,|x|", "|x|"),
        ("a.csv", "prompt,answer\na,(2)\nb,(1)", "(2)"),
        ("a.csv", "prompt;answer\na;1.200\nb;0.5", "1.200"),
    ],
)
def test_accepted_answers(load, name, content, answer):
    assert load(name, content)[0]["answer"] == answer


@pytest.mark.parametrize(
    ("name", "content", "message", "first"),
    [
        ("a.csv", "prompt\na\nprompt\nb", "repeats its header.*line 3", {"prompt": "a"}),
        ("a.json", {"name": "mine", "prompts": ["a"]}, "not used: name", {"prompt": "a"}),
        (
            "a.jsonl",
            {"turns": ["a", "b"]},
            "Only the first is asked",
            {"prompt": Chat("a"), "turns": ["a", "b"]},
        ),
        ("a.csv", "prompt,answer\na,['x']", "name the column answers", {"prompt": "a", "answer": "['x']"}),
        (
            "a.csv",
            "prompt;answer\na;1.200\nb;2,5",
            "1.200 is read as 1200",
            {"prompt": "a", "answer": "1200"},
        ),
        ("a.csv", "prompt;answer\na;-1,250\nb;2,5", "is read as -1.250", {"prompt": "a", "answer": "-1.250"}),
        ("a.csv", "prompt;answer\na;1.200", "point as the decimal mark", {"prompt": "a", "answer": "1.200"}),
        ("a.csv", "prompt,answer\na,#N/A", "a spreadsheet's error", {"prompt": "a", "answer": "#N/A"}),
        ("a.csv", "prompt,answer\na,(5)\nb,7", "is read as -5", {"prompt": "a", "answer": "-5"}),
    ],
)
def test_what_is_left_out_or_in_doubt_gets_a_warning(load, name, content, message, first):
    with pytest.warns(UserWarning, match=message):
        assert load(name, content)[0] == first


MANY_KEYS = [{"prompt": "a", f"key {number}": 1} for number in range(20_000)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", MANY_KEYS, "20,001 different columns or keys"),
        (
            "a.json",
            {"prompt": {}} | {f"c{n}": {f"r{n}": 1} for n in range(20_000)},
            "different columns or keys",
        ),
        ("a.jsonl", '{"prompt": "a", "prompt": "b"}', "key 'prompt' twice"),
        ("a.jsonl", {"prompt": "a", "Prompt": "b"}, "two columns named prompt"),
        ("a.json", {"prompt": ["a", "b"], "answer": ["x"]}, "differ in length: prompt has 2, answer has 1"),
        ("a.jsonl", {"system": "Be long", "messages": [BRIEF, HI]}, "two system messages"),
        ("a.jsonl", {"conversations": [{"from": "Ann", "value": "Hi"}]}, "from 'Ann'"),
        ("a.csv", "Input,,Output\nid,prompt,answer\n1,a,x", "Both line 1 and line 2"),
        ("a.xlsx", workbook(one=[["prompt", "answer"], ["a", "=1+1"]]), "B2 .* formula with no saved value"),
        ("a.xlsx", workbook(one=[["prompt", "answer"], ["a", "#N/A"]]), "B2 .* holds the error"),
        ("a.xlsx", workbook(one=[["prompt"], ["a"]])[:900], "as an Excel workbook"),
        ("a.txt.gz", gzip.compress(b"a" * 1000)[:-9], "as a gzip file"),
        ("a.txt.gz", gzip.compress(b"a" * 2**20) * 65, "unpacks to over"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(load, name, content, message):
    with pytest.raises(lab.PromptError, match=message):
        load(name, content)


def test_a_list_with_too_many_keys_is_refused_too():
    with pytest.raises(lab.PromptError, match="different columns or keys"):
        lab.load_prompts(MANY_KEYS)
