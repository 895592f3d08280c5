import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import lab
from lab.cli import main
from tests.support.hub import mock_hub

CLEAN = [{"prompt": 'Say "é", twice', "answer": "007"}, {"prompt": "NA", "answer": "1,5"}]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'prompt,answer\n"Say ""é"", twice",007\nNA,"1,5"\n'),
        (
            "a.CSV",
            '\ufeffsep=;\r\nMy prompts;;\r\n\r\nid; Answer ;PROMPT\r\n1;007;Say "é", twice '
            "\r\n;;\r\n2;1,5;NA;;\r\n",
        ),
        ("a.tsv", 'Question\tanswer\rSay "é", twice\t007\rQuestion\tanswer\rNA\t1,5'),
        ("a.json", json.dumps(CLEAN, indent=1)),
        ("a.json", json.dumps({"name": "mine", "prompts": CLEAN})),
        ("a.json", json.dumps(pd.DataFrame(CLEAN).to_dict("list"))),
        ("a.json", "\n".join(map(json.dumps, CLEAN))),
        ("a.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, CLEAN)).replace("prompt", "Prompt", 1)),
        ("a.json", pd.DataFrame(CLEAN).to_json()),
        ("a.parquet", None),
    ],
)
@pytest.mark.filterwarnings("ignore:.*(repeats its header|beside the list)")
def test_tables_as_people_save_them(tmp_path, name, content):
    data = pd.DataFrame(CLEAN).to_parquet() if content is None else content.encode()
    (tmp_path / name).write_bytes(data)
    assert lab.load_prompts(tmp_path / name)[["prompt", "answer"]].to_dict("records") == CLEAN


