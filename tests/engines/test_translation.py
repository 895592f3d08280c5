import json
import math
import shlex
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lab
from lab import Chain, from_engine, to_engine
from tests.support.engines import noting
from tests.support.strategies import SIZE, chains
from tests.support.toy import PIECES, ToyModel
from tests.tiers import examples

pytestmark = pytest.mark.filterwarnings("error::lab.EngineWarning")
ENGINES = ["llama.cpp", "llama-server", "llama-cpp-python", "transformers", "vllm", "ollama"]
LLAMA = "TopK(40) | TopP(0.95) | MinP(0.05) | Temperature(0.8)"
TUNED = "TopK(20) | TopP(0.95) | MinP(0.05) | Temperature(0.7)"


@pytest.mark.parametrize(
    ("engine", "running", "order"),
    [
        ("llama.cpp", LLAMA, "Penalties Dry TopNSigma TopK Typical TopP MinP Xtc Temperature"),
        ("Llama_CPP_Python", LLAMA, "Penalties TopK Typical TopP MinP Temperature"),
        (
            "transformers",
            "Greedy()",
            "Penalties NoRepeatNgram Temperature TopH TopK TopP MinP Typical Epsilon Eta Greedy",
        ),
        ("vLLM", "Chain()", "Penalties Penalties Temperature MinP TopK TopP"),
        ("Ollama", "TopK(40) | TopP(0.9) | Temperature(0.8)", "Penalties TopK Typical TopP MinP Temperature"),
    ],
)
def test_presets(engine, running, order):
    full = lab.preset(engine, full=True)
    assert str(lab.preset(engine)) == str(Chain(*(stage for stage in full if stage.enabled))) == running
    assert [type(stage).__name__ for stage in full] == order.split()


@pytest.mark.parametrize(
    ("engine", "text"),
    [
        ("llama.cpp", "--top-k 20 --temp 0.7"),
        (
            "llama.cpp",
            "$ ./llama-cli -m m.gguf -ngl 99 -s 1 -p '--temp' \\\r\n  --top_k 20 # fewer\r\n --temp .7 -n -1",
        ),
        ("llama.cpp", 'llama-cli.exe -m C:\\models\\m.gguf ^\n --TOP-K=20 --temperature "0.7" --top-k 20\n'),
        ("llama.cpp", "\ufeffllama-cli \u2013top-k\xa020 \u2014temp 0.7 -p \u201cit's late\u201d"),
        ("llama.cpp", "LLAMA_ARG_TOP_K=20 llama-server --temp 0.7 --no-mmap --threads 4 --port 1"),
        ("llama.cpp", ["--top-k", "20", "--temp", "0.7", "-p", "it's"]),
        ("llama.cpp", "make -j && ./llama-cli --temp 0.7\n  --top-k 20 | wc -l; echo done"),
        ("llama-server", "llama-server -m m.gguf --temp 0.7 --top-k 20"),
        ("llama-server", """curl -d'{"top_k": 20, "temperature": 0.7}' localhost | jq '{content}'"""),
        ("llama-cpp-python", "k = 20\nmore = dict(top_k=k)\nllm(prompt, temperature=0.7, **more)"),
        ("llama.cpp", {"top_k": 20, "temperature": 0.7}),
        ("llama-server", '{"prompt": "a", "n_predict": 9, "top_k": 20, "temperature": 0.7, "min_p": null,}'),
        ("llama-server", """curl localhost:8080/completion \\\n -d '{"top_k": 20, "temperature": 0.7}'"""),
        ("llama-server", {"content": "a", "generation_settings": {"top_k": 20, "temperature": 0.7}}),
        ("llama-cpp-python", "top_k=20, temperature=0.7"),
        ("llama-cpp-python", "  top_k = 20\n  temperature = 0.7"),
        (
            "llama-cpp-python",
            "llm = Llama(path, n_ctx=9)\nout = llm(prompt, stop=ends, top_k=20, temperature=0.7)",
        ),
    ],
)
def test_as_people_paste_it(engine, text):
    assert str(from_engine(engine, text)) == TUNED


