"""Downloads, against a local stand-in for the hub. huggingface_hub reads its address on import,
so each command is its own process.
"""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.caches import write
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


def environment_for(server, folder):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    return environment | {"HF_ENDPOINT": server.url, "HF_HOME": str(folder / "hf"), "NO_PROXY": "127.0.0.1"}


@pytest.fixture
def generate(tmp_path, cache):
    def run(server, source, *options):
        environment = environment_for(server, tmp_path)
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


OBTAIN = """
import json, sys, warnings
import lab
from lab.model.sources import generation_config
from lab.model.sources.resolve import obtain

for source in sys.argv[1:]:
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            path, answer = obtain(source)
            if answer.endswith(" q8_0"):
                answer += f" {generation_config.read(path).get('temperature')}"
        except lab.ModelError as error:
            answer = str(error)
    print(json.dumps([answer, *(str(each.message) for each in caught if each.category is UserWarning)]))
"""


@pytest.fixture
def obtain(tmp_path, cache):
    """Each model's name or the error, then any warnings. A conversion adds its temperature."""

    def run(server, *sources):
        command = [sys.executable, "-c", OBTAIN, *sources]
        result = subprocess.run(
            command, env=environment_for(server, tmp_path), capture_output=True, text=True, timeout=300
        )
        assert result.returncode == 0, result.stderr
        return [" | ".join(json.loads(line)) for line in result.stdout.splitlines()]

    return run


def test_what_is_cached_does_not_decide_which_file_is_meant(root, obtain, cache):
    for name in ("m-Q2_K", "m-Q8_0", "mtp-m-Q4_K_M", "imatrix"):
        write(root / "owner" / "m" / f"{name}.gguf")
    with mock_hub(root) as server:
        assert obtain(server, "owner/m:Q2_K") == ["m-Q2_K"]
    (offline,) = obtain(server, "owner/m")
    assert (
        offline == "m-Q2_K | The hub can't say which files owner/m has, so the cached m-Q2_K.gguf is taken."
    )
    shutil.rmtree(cache / "listings")  # as if another program had fetched it
    with mock_hub(root) as server:
        assert obtain(server, "owner/m") == ["m-Q8_0"]
        server.requests.clear()
        assert obtain(server, "owner/m", "owner/m:Q2_K") == ["m-Q8_0", "m-Q2_K"]
        assert server.requests == []


def test_addresses_and_revisions(root, obtain):
    site = "https://huggingface.co/owner"
    write(root / "owner" / "tiny-GGUF@refs_pr_1" / "new-Q4_K_M.gguf")
    write(root / "owner" / "other" / "other-Q8_0.gguf")  # beside a checkpoint that the lab can't convert
    write(write_checkpoint(root / "owner" / "tiny@v2") / "generation_config.json", b'{"temperature": 0.6}')
    expected = {
        f"{site}/tiny-GGUF/resolve/main/tiny-Q4_K_M.gguf?download=true": "tiny-Q4_K_M",
        f"{site}/tiny-GGUF/tree/main/Q8_0/": "tiny-Q8_0",
        f"{site}/tiny-GGUF/tree/refs%2Fpr%2F1": "new-Q4_K_M",
        f"{site}/tiny/tree/main": "tiny q8_0 None",
        f"{site}/tiny/tree/v2": "tiny@v2 q8_0 0.6",
        f"{site}/other": "other-Q8_0",
    }
    with mock_hub(root) as server:
        *found, absent = obtain(server, *expected, f"{site}/tiny-GGUF/tree/v9")
        assert (found, absent) == ([*expected.values()], "owner/tiny-GGUF has no branch, tag or commit v9.")
        server.requests.clear()
        assert (obtain(server, *expected), server.requests) == (found, [])


def test_the_defaults_of_an_earlier_conversion_are_fetched_when_wanted(root, obtain, cache):
    write(cache / "models" / "owner--tiny.v1.q8_0.gguf")
    write(root / "owner" / "tiny" / "generation_config.json", b'{"temperature": 0.6}')
    with mock_hub(root) as server:
        assert obtain(server, "owner/tiny") == ["tiny q8_0 0.6"]
    assert fetched(server) == ["generation_config.json"]
