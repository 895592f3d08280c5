"""Models from files and folders, good and bad."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lab
from lab.model.sources.convert.checkpoint import Checkpoint
from lab.model.sources.converted_cache import made_once
from tests.support.checkpoints import rewrite_gguf, write_checkpoint

pytestmark = [pytest.mark.llama, pytest.mark.usefixtures("cache")]
TOKENS = [257, 5, 80, 256]


def test_a_folder_is_converted_once(tmp_path, cache, capfd):
    folder = write_checkpoint(tmp_path / "my modèl")
    model = lab.load(folder)
    assert "Converting my modèl to q8_0: 100%" in capfd.readouterr().err
    assert (model.name, model.context, model.path.parent) == ("my modèl q8_0", 128, cache / "models")
    assert lab.load(str(folder)) is model
    assert lab.load(folder, context=64).path == model.path
    assert capfd.readouterr().err == ""
    write_checkpoint(folder, config={"rope_theta": 500})
    assert lab.load(folder).path != model.path


def test_shards_and_precisions_give_the_same_model(tmp_path, tiny_gguf):
    exact = lab.load(tiny_gguf, gpu_layers=0).logits(TOKENS, prompt_length=4)
    folder = write_checkpoint(tmp_path / "sharded", shards=3)
    for dtype, tolerance in [("f32", 0), ("F16", 0.02), ("q8_0", 0.2)]:
        np.testing.assert_allclose(
            lab.load(folder, dtype=dtype, gpu_layers=0).logits(TOKENS, prompt_length=4), exact, atol=tolerance
        )


def test_the_start_token_is_added_once(tiny_gguf):
    model = lab.load(tiny_gguf)
    assert model.tokenize("abc") == [256, ord("c")]
    assert lab.Run(model, "ab").prompt_tokens == (257, 256)
    assert lab.Run(model, lab.Chat("ab")).prompt_tokens == (257, 256, 258)
    assert lab.Run(model, [256]).prompt_tokens == (256,)


def test_a_split_file_loads_from_any_part_or_its_folder(tmp_path, tiny_gguf):
    rewrite_gguf(tiny_gguf, tmp_path / "tiny.gguf", tensors_per_file=5)
    expected = lab.load(tiny_gguf).logits(TOKENS, prompt_length=4)
    for source in (tmp_path / "tiny-00002-of-00003.gguf", tmp_path):
        model = lab.load(source)
        assert (model.name, model.logits(TOKENS, prompt_length=4).tolist()) == ("tiny", expected.tolist())
    (tmp_path / "tiny-00003-of-00003.gguf").unlink()
    with pytest.raises(lab.ModelError, match=r"00003-of-00003.*split into 3 files"):
        lab.load(tmp_path)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"config": {"model_type": "qwen3"}}, "its architecture is qwen3"),
        ({"config": {"rope_scaling": {"rope_type": "llama3"}}}, r"rope scaling \(llama3\)"),
        ({"config": {"rope_parameters": {"rope_type": "yarn"}}}, r"rope scaling \(yarn\)"),
        ({"config": {"hidden_act": "gelu"}}, "sets hidden_act to 'gelu'"),
        ({"config": {"quantization_config": {"bits": 4}}}, "already quantised"),
        ({"config": {"num_hidden_layers": 2}}, "lacks the tensor layers.1"),
        ({"tokenizer": {"pre_tokenizer": {"type": "Metaspace"}}}, "its tokenizer is not"),
        ({"extra_tensors": {"model.layers.0.q_norm.weight": np.ones(3)}}, "doesn't know, layers.0.q_norm"),
    ],
)
def test_what_is_not_implemented_is_pointed_to_its_gguf_release(tmp_path, cache, changes, reason):
    with pytest.raises(lab.ModelError, match=f'{reason}.*search huggingface.co for "other GGUF"'):
        lab.load(write_checkpoint(tmp_path / "other", **changes))
    assert not list(cache.rglob("*.gguf")) + list(cache.rglob("*.unfinished"))


@pytest.mark.parametrize(
    "file", ["model.safetensors", "config.json", "tokenizer.json", "tokenizer_config.json"]
)
def test_a_cut_off_checkpoint(tmp_path, file):
    path = write_checkpoint(tmp_path / "cut") / file
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(lab.ModelError, match="damaged"):
        lab.load(path.parent)


@pytest.mark.parametrize("kept", [4, 30, 3000, -1000])
def test_a_cut_off_gguf_file(tmp_path, tiny_gguf, kept):
    (tmp_path / "cut.gguf").write_bytes(tiny_gguf.read_bytes()[:kept])
    with pytest.raises(lab.ModelError, match="cut off or damaged"):
        lab.load(tmp_path / "cut.gguf")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"general.architecture": "future"}, "doesn't know the model.*unknown model architecture: 'future'"),
        ({"llama.attention.causal": False}, "doesn't predict a next token"),
        ({"llama.attention.head_count_kv": 0, "llama.block_count": 5000}, "crashes llama.cpp|Can't load"),
        ({"tokenizer.ggml.tokens": ["same"] * 260}, "crashes llama.cpp|Can't load"),
    ],
)
def test_a_gguf_file_that_cannot_be_used(tmp_path, tiny_gguf, changes, message):
    with pytest.raises(lab.ModelError, match=message):
        lab.load(rewrite_gguf(tiny_gguf, tmp_path / "odd.gguf", changes=changes))


def test_what_is_no_model(tmp_path, tiny_gguf):
    (tmp_path / "page.gguf").write_text("<html>")
    (tmp_path / "empty").mkdir()
    shutil.copy(tiny_gguf, tmp_path)
    for source, message in [
        (tmp_path / "missing", "no file or folder"),
        ("models/missing.gguf", "no file or folder"),
        ("./missing", "no file or folder"),
        ("x" * 5000, "no file or folder"),
        (tmp_path / "page.gguf", "not a GGUF file"),
        (tmp_path / "empty", "holds no model"),
        (tmp_path, "several models.*page.gguf, tiny.gguf"),
        ("", "by a path or a hub id"),
        (7, "by a path or a hub id"),
    ]:
        with pytest.raises(lab.ModelError, match=message):
            lab.load(source)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dtype": "q4_0"}, "q8_0, f16, f32"),
        ({"dtype": "f16"}, "Leave dtype out"),
        ({"context": 129}, "at most 128"),
        ({"context": 0}, "at least 2"),
        ({"threads": 0}, "from 1 to 256"),
        ({"gpu_layers": "all"}, "whole number"),
        ({"devices": [99]}, "no GPU 99"),
    ],
)
def test_bad_options(tiny_gguf, options, message):
    with pytest.raises(lab.ParameterError, match=message):
        lab.load(tiny_gguf, **options)


def test_an_interrupted_conversion_leaves_nothing_and_can_be_repeated(tmp_path, cache, monkeypatch):
    folder, weights = write_checkpoint(tmp_path / "tiny"), Checkpoint.weights

    def interrupted(checkpoint):
        yield next(weights(checkpoint))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "weights", interrupted)
        with pytest.raises(KeyboardInterrupt):
            lab.load(folder)
    assert {path.suffix for path in (cache / "models").iterdir()} <= {".lock"}
    assert lab.load(folder).path.is_file()


def test_writers_that_race_write_once(tmp_path):
    writes = []

    def write(path):
        writes.append(path)
        path.write_text("whole")

    with ThreadPoolExecutor(4) as pool:
        made = list(pool.map(lambda _: made_once(tmp_path / "a.gguf", write).read_text(), range(4)))
    assert (made, len(writes)) == (["whole"] * 4, 1)


def test_a_cache_that_cannot_be_written(tmp_path, cache):
    cache.write_text("a file where the folder should be")
    with pytest.raises(lab.ModelError, match="set SAMPLING_LAB_CACHE"):
        lab.load(write_checkpoint(tmp_path / "tiny"))