MODELFILE = '''# Mine
FROM llama3
TEMPLATE """{{ .Prompt }}
PARAMETER top_k 1
"""
MESSAGE user """Hello
there"""
parameter Temperature\t"0.5"
PARAMETER stop "<|end|> #"

PARAMETER num_ctx 4096
PARAMETER repeat_penalty 1.1  # as before
'''


@pytest.mark.parametrize(
    ("engine", "given", "chain"),
    [
        ("llama.cpp", "--samplers 'temp;top-k;MIN_P'", "Temperature(0.8) | TopK(40) | MinP(0.05)"),
        (
            "llama.cpp",
            "--sampling-seq amf --adaptive-target .3 --tfs .9",
            "MinP(0.05) | TailFree(0.9) | AdaptiveP(0.3)",
        ),
        ("llama.cpp", "--tfs 0.9 --top-p 1 --min-p 0 --temp 1", "TopK(40) | TailFree(0.9)"),
        (
            "llama.cpp",
            "--sampling-seq e --repeat-penalty 1.1 --repeat-last-n -1 --no-penalize-nl",
            "Penalties(1.1, last_n=-1, penalize_newline=False)",
        ),
        (
            "llama.cpp",
            "-l 29905-inf -l 13+2 --logit-bias 13+1 --ignore-eos --mirostat 2 --mirostat-lr 0.2",
            "LogitBias({29905: -inf, 13: 3.0}) | IgnoreEos() | Temperature(0.8) | Mirostat2(5.0, eta=0.2)",
        ),
        (
            "llama.cpp",
            r"--samplers dry --dry-multiplier 1 --dry-sequence-breaker $'\n' --dry-sequence-breaker '\t'",
            r"Dry(1.0, breakers=('\n', '\t'))",
        ),
        (
            "llama-server",
            {"samplers": [], "logit_bias": [[1, False], ["Hi", 2]]},
            "LogitBias({1: -inf, 'Hi': 2.0}, each_piece=True)",
        ),
        (
            "llama-cpp-python",
            "llm.create_chat_completion(chat, top_p=1, min_p=0)",
            "TopK(40) | Temperature(0.2)",
        ),
        (
            "transformers",
            "model.generate(**inputs, do_sample=True, top_p=0.9, max_new_tokens=9, sequence_bias={(4,): "
            "-1.0})",
            "LogitBias({4: -1.0}) | TopK(50) | TopP(0.9)",
        ),
        ("transformers", SimpleNamespace(do_sample=True, top_k=None, _commit_hash="1"), "TopK(50)"),
        (
            "vllm",
            "SamplingParams(temperature=0.5, top_k=-1, min_p=0.1, repetition_penalty=1.1, "
            "presence_penalty=1)",
            "Penalties(1.1, last_n=-1) | Penalties(1.0, presence=1.0, last_n=-1, include_prompt=False) | "
            "Temperature(0.5) | MinP(0.1)",
        ),
        (
            "vllm",
            {
                "logit_bias": {"7": 2},
                "temperature": 0,
                "top_k": 3,
                "extra_body": {"guided_grammar": 'root ::= "a"'},
            },
            """Grammar('root ::= "a"') | LogitBias({7: 2.0}) | Greedy()""",
        ),
        (
            "vllm",
            """structured_outputs=StructuredOutputsParams(grammar='root ::= "a"'), allowed_token_ids=[1]""",
            """Grammar('root ::= "a"') | AllowedTokens((1,))""",
        ),
        (
            "vllm",
            'create(model="a", temperature=0.7, extra_body={"top_k": 2, "min_p": 0.1})',
            "Temperature(0.7) | MinP(0.1) | TopK(2)",
        ),
        (
            "transformers",
            "model.generation_config.temperature = 0.3\nmodel.generate(**model_inputs, do_sample=True, "
            "top_k=None)",
            "Temperature(0.3)",
        ),
        ("transformers", {"generation_config": {"do_sample": True, "top_k": 3}, "top_k": 4}, "TopK(4)"),
        ("transformers", 'GenerationConfig {\n  "do_sample": true\n}', "TopK(50)"),
        ("ollama", "reply = ollama.chat(model='a', options={'top_k': 0, 'top_p': 1})", "Temperature(0.8)"),
        ("vllm", "SamplingParams()", "Chain()"),
        ("ollama", MODELFILE, "Penalties(1.1) | TopK(40) | TopP(0.9) | Temperature(0.5)"),
        ("ollama", 'stop    "a"\ntop_k    0\ntemperature    1', "TopP(0.9)"),
        ("ollama", '{"model": "a", "options": {"top_k": 0, "top_p": 1}}', "Temperature(0.8)"),
    ],
)
def test_reading(engine, given, chain):
    assert str(from_engine(engine, given)) == chain


