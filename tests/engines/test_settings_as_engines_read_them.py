"""A setting is read as its engine reads it, or named. It is never dropped or honoured in silence."""

import json
import subprocess
import sys

import pytest

import lab
from lab import from_engine, to_engine
from lab.engines.translate import ENGINES, engine_named
from tests.support.engines import noting

pytestmark = pytest.mark.filterwarnings("error::lab.EngineWarning")
WARM = "TopK(40) | TopP(0.95) | MinP(0.05) | Temperature(0.6)"
OLLAMA = "TopK(40) | TopP(0.9) | Temperature(0.8)"
CHAT = {"model": "m", "messages": []}
CONSOLE = """\
sampler params:
	repeat_last_n = 64, repeat_penalty = 1.000
	top_k = 20, top_p = 0.950, min_p = 0.050, temp = 0.600
sampler chain: logits -> top-k -> top-p -> dist"""


def curl(route, body):
    return f"curl http://localhost:11434{route} -d '{json.dumps(body)}'"


@pytest.mark.parametrize(
    ("engine", "given", "chain"),
    [
        ("llama.cpp", "llama-server --gpt-oss-20b-default", "MinP(0.01)"),
        ("llama.cpp", "--temp 2 --gpt-oss-120b-default --top-k 9", "TopK(9) | MinP(0.01)"),
        ("llama.cpp", 'CMD ["llama-server", "--temp", "0.6"]', WARM),
        ("llama-server", 'CMD ["llama-server", "--temp", "0.6"]', WARM),
        ("llama.cpp", 'FROM llama\nENTRYPOINT ["/app/llama-server",\\\n  "--temp", "0.6"]', WARM),
        ("llama.cpp", "ENV LLAMA_ARG_TEMPERATURE=0.6\nCMD llama-server -m m.gguf", WARM),
        ("llama.cpp", "docker run -e LLAMA_ARG_TEMPERATURE=2 -p 80:80 llama.cpp:server --temp 0.6", WARM),
        ("llama.cpp", "[Service]\nExecStart=/usr/bin/llama-server -m m.gguf --temp 0.6", WARM),
        ("llama.cpp", "llama-server -m top-k-8.gguf --port 8080 --temp 0.6", WARM),
        ("llama.cpp", "--samplers 'top_k;temperature'", "TopK(40) | Temperature(0.8)"),
        ("llama-server", {"temperature": 0.6, "tfs_z": 1}, WARM),
        ("ollama", curl("/api/chat", CHAT | {"options": {"temperature": 1}}), "TopK(40) | TopP(0.9)"),
        ("ollama", curl("/v1/chat/completions", CHAT), "TopK(40)"),
        ("ollama", curl("/v1/chat/completions", CHAT | {"temperature": 2}), "TopK(40) | Temperature(2.0)"),
        ("ollama", CHAT | {"max_tokens": 9, "top_p": 0.5}, "TopK(40) | TopP(0.5)"),
        ("ollama", "client.chat.completions.create(model='m', messages=chat)", "TopK(40)"),
        ("ollama/v1", CHAT, "TopK(40)"),
        ("ollama", "ChatOllama(model='m', temperature=1)", "TopK(40) | TopP(0.9)"),
    ],
)
def test_it_is_read(engine, given, chain):
    assert str(from_engine(engine, given)) == chain


@pytest.mark.parametrize(
    ("engine", "given", "chain", "note"),
    [
        ("ollama", CHAT | {"temperature": 0.1}, OLLAMA, "temperature, outside options, is left out"),
        ("ollama", CHAT | {"options": {"format": "json"}}, OLLAMA, "format, inside options, is left out"),
        ("ollama/v1", CHAT | {"top_k": 3}, "TopK(40)", "top_k is left out: Ollama ignores it at /v1/"),
        ("ollama", curl("/v1/completions", {"options": {"top_k": 3}}), "TopK(40)", "options is left out"),
        ("llama.cpp", "--samplers top_k,temperature", "Chain()", "only at semicolons"),
        ("llama.cpp", "--samplers 'top_k; temperature'", "TopK(40)", "allows no spaces"),
        ("llama-server", {"temperature": 0.6, "tfs_z": 0.5}, WARM, "tfs_z is left out"),
        ("llama-server", {"temperature": 0.6, "Top_K": 2}, WARM, "only in lower case"),
        ("llama-server", {"temperature": 0.6, "repetition_penalty": 2}, WARM, "Did you mean repeat_penalty"),
        ("llama-server", '{"temperature": 0.6, "extra_body": {"top_k": 2}}', WARM, "a server ignores it"),
        ("llama-server", {"temperature": 0.6, "prompt": "a", "response_format": {}}, WARM, "only in a chat"),
        ("llama-server", {"temperature": 0.6, "logit_bias": [{"token": 3, "bias": 1}]}, WARM, "skips it"),
        (
            "llama.cpp",
            "args: ['-m', 'a', '--top-k', '6']",
            WARM.replace("0.6", "0.8"),
            "--top-k, is left out",
        ),
        ("llama.cpp", "llama-server --temp 0.6 $EXTRA_ARGS", WARM, "only a shell can tell"),
        ("llama.cpp", "llama-server --temp 0.6 --models-preset a.ini", WARM, "may set samplers"),
    ],
)
def test_what_the_engine_ignores_is_named_and_not_honoured(engine, given, chain, note):
    read, (told,) = noting(from_engine, engine, given)
    assert str(read) == chain
    assert note in told


