"""Presets with a model's own defaults, and a processor's vocabulary."""

import json
import math
from types import SimpleNamespace

import pytest

import lab
from lab.model.sources import gguf_metadata
from lab.model.sources.resolve import obtain
from tests.support.caches import metadata_only, pull, write
from tests.support.checkpoints import rewrite_gguf, write_checkpoint

pytestmark = [pytest.mark.usefixtures("caches"), pytest.mark.filterwarnings("error::lab.EngineWarning")]
SUPPRESSED = {"tokenizer.ggml.suppress_tokens": [3, 5, 9999, -1]}
BANS = lab.LogitBias({3: -math.inf, 5: -math.inf})


def sampling(**values):
    return {f"general.sampling.{key}": value for key, value in values.items()}


def as_loaded(toy, source):
    toy.path, toy.origin = obtain(source).path, (str(source), None)
    return toy


@pytest.fixture
def with_metadata(toy, tmp_path):
    return lambda values: as_loaded(toy, metadata_only(tmp_path / "m.gguf", values))


def test_llama_cpp_reads_the_gguf_file(with_metadata):
    model = with_metadata(
        sampling(temp=0.6, top_k=20, top_p=0.95, min_p=0.0, penalty_repeat=1.05) | SUPPRESSED
    )
    expected = BANS | lab.Penalties(1.05) | lab.TopK(20) | lab.TopP(0.95) | lab.Temperature(0.6)
    for engine in ("llama.cpp", "llama-server"):
        assert lab.preset(engine, model=model) == expected
    assert lab.preset("llama-cpp-python", model=model) == lab.preset("llama-cpp-python")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (sampling(sequence="temperature;top_k"), "Temperature(0.8) | TopK(40)"),
        (sampling(mirostat=2, mirostat_tau=3.0), "Temperature(0.8) | Mirostat2(3)"),
        (sampling(top_k=7.0, top_p="1", min_p=0, typ_p=0.5), "TopK(7) | Temperature(0.8)"),
    ],
)
def test_full_adds_only_disabled_stages(with_metadata, values, expected):
    model = with_metadata(values | SUPPRESSED)
    assert lab.preset("llama.cpp", model=model) == BANS | lab.Chain.parse(expected)
    full = lab.preset("llama.cpp", model=model, full=True)
    assert [stage for stage in full if stage.enabled] == [BANS, *lab.Chain.parse(expected)]
    assert {type(stage) for stage in full} >= {type(stage) for stage in lab.preset("llama.cpp", full=True)}


def test_bad_defaults_are_named(with_metadata):
    with pytest.warns(lab.EngineWarning, match="general.sampling.temp is left out: 'hot'"):
        assert lab.preset("llama.cpp", model=with_metadata(sampling(temp="hot"))) == lab.preset("llama.cpp")
    with pytest.raises(lab.ModelError, match=r"defaults of toy are not valid.*mirostat must be"):
        lab.preset("llama.cpp", model=with_metadata(sampling(mirostat=7)))
    with pytest.raises(lab.ParameterError, match="Expected a model"):
        lab.preset("llama.cpp", model="owner/repo")


def test_a_cut_off_header(tmp_path):
    whole = metadata_only(tmp_path / "m.gguf", SUPPRESSED).read_bytes()
    for length in range(0, len(whole), 7):
        with pytest.raises(lab.ModelError, match="cut off or damaged"):
            gguf_metadata.read(write(tmp_path / "cut.gguf", whole[:length]), ("",))


def test_ollama_puts_its_parameters_over_the_file_s(toy, caches, with_metadata):
    model = with_metadata(sampling(temp=0.3, top_k=20, mirostat=2) | SUPPRESSED)
    with pytest.warns(lab.EngineWarning, match="not loaded as ollama:NAME"):
        assert lab.preset("ollama", model=model) == BANS | lab.TopK(20) | lab.TopP(0.9) | lab.Temperature(0.3)
    parameters = json.dumps({"temperature": 0.6, "top_p": 1, "stop": ["<end>"], "num_ctx": 4096}).encode()
    pull(caches.ollama, "library/m/latest", model=model.path.read_bytes(), params=parameters)
    model = as_loaded(toy, "ollama:m")
    assert lab.preset("ollama", model=model) == BANS | lab.TopK(20) | lab.Temperature(0.6)
    pull(caches.ollama, "library/m/latest", model=b"GGUF newer")
    with pytest.warns(lab.EngineWarning, match="has changed since it was loaded"):
        lab.preset("ollama", model=model)