def test_files_and_folders(tmp_path):
    (tmp_path / "generation_config.json").write_text(
        '\ufeff{"do_sample": true,\r\n"top_k": 7}', encoding="utf-8"
    )
    (tmp_path / "Modelfile").write_bytes(MODELFILE.replace("\n", "\r\n").encode())
    for source in (tmp_path, str(tmp_path / "generation_config.json")):
        assert from_engine("transformers", source) == Chain(lab.TopK(7))
    assert from_engine("ollama", tmp_path) == from_engine("ollama", MODELFILE)


@pytest.mark.parametrize(
    ("engine", "given", "note"),
    [
        ("llama.cpp", "--mirostat 2 --top-k 5", "top_k is left out: llama.cpp ignores it under Mirostat."),
        ("llama.cpp", "--samplers top_k --repeat-penalty 1.1", "ignores it unless samplers lists it"),
        ("llama.cpp", "--adaptive-target 0.5", "adaptive_target is left out"),
        ("llama.cpp", "--samplers 'top_k;mni_p'", "no such sampler. Did you mean min_p?"),
        ("llama.cpp", "--sampling-seq ki", "infill is left out"),
        ("llama.cpp", "--temprature 1", "Did you mean temperature?"),
        ("llama.cpp", "--top-a 0.2", "--top-a is left out"),
        ("llama.cpp", "--top-p 95", "top_p=95 is out of range, and acts as 1"),
        ("llama.cpp", "-j '{}'", "this grammar is not the one that it runs"),
        (
            "llama-server",
            {"json_schema": {"not": {}}},
            "The JSON Schema is left out. No value meets the schema",
        ),
        ("llama-cpp-python", "llm(prompt, top_k=k)", "top_k is left at its default: k is not a plain value."),
        ("llama-cpp-python", "llm(prompt, **options)", "**options is left out"),
        ("transformers", {"temperature": 0.7}, "unless do_sample is true"),
        ("transformers", {"penalty_alpha": 0.6}, "penalty_alpha=0.6 is left out"),
        ("transformers", {"bad_words_ids": [[1, 2]]}, "[1, 2] in bad_words_ids is left out"),
        ("vllm", {"ignore_eos": True}, "draws the end token and goes on"),
        ("vllm", {"logit_bias": {1: -1000}}, "±100"),
        (
            "ollama",
            "PARAMETER mirostat 2\nPARAMETER mirostat_tau 3",
            "mirostat is left out: Ollama has retired it",
        ),
    ],
)
def test_reading_tells_what_it_leaves(engine, given, note):
    (told,) = noting(from_engine, engine, given)[1]
    assert note in told