@pytest.mark.parametrize(
    ("engine", "given", "words"),
    [
        ("llama.cpp", CONSOLE, "holds no flag"),
        ("llama.cpp", f"llama-cli -m m.gguf\n{CONSOLE}", "looks like a sampler's setting"),
        ("llama-server", CONSOLE, "sampler params"),
        ("ollama", CONSOLE, "Line 1"),
        ("vllm", "vllm serve m --override-generation-config '{\"temperature\": 0.6}'", "vllm serve"),
        ("llama.cpp", "image: llama.cpp\ncommand: -m m.gguf\nenv:\n  LLAMA_ARG_TOP_K: 20", "LLAMA_ARG_TOP_K"),
        ("llama.cpp", "llama-server -m m.gguf\n[model]\ntemp = 0.6", "'temp = 0.6'"),
        ("vllm", {"choice": 2}, "choice must be a list"),
        ("vllm", {"choice": 0}, "choice must be a list"),
        ("vllm", {"structured_outputs": {"choice": "ab"}}, "choice must be a list"),
        ("ollama", CHAT | {"options": 3}, "options must hold"),
    ],
)
def test_the_part_that_is_not_understood_is_named(engine, given, words):
    with pytest.raises(lab.LabError, match=words):
        from_engine(engine, given)


def test_ollama_takes_a_schema_as_format():
    schema = {"type": "array", "items": {"type": "boolean"}}
    lines, notes = noting(to_engine, lab.Grammar(schema=schema), "ollama")
    assert json.loads(lines.splitlines()[-1].partition('"format": ')[2]) == schema
    assert "takes a schema with each request, as format" in notes[0]
    grammar = noting(from_engine, "ollama", CHAT | {"format": schema})[0][0]
    assert (grammar.matches("[true]"), grammar.matches("[1]")) == (True, False)


@pytest.mark.parametrize("name", [*ENGINES, "ollama/v1", "sillytavern", "webui"])
def test_no_value_of_the_wrong_type_gives_a_traceback(name):
    engine, failures = engine_named(name), []
    for key in [*engine.known, "banned_tokens", "preset"]:
        for odd in (2, -1, 1e400, "x", [3], [[3]], {"a": [3]}, [{"text": 1}], True):
            try:
                noting(from_engine, name, {key: odd})
            except lab.LabError:
                pass
            except Exception as error:
                failures.append((key, odd, error))
    assert failures == []


HUGE = """
import contextlib, warnings, lab
warnings.simplefilter("ignore")
doubling = "a0=1\\n" + "".join(f'a{n + 1}={{"x":a{n},"y":a{n}}}\\n' for n in range(40)) + "top_k=a40"
aliases = "a: &a0 [1]\\n" + "".join(f"a: &a{n + 1} [*a{n}, *a{n}]\\n" for n in range(40)) + "top_k: *a40"
blank, word = "\\n" * 290_000, "PARAMETER " + "a" * 20_000
for text in (blank, f"-t{blank}x", word, word + "!", doubling, aliases):
    for engine in ("llama.cpp", "llama-server", "vllm", "ollama", "webui"):
        with contextlib.suppress(lab.LabError):
            lab.from_engine(engine, text)
"""


def test_text_within_the_limit_does_not_run_on():
    """It takes seconds. With quadratic or exponential work it would take hours."""
    assert subprocess.run([sys.executable, "-c", HUGE], timeout=300, check=False).returncode == 0
