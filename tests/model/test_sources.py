"""Naming a model, choosing its file, and listing what is cached. Nothing here loads one."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import lab
from lab.cli import main
from lab.model.sources.cached import scan
from lab.model.sources.gguf_files import choose, matching
from lab.model.sources.hub_address import Address, parse
from lab.model.sources.resolve import obtain
from tests.support.caches import blob, hub_file, manifest, pull, write

pytestmark = pytest.mark.usefixtures("caches")
SITE = "https://huggingface.co/o/r"


@pytest.mark.parametrize(
    ("names", "tag", "chosen"),
    [
        ("mtp-m-Q8_0 m-Q8_0", "Q8_0", "m-Q8_0"),
        ("mtp-m-Q4_K_M dflash-m-Q4_K_M eagle3-m-Q4_K_M dspark-m-Q4_K_M z-Q8_0", None, "z-Q8_0"),
        ("m-MTP-Q4_K_M", None, "m-MTP-Q4_K_M"),
        ("imatrix m-Q2_K mmproj-F16", None, "m-Q2_K"),
        ("m-imatrix m-imatrix-Q4_K_M", None, "m-imatrix-Q4_K_M"),
        ("m-Q2_K-imat m-Q4_K_M-imat", None, "m-Q4_K_M-imat"),
        ("m-Q2_K-imat m-Q4_K_M-imat", "q2_k", "m-Q2_K-imat"),
        ("m-Q2_K m-Q8_0", None, "m-Q8_0"),
        ("m.BF16 m.F16 mmproj-F16", "f16", "m.F16"),
        ("m-Q4_K m-Q4_K_M", "Q4_K", "m-Q4_K"),
        ("m_F16 m_Q4_K_M", None, "m_Q4_K_M"),
        ("Q8_0/m-Q8_0-00002-of-00002 Q8_0/m-Q8_0-00001-of-00002", "Q8_0", "Q8_0/m-Q8_0-00001-of-00002"),
        ("a/m-00001-of-00002 a/m-00002-of-00002", "M-00002-of-00002.gguf", "a/m-00001-of-00002"),
        ("a/m m", "m.gguf", "m"),
        ("mtp-m-Q8_0 m-Q8_0", "mtp-m-Q8_0.gguf", "mtp-m-Q8_0"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_the_file_that_llama_cpp_would_choose(names, tag, chosen):
    assert choose([*(f"{name}.gguf" for name in names.split()), "README.md"], tag, "r") == f"{chosen}.gguf"


def test_a_choice_among_several_is_not_silent():
    with pytest.warns(UserWarning, match=r"a-Q2\.gguf, b-Q2\.gguf"):
        assert choose(["b-Q2.gguf", "a-Q2.gguf"], "Q2", "r") == "a-Q2.gguf"
    assert matching(["m-Q6_K.gguf", "m-Q2_K.gguf"], None)[0] == "m-Q2_K.gguf"
    with pytest.raises(lab.ModelError, match=r"no Q8_0 file\. It has: Q2_K\."):
        choose(["mtp-m-Q8_0.gguf", "m-Q2_K.gguf"], "Q8_0", "r")


def test_a_folder_with_a_draft_head_and_an_importance_matrix(tmp_path):
    for name in ("mtp-m-Q8_0", "imatrix", "m-Q8_0"):
        write(tmp_path / "release" / f"{name}.gguf")
    assert obtain(tmp_path / "release").name == "m-Q8_0"


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        *((SITE + end, {}) for end in ("", "/", "/tree/main", "/tree/main/", "?library=x#use")),
        ("HTTP://www.huggingface.co/o/r/blob/main/model.safetensors", {}),
        ("hf.co/o/r:Q8_0", {"tag": "Q8_0"}),
        (f"{SITE}/resolve/main/Q8/a%20b.gguf?download=true", {"tag": "Q8/a b.gguf"}),
        (f"{SITE}?show_file_info=Q8%2Fm.gguf", {"tag": "Q8/m.gguf"}),
        (f"{SITE}/tree/v2/Q8?show_file_info=Q8%2Fm.gguf", {"tag": "Q8/m.gguf", "revision": "v2"}),
        (f"{SITE}/tree/main/Q8", {"folder": "Q8"}),
        (f"{SITE}/commit/abc", {"revision": "abc"}),
        (f"{SITE}/blob/refs%2Fpr%2F1/m.gguf", {"revision": "refs/pr/1", "tag": "m.gguf"}),
        (f"{SITE}/blob/refs/pr/1/m.gguf", {"revision": "refs/pr/1", "tag": "m.gguf"}),
    ],
)
def test_a_pasted_address(text, fields):
    assert parse(text) == Address("o/r", **fields)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("https://huggingface.co/datasets/o/r", "not the address of a model"),
        (f"{SITE}/discussions/3", "not the address of a model"),
        ("https://huggingface.co/", "not the address of a model"),
        (f"{SITE}/blob/main/README.md", "README.md, which is not a model"),
        (f"{SITE}/tree/..%2F..", "names no branch"),
        ("https://example.org/o/r", "no file or folder"),
        ("ollama:", "no name of Ollama's"),
        ("ollama:../../x", "no name of Ollama's"),
    ],
)
def test_what_names_no_model(source, message):
    with pytest.raises(lab.ModelError, match=message):
        obtain(source)


def test_ollama_names_and_folders(caches):
    pull(caches.ollama, "library/qwen3/8b", model=b"GGUF 8b")
    pull(caches.home / ".ollama/models", "library/qwen3/latest", model=b"GGUF latest")
    pull(caches.service, "library/qwen3/8b", model=b"GGUF hidden by the first")
    pull(caches.service, "me/tuned/latest", model=b"GGUF mine")
    pull(caches.ollama, "Owner/R-GGUF/Q8_0", host="hf.co", model=b"GGUF hub", projector=b"GGUF eyes")
    for given, name, content in [
        ("qwen3:8b", "qwen3:8b", "8b"),
        ("registry.ollama.ai/library/QWEN3:8B", "qwen3:8b", "8b"),
        ("qwen3", "qwen3:latest", "latest"),
        ("me/tuned", "me/tuned:latest", "mine"),
        ("hf.co/owner/r-gguf:q8_0", "hf.co/Owner/R-GGUF:Q8_0", "hub"),
        ("huggingface.co/Owner/R-GGUF:Q8_0", "hf.co/Owner/R-GGUF:Q8_0", "hub"),
    ]:
        found = obtain(f"ollama:{given}")
        assert (found.name, found.path.read_text()) == (name, f"GGUF {content}")
    with pytest.raises(lab.ModelError, match=r"not pulled qwen3:4b\. It has qwen3:8b, qwen3:latest"):
        obtain("ollama:qwen3:4b")
    with pytest.raises(lab.ParameterError, match="Leave dtype out"):
        obtain("ollama:qwen3", "f16")


def test_ollama_s_newer_layout_has_a_manifest_for_each_engine(caches):
    folder = caches.ollama
    pull(folder, "library/m/latest", model=b"GGUF old")
    variants = [
        {"runner": runner, "format": kind, "digest": blob(folder, manifest(folder, model=data))}
        for runner, kind, data in [
            ("mlx", "safetensors", b"no"),
            ("ggml", "gguf", b"GGUF ggml"),
            ("llamacpp", "gguf", b"GGUF new"),
        ]
    ]
    write(folder / "manifests-v2/ollama.com/library/m/latest", json.dumps({"manifests": variants}).encode())
    assert obtain("ollama:m").path.read_text() == "GGUF new"
    assert [model.name for model in scan().models] == ["m:latest"]


def test_ollama_models_that_cannot_be_used_say_why(caches):
    pull(caches.ollama, "library/cloud/latest")
    pull(caches.ollama, "library/lora/latest", model=b"GGUF", adapter=b"GGUF lora")
    pull(caches.ollama, "library/cut/latest").write_text('{"layers": [')
    layer = {"mediaType": "application/vnd.ollama.image.model", "digest": "../../file"}
    pull(caches.ollama, "library/odd/latest").write_text(json.dumps({"layers": [layer]}))
    pull(caches.ollama, "library/gone/latest", model=b"GGUF gone")
    obtain("ollama:gone").path.unlink()
    reasons = {"cloud": "no GGUF", "lora": "LoRA", "cut": "damaged", "odd": "damaged", "gone": "Can't read"}
    for name, reason in reasons.items():
        with pytest.raises(lab.ModelError, match=reason):
            obtain(f"ollama:{name}")
    assert (scan().models, len(scan().problems)) == ([], 5)


def test_the_service_s_folder_may_be_closed_to_the_user(monkeypatch):
    def refuse(folder):
        raise PermissionError

    monkeypatch.setattr(Path, "iterdir", refuse)
    with pytest.raises(lab.ModelError, match="joining the group ollama"):
        obtain("ollama:qwen3")


def test_everything_listed_is_found_again_with_no_network(caches):
    for name in ("o--r.v1.q8_0", "o--r@refs%2Fpr%2F1.v1.f16", "gpt2.v1.f32", "mine-0123456789abcdef.v1.q8_0"):
        write(caches.lab / "models" / f"{name}.gguf")
    hub_file(caches.hub, "o/g", "m-Q2_K.gguf", commit="b" * 40)  # before main moved on
    for name in ("Q8/m-00001-of-00002", "Q8/m-00002-of-00002", "half-00001-of-00002", "mtp-m", "mmproj-m"):
        hub_file(caches.hub, "o/g", f"{name}.gguf")
    hub_file(caches.hub, "o/checkpoint", "model.safetensors")
    pull(caches.ollama, "library/qwen3/8b", model=b"GGUF")
    models = scan().models
    assert [(model.name, model.bytes) for model in models] == [
        *(("gpt2 f32", 4), ("mine q8_0", 4), ("r q8_0", 4), ("r@refs/pr/1 f16", 4)),
        *(("o/Q8/m", 8), ("o/m-Q2_K@bbbbbbb", 4), ("qwen3:8b", 4)),
    ]
    assert [obtain(model.source, model.dtype).path for model in models] == [model.path for model in models]


def test_the_models_command(caches):
    def run(*options):
        return CliRunner().invoke(main, ["models", *options], catch_exceptions=False)

    assert "No model is cached yet" in run().stdout
    write(caches.lab / "models" / "o--r.v1.f16.gguf")
    pull(caches.ollama, "library/qwen3/8b", model=b"GGUF")
    pull(caches.ollama, "library/cloud/latest")
    hub_file(caches.hub, "o/g", "\x1b[2Jm\n.gguf")
    assert [line[24:] for line in run().stdout.splitlines()[1:]] == [
        "o/r --dtype f16",
        r"'o/g:\x1b[2Jm\n.gguf'",
        "ollama:qwen3:8b",
    ]
    assert "Not listed: Ollama's cloud:latest has no GGUF file" in run().stderr
    assert json.loads(run("--json").stdout)["models"][2]["source"] == "ollama:qwen3:8b"