@pytest.mark.parametrize(
    ("engine", "given", "message"),
    [
        ("llama", "", "The engines are"),
        ("llama.cpp", "--temp 0,7", "--temp takes a number"),
        ("llama.cpp", "--top-k", "needs a value"),
        ("llama.cpp", "-l 13", "29905-inf"),
        ("llama.cpp", "-p 'open", "no closing quotation"),
        ("llama.cpp", "top_k 20", "holds no flag"),
        ("llama.cpp", '--grammar "$(cat a.gbnf)"', "--grammar-file"),
        ("llama.cpp", "--grammar-file missing.gbnf", "no file"),
        ("llama.cpp", 'bash -c "llama-server --temp 0.2"', "--temp is inside"),
        ("llama.cpp", "llama-cli --temp 0.2\nllama-cli --top-k 5", "Several commands"),
        ("llama.cpp", "top_k = 20\nlogits -> top-k -> dist", "holds no flag"),
        ("vllm", '{"top_k": 1}\n{"top_k": 2}', "top_k more than once"),
        ("llama.cpp", "--mirostat 3", "0, 1 or 2"),
        ("llama-server", '{"top_k": 20', "not valid JSON"),
        ("llama-server", {"top_k": "many"}, "top_k must be a whole number"),
        ("llama-server", {"logit_bias": 3}, "must pair each token"),
        ("llama-server", {"repeat_penalty": 0}, "repeat_penalty: Penalties: repeat must be a number above 0"),
        ("transformers", "generation_config.json", "no file"),
        ("transformers", Path("~absent.json"), "Can't read"),
        ("transformers", {"bad_words_ids": [1]}, "must pair each token"),
        ("vllm", "[1]", "Expected settings by name"),
        ("vllm", 3, "as text, a file or a dict"),
        ("ollama", "FROM a\n\nPARAMETER top_p 0,9", "Line 3"),
        ("ollama", 'SYSTEM """open\nBe brief.', "Line 2"),
        pytest.param("vllm", "[" * 100_000, "Can't read", id="deep"),
        pytest.param("llama.cpp", "-p " + "a" * 400_000, "the limit is", id="long"),
    ],
)
def test_what_cannot_be_read(engine, given, message):
    with pytest.raises(lab.LabError, match=message):
        from_engine(engine, given)


def test_writing():
    chain = lab.Temperature(0.7) | lab.TopP(0.9) | lab.MinP(0.5, enabled=False)
    assert to_engine(chain, "llama.cpp") == "--samplers 'temperature;top_p' --temp 0.7 --top-p 0.9"
    assert to_engine(chain, "vllm") == {
        "repetition_penalty": 1,
        "temperature": 0.7,
        "min_p": 0,
        "top_k": 0,
        "top_p": 0.9,
    }
    assert to_engine("TopK(3) | Greedy", "transformers") == {"do_sample": False, "repetition_penalty": 1}
    assert to_engine("Temperature(2) | TopK(3)", "ollama").splitlines() == [
        f"PARAMETER {setting}"
        for setting in ("repeat_penalty 1.0", "top_k 3", "top_p 1.0", "min_p 0.0", "temperature 2.0")
    ]


def test_a_ban_is_written_without_the_infinity_that_json_lacks():
    server, transformers = (
        to_engine("LogitBias(1-inf, 2+1)", name) for name in ("llama-server", "transformers")
    )
    assert json.dumps(server["logit_bias"]) == "[[1, false], [2, 1.0]]"
    assert (transformers["suppress_tokens"], transformers["sequence_bias"]) == ([1], [[[2], 1.0]])


@pytest.mark.skipif(not shutil.which("sh"), reason="the flags are quoted for a POSIX shell")
def test_a_shell_gets_text_as_text():
    source = 'root ::= "it\'s $HOME `id` \\" \\n# !"\n'
    chain = lab.Resample(lab.Grammar(source), lab.Dry(1, breakers=["\n", "\\n", "'; echo", "$(id)", "“"]))
    flags = noting(to_engine, chain, "llama.cpp")[0]
    printed = subprocess.run(
        ["sh", "-c", f"printf '%s\\0' {flags}"], capture_output=True, encoding="utf-8"
    ).stdout
    assert printed.split("\0")[:-1] == shlex.split(flags)
    assert source in printed
    assert noting(from_engine, "llama.cpp", flags)[0] == chain