@pytest.mark.parametrize("content", ["One é\nTwo", "\ufeffOne é\r\nTwo\r\n", "\n One é \r\r\tTwo\t\n \n"])
def test_text_files(tmp_path, content):
    (tmp_path / "P.TXT").write_bytes(content.encode())
    assert lab.load_prompts(tmp_path / "P.TXT")["prompt"].tolist() == ["One é", "Two"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "Once upon a time\nThe end", "needs a header with a column named prompt"),
        ("a.csv", "prompt\nfine\nOne, two", "Line 3 .* more cells"),
        ("a.csv", 'prompt,answer\n"open,1\nnext,2', "quotes on line 2"),
        ("a.csv", "prompt,Prompt\na,b", "two columns named prompt"),
        (
            "a.csv",
            "prompt,answer\na,1\n,2\n\n" + "x" * 300 + ",3",
            r"Prompt 2 \(line 3\): The prompt is empty.*3 \(line 5\)",
        ),
        ("a.jsonl", '"a"\n{oops}', "Line 2 .* not JSON"),
        ("a.json", '[{"q": "a", "r": "b"}]', "it has: q, r"),
        ("a.json", "[" * 100_000, "not JSON"),
        ("a.jsonl", '{"prompt": "a", "answer": {"x": "y"}}', "Prompt 1 .*: its answer must be a text"),
        ("a.parquet", "text", "as Parquet"),
        ("a.xlsx", "", "as an Excel workbook"),
        ("a.xls", "", "Save it as one of those"),
        ("a.jsonl.gz", "text", "as a gzip file"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_ambiguous_or_broken_is_named(toy, tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(lab.PromptError, match=message):
        lab.evaluate(toy, "Greedy", tmp_path / name)


def test_other_columns_and_chats():
    table = pd.DataFrame({"Q": ["a"], "gold": [7], "system": ["Be brief"]})
    assert lab.load_prompts(table, prompt="q", answer="GOLD").to_dict("records") == [
        {"prompt": lab.Chat("a", system="Be brief"), "answer": "7"}
    ]
    assert lab.load_prompts(pd.Series(["a"]), chat=True)["prompt"].tolist() == [lab.Chat("a")]


@pytest.mark.parametrize("name", ["stories", "facts", "chat", "json", "python-docs"])
def test_bundled_sets(model, name):
    prompts = lab.load_prompts(name)
    assert len({model.render(prompt) for prompt in prompts["prompt"]}) >= 50
    assert ("continuation" in prompts) == (name == "python-docs")


def test_cutting_a_text(tmp_path):
    text = "One two three\nfour five. Six seven eight.\n\nNine ten! Eleven twelve thirteen fourteen fifteen"
    (tmp_path / "book.TXT").write_bytes(text.replace("\n", "\r\n").encode())
    expected = [
        ["One two", " three four"],
        ["Six seven", " eight.\n\nNine"],
        ["Eleven twelve", " thirteen fourteen"],
    ]
    for source in (text, tmp_path):
        assert lab.cut_prompts(source, prompt_words=2, continuation_words=2).to_numpy().tolist() == expected
    assert lab.cut_prompts(text, 2, prompt_words=2, continuation_words=2).to_numpy().tolist() == expected[::2]
    for source, message in [
        (text, "too short"),
        ("missing.txt", "no file"),
        ("missing.jsonl", "no file"),
        (Path(__file__).with_name("samples"), "holds no .txt file"),
    ]:
        with pytest.raises(lab.PromptError, match=message):
            lab.cut_prompts(source)


@pytest.mark.parametrize(
    ("options", "message"),
    [([], "--cut needs --prompts"), (["--prompts", "novel"], "no file or folder 'novel'")],
)
def test_the_command_cuts_a_file_and_never_its_name(options, message):
    done = CliRunner().invoke(main, ["eval", "--chain", "Greedy", "--cut", "3", *options])
    assert (done.exit_code, message in done.stderr) == (2, True)


def test_a_system_message_beside_a_list_of_prompts(tmp_path):
    (tmp_path / "a.json").write_text('{"system": "Be brief", "prompts": ["a", "b"]}')
    chats = lab.load_prompts(tmp_path / "a.json")["prompt"].tolist()
    assert chats == [lab.Chat(text, system="Be brief") for text in "ab"]


def test_a_continuation_gets_back_the_space_that_its_cell_lost(toy):
    table = pd.DataFrame({"prompt": ["a", "a", "a", "a "], "continuation": ["x", "é", ", x", "x"]})
    samples = lab.evaluate(toy, "Greedy", table, max_tokens=3).samples
    assert samples.query("chain == 'human'")["text"].tolist() == [" x", " é", ", x", "x"]


WIKITEXT_CODE = """
import json, lab
from tests.support.scripted import ScriptedModel

def attempt():
    try:
        return lab.load_prompts("wikitext").to_numpy().tolist()
    except lab.PromptError as error:
        return str(error)

missing = attempt()
Path(hidden).rename(folder)
result = lab.evaluate(ScriptedModel({}), "Greedy", "wikitext", max_tokens=3, progress=False)
print(json.dumps([missing, attempt(), result.summary["texts"].to_dict()]))
"""


def test_wikitext_comes_from_the_hub(tmp_path):
    """The file is laid out as the hub's is: a row for each line, with spaces around punctuation."""
    hidden, folder = tmp_path / "hidden", tmp_path / "hub" / "Salesforce"
    (hidden / "wikitext" / "wikitext-2-raw-v1").mkdir(parents=True)
    folder.parent.mkdir()
    sentence = ' The Moon \'s pull ( a " well @-@ known " force ) lifts 1 @.@ 5 m .'
    lines = ["", " = Tides = \n", "", " = = Cause = = \n", f"{sentence * 30} \n"] * 2
    pd.DataFrame({"text": lines}).to_parquet(
        hidden / "wikitext/wikitext-2-raw-v1/test-00000-of-00001.parquet"
    )
    code = f"from pathlib import Path; hidden, folder = {str(hidden)!r}, {str(folder)!r}{WIKITEXT_CODE}"
    with mock_hub(tmp_path / "hub") as hub:
        settings = {"HF_ENDPOINT": hub.url, "HF_HUB_CACHE": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "0"}
        done = subprocess.run(
            [sys.executable, "-c", code],
            env=os.environ | settings,
            cwd=Path(__file__).parents[2],
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stderr
    missing, passages, texts = json.loads(done.stdout)
    words = ('The Moon\'s pull (a "well-known" force) lifts 1.5 m. ' * 30).split()
    assert passages == [[" ".join(words[:24]), " " + " ".join(words[24:224])]] * 2  # none spans two articles
    assert texts == {"Greedy()": 2, "human": 2}
    assert missing.startswith("Can't download Salesforce/wikitext")
    assert {path for _, path in hub.requests if "/resolve/" in path} == {
        "/datasets/Salesforce/wikitext/resolve/main/wikitext-2-raw-v1/test-00000-of-00001.parquet"
    }
