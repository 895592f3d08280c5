"""Downloads, against a local stand-in for the hub. huggingface_hub reads its address on import,
so each command is its own process.
"""

import json
import os
import shutil
import subprocess
import sys

import pytest

import lab
from lab.model.sources.gguf_files import choose, models_among
from tests.support.checkpoints import rewrite_gguf, write_checkpoint
from tests.support.hub import mock_hub


@pytest.fixture
def root(tmp_path, tiny_gguf):
    release = tmp_path / "hub" / "owner" / "tiny-GGUF"
    (release / "Q8_0").mkdir(parents=True)
    shutil.copy(tiny_gguf, release / "tiny-Q4_K_M.gguf")
    (release / "tiny-Q4_K_S.gguf").write_text("never asked for")
    rewrite_gguf(tiny_gguf, release / "Q8_0" / "tiny-Q8_0.gguf", tensors_per_file=5)
    write_checkpoint(release.with_name("tiny"), shards=2)
    write_checkpoint(release.with_name("other"), config={"model_type": "gemma3"})
    return tmp_path / "hub"


@pytest.fixture
def generate(tmp_path, cache):
    def run(server, source, *options):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        environment |= {"HF_ENDPOINT": server.url, "HF_HOME": str(tmp_path / "hf"), "NO_PROXY": "127.0.0.1"}
        command = [
            sys.executable,
            "-m",
            "lab",
            "generate",
            "ab",
            "--json",
            "--max-tokens=3",
            "--model",
            source,
        ]
        return subprocess.run(
            [*command, *options], env=environment, capture_output=True, text=True, timeout=300
        )

    return run


def fetched(server):
    return sorted(
        path.rpartition("/")[2] for verb, path in server.requests if verb == "GET" and "/resolve/" in path
    )


@pytest.mark.parametrize(
    ("source", "files"),
    [
        ("owner/tiny-GGUF:Q4_K_M", ["tiny-Q4_K_M.gguf"]),
        ("https://huggingface.co/owner/tiny-GGUF", ["tiny-Q4_K_M.gguf"]),
        ("owner/tiny-GGUF:q8_0", [f"tiny-Q8_0-0000{part}-of-00003.gguf" for part in (1, 2, 3)]),
    ],
)
def test_a_gguf_release_is_fetched_once(root, generate, source, files):
    with mock_hub(root) as server:
        first = generate(server, source)
        assert first.returncode == 0, first.stderr
        assert fetched(server) == files
        server.requests.clear()
        assert generate(server, source).stdout == first.stdout
        assert server.requests == []


def test_a_checkpoint_is_converted_and_then_needs_no_network(root, generate):
    with mock_hub(root) as server:
        first = generate(server, "owner/tiny")
    assert json.loads(first.stdout)["model"] == "tiny q8_0"
    assert generate(server, "owner/tiny").stdout == first.stdout
    assert json.loads(generate(server, "owner/tiny", "--dtype=f16").stdout)["model"] == "tiny f16"


def test_an_unsupported_model_is_refused_before_its_weights_are_fetched(root, generate):
    with mock_hub(root) as server:
        assert "gemma3" in generate(server, "owner/other").stderr
    assert fetched(server) == ["config.json", "tokenizer.json", "tokenizer_config.json"]


def test_refusals_and_no_network(root, generate):
    with mock_hub(root) as server:
        results = {
            "has no Q2_K file. It has: Q8_0, Q4_K_M, Q4_K_S": generate(server, "owner/tiny-GGUF:Q2_K"),
            "has no GGUF files": generate(server, "owner/tiny:Q8_0"),
            "no file, folder or hub model named owner/absent": generate(server, "owner/absent"),
            "is gated": generate(server, "owner/gated"),
        }
    results["first use needs the network"] = generate(server, "owner/tiny")
    for message, result in results.items():
        assert (result.returncode, message in result.stderr) == (2, True), result.stderr
        assert "Traceback" not in result.stderr


def test_choosing_by_quantisation():
    names = [
        "m.F16.gguf",
        "m.BF16.gguf",
        "mmproj-F16.gguf",
        "m-Q4_K.gguf",
        "m-Q4_K_M.gguf",
        "a-Q2.gguf",
        "b-Q2.gguf",
    ]
    models = models_among([*names, "README.md"])
    assert [choose(models, tag, "r") for tag in ("f16", "Q4_K", None, "a-q2.gguf")] == [
        names[i] for i in (0, 3, 4, 5)
    ]
    assert choose(["only.gguf"], None, "r") == "only.gguf"
    with pytest.raises(lab.ModelError, match=r"Name one: a-Q2\.gguf, b-Q2\.gguf"):
        choose(models, "Q2", "r")