@pytest.mark.parametrize(
    ("chain", "engine", "expected"),
    [
        ("MinP(0.1) | Temperature(2)", "vllm", ["vLLM would run Temperature(2) before MinP(0.1)"]),
        ("TopA(0.1) | PLess", "llama.cpp", ["TopA(0.1) is left out: llama.cpp can't express it.", "PLess()"]),
        ("TopK(9) | Mirostat2(3)", "llama.cpp", ["TopK(9) is left out: llama.cpp can't run it beside"]),
        ("Mirostat2(3, feedback='model')", "llama-server", ["feedback='sampled', not 'model'"]),
        ("TopP(0.9) | TopP(0.5)", "llama.cpp", ["TopP(0.5) is left out"]),
        ("TopP(0.9, min_keep=3)", "llama.cpp", ["min_keep=1, not 3"]),
        ("TailFree(0.9)", "llama.cpp", ["TailFree(0.9) is left out"]),
        ("Penalties(1.1)", "transformers", ["last_n=-1, not 64"]),
        ("Penalties(1.1)", "llama-cpp-python", ["include_prompt=False, not True"]),
        ("Penalties(1.1, last_n=-1, presence=1)", "transformers", ["presence=1.0, last_n=-1) is left out"]),
        ("LogitBias(1-inf)", "vllm", ["{1: -100.0}, not {1: -inf}"]),
        ("Temperature(3)", "vllm", ["t=2.0, not 3.0"]),
        ("LogitBias({'a': 1})", "llama.cpp", ["is left out", "Pass model="]),
        ("IgnoreEos", "transformers", ["is left out", "Pass model="]),
        ("Grammar(file='json') | TopK(2)", "llama.cpp", ["draws first, and masks only after"]),
        ("Resample(Grammar(file='json'), TopK(2))", "vllm", ["masks before it draws"]),
        ("Grammar(file='json', after='x')", "llama-server", ["after='', not 'x'"]),
        ("Grammar(file='json', triggers='{')", "llama.cpp", ["triggers=(), not ('{',)"]),
        ("Typical(0.9)", "ollama", ["Ollama can't express it"]),
    ],
)
def test_writing_tells_each_difference(chain, engine, expected):
    notes = noting(to_engine, chain, engine)[1]
    assert len(notes) == len(expected)
    assert all(words in note for words, note in zip(expected, notes, strict=True))


def test_llama_cpp_resamples_and_its_triggers_travel():
    grammar = lab.Grammar(file="json", triggers=["{", 7], trigger_patterns=["a(b)"])
    chain = lab.Resample(grammar, lab.TopK(2))
    assert from_engine("llama-server", json.dumps(to_engine(chain, "llama-server"))) == chain
    assert from_engine("llama.cpp", "--grammar-file json") == lab.Resample(lab.Grammar(file="json"), LLAMA)
    assert to_engine(lab.Grammar(file="json") | lab.Temperature(2), "llama.cpp").startswith("--samplers")


@pytest.mark.parametrize(
    ("engine", "given", "text"),
    [
        (
            "llama-server",
            {"response_format": {"type": "json_schema", "json_schema": {"schema": {"enum": [4]}}}},
            "4",
        ),
        ("llama-cpp-python", {"response_format": {"type": "json_object"}}, '{"a": 1}'),
        ("vllm", {"structured_outputs": {"choice": ['a"', "b"]}}, 'a"'),
        ("vllm", {"guided_regex": "a+b"}, "aab"),
        ("ollama", {"format": {"type": "boolean"}}, "true"),
    ],
)
def test_other_constraints_become_grammars(engine, given, text):
    grammar = noting(from_engine, engine, given)[0][0]
    assert (grammar.matches(text), grammar.matches("5")) == (True, False)


def test_a_model_supplies_the_ids(toy):
    written = to_engine("LogitBias({'yes': 2}) | IgnoreEos", "transformers", model=toy)
    assert (written["sequence_bias"], written["suppress_tokens"]) == ([[[toy.id("yes")], 2]], [0])


@pytest.mark.parametrize("engine", ENGINES)
@examples(250)
@given(chain=chains(), seed=st.integers(0, 99))
def test_nothing_is_lost_in_silence(engine, chain, seed):
    """With no warning, the settings give the chain's distributions."""
    toy, random = ToyModel(), np.random.default_rng(seed)
    written, notes = noting(to_engine, chain, engine, model=toy)
    if notes:
        return
    keywords = {name: random.integers(1, SIZE // 3, 70) for name in ("prompt", "generated")}
    logits, results = random.normal(0, 2, len(PIECES)), []
    for one in (chain, from_engine(engine, written)):
        # Each Xtc has a coin of its own, so an idle one would change which coin the next gets.
        idle = [
            stage for stage in one if isinstance(stage, lab.Xtc) and (stage.is_neutral or not stage.enabled)
        ]
        one = one.with_stages(stage for stage in one if stage not in idle)
        try:
            results.append(one.apply(logits, vocabulary=toy, **keywords).probs)
        except lab.StageError:
            results.append(math.inf)
    np.testing.assert_allclose(*results, atol=1e-9)