def test_transformers_and_vllm_read_the_checkpoint(toy, tmp_path):
    folder = write_checkpoint(tmp_path / "tiny", config={"do_sample": True, "top_k": 7})
    model = as_loaded(toy, folder)
    converted = model.path.read_bytes()
    assert lab.preset("transformers", model=model) == lab.Chain(lab.TopK(7))
    config = {
        "do_sample": True,
        "temperature": 0.6,
        "top_p": 0.9,
        "suppress_tokens": [3, 5],
        "eos_token_id": 2,
    }
    (folder / "generation_config.json").write_text(json.dumps(config))
    model = as_loaded(toy, folder)
    assert model.path.read_bytes() == converted  # a stored study's digest holds their hash
    assert lab.preset("transformers", model=model) == BANS | lab.Temperature(0.6) | lab.TopK(50) | lab.TopP(
        0.9
    )
    assert lab.preset("vllm", model=model) == lab.Temperature(0.6) | lab.TopP(0.9)
    with pytest.warns(lab.EngineWarning, match="conversion of toy holds no defaults.*temperature=0.6"):
        assert lab.preset("llama.cpp", model=model) == lab.preset("llama.cpp")


@pytest.mark.parametrize("engine", ["transformers", "vllm"])
def test_defaults_that_cannot_be_found_give_a_warning(toy, caches, with_metadata, engine):
    def check(model, reason):
        with pytest.warns(lab.EngineWarning, match=f"not those of toy.*{reason}"):
            assert lab.preset(engine, model=model) == lab.preset(engine)

    check(toy, "not loaded from a file")
    check(with_metadata(sampling(temp=0.6)), "no generation_config.json beside")
    toy.path.with_name("generation_config.json").write_text("[")
    check(toy, "not a JSON object")
    write(caches.lab / "models" / "o--r.v1.q8_0.gguf")
    check(as_loaded(toy, "o/r"), "not cached, and the hub did not give it")


def test_a_loaded_model_s_preset_generates(tiny_gguf, caches, tmp_path):
    banned = {"tokenizer.ggml.suppress_tokens": list(range(1, 260))}
    file = rewrite_gguf(tiny_gguf, tmp_path / "m.gguf", changes=banned)
    pull(caches.ollama, "library/m/latest", model=file.read_bytes(), params=b'{"top_k": 3}')
    model = lab.load("ollama:m")
    chain = lab.preset("ollama", model=model)
    assert (model.name, chain[1]) == ("m:latest", lab.TopK(3))
    assert lab.generate(model, "ab", chain, max_tokens=3).tokens == [0, 0, 0]


def test_a_processor_for_a_llama_loads_no_weights(tiny_gguf, tmp_path):
    no_layers = rewrite_gguf(tiny_gguf, tmp_path / "m.gguf", changes={"llama.block_count": 9})
    llm = SimpleNamespace(model_path=str(no_layers))  # its weights could not be loaded
    processor = lab.as_logits_processor(lab.LogitBias({"ab": 9}) | lab.Greedy(), llm)
    assert processor([257], [0.0] * 260).argmax() == 256


def test_a_damaged_vocabulary_does_not_end_the_process(tiny_gguf, tmp_path):
    odd = rewrite_gguf(tiny_gguf, tmp_path / "odd.gguf", changes={"tokenizer.ggml.tokens": ["same"] * 260})
    for path in (odd, tmp_path / "absent.gguf"):
        with pytest.raises(lab.ModelError, match=r"crashes llama\.cpp|Can't"):
            lab.as_logits_processor(lab.Greedy(), SimpleNamespace(model_path=str(path)))
