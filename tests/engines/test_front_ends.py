"""The presets of SillyTavern and text-generation-webui, with the keys and defaults that each one saves."""

import json

import pytest

import lab
from lab import from_engine
from tests.support.engines import noting

pytestmark = pytest.mark.filterwarnings("error::lab.EngineWarning")
TAVERN = {
    **{"temp": 0.9, "top_k": 0, "top_p": 1, "min_p": 0.1, "top_a": 0, "tfs": 1, "typical_p": 1, "nsigma": 0},
    **{"rep_pen": 1, "rep_pen_range": 0, "rep_pen_decay": 0, "rep_pen_slope": 1, "encoder_rep_pen": 1},
    **{"freq_pen": 0, "presence_pen": 0, "skew": 0, "do_sample": True, "temperature_last": False},
    **{"dynatemp": False, "min_temp": 0, "max_temp": 2, "dynatemp_exponent": 1, "min_keep": 0},
    **{"dry_multiplier": 0, "dry_penalty_last_n": 0, "dry_sequence_breakers": '["\\n", ":"]'},
    **{"mirostat_mode": 0, "guidance_scale": 1, "num_beams": 1, "negative_prompt": "", "grammar_string": ""},
    **{"json_schema": None, "banned_tokens": "", "logit_bias": [], "sampler_order": [6, 0, 1, 3, 4, 2, 5]},
    "sampler_priority": ["repetition_penalty", "dry", "temperature", "dynamic_temperature", "top_k", "min_p"],
    "samplers": ["penalties", "dry", "top_k", "tfs_z", "min_p", "temperature"],
}
PLAIN = "Temperature(0.9) | MinP(0.1)"


@pytest.mark.parametrize(
    ("preset", "chain"),
    [
        ("min_p: 0.1\ntemperature: 0.9", PLAIN),
        ("\ufeff---\r\n# Mine\r\n  min_p: .1  # low\r\n  temperature: 9e-1\r\n", PLAIN),
        ('{"min_p": 0.1, "temperature": 0.9}', PLAIN),
        ("min_p: 0.1\ntemperature: 2\ntemperature_last: true", "MinP(0.1) | Temperature(2)"),
        ("top_k: 3\ntop_p: 0.5\nsampler_priority: |-\n  top_p\n  top_k", "TopP(0.5) | TopK(3)"),
        ("epsilon_cutoff: 3\neta_cutoff: 9", "Epsilon(0.0003) | Eta(0.0009)"),
        ("repetition_penalty: 1.2\npresence_penalty: 1", "Penalties(1.2, presence=1.0, last_n=1024)"),
        ("repetition_penalty: 1.2\nrepetition_penalty_range: 0", "Penalties(1.2, last_n=-1)"),
        (
            "dynamic_temperature: true\ndynatemp_low: 1\ndynatemp_high: 2",
            "DynamicTemperature(1.5, range=0.5)",
        ),
        ("dry_multiplier: 1\ndry_sequence_breakers: '\"a\"'", "Dry(1, last_n=1024, breakers=['a'])"),
        ("mirostat_mode: 2\nmirostat_tau: 8", "Mirostat2(8)"),
        ("do_sample: false\ntop_k: 0", "Greedy()"),
    ],
)
def test_text_generation_webui(preset, chain):
    assert from_engine("text-generation-webui", preset) == lab.Chain.parse(chain)


@pytest.mark.parametrize(
    ("changes", "chain"),
    [
        ({}, PLAIN),
        ({"temperature_last": True}, "MinP(0.1) | Temperature(0.9)"),
        ({"rep_pen": 1.1, "rep_pen_range": 200}, f"Penalties(1.1, last_n=200) | {PLAIN}"),
        ({"dry_multiplier": 1}, f"Dry(1, last_n=-1, breakers=['\\n', ':']) | {PLAIN}"),
        ({"banned_tokens": "[7, 8]\n"}, f"LogitBias(7-inf, 8-inf) | {PLAIN}"),
        ({"logit_bias": [{"id": "a", "text": "[7]", "value": 2}]}, f"LogitBias(7+2) | {PLAIN}"),
    ],
)
def test_silly_tavern(changes, chain, tmp_path):
    (tmp_path / "Mine.json").write_text(json.dumps(TAVERN | changes, indent=4))
    master_export = {"instruct": {}, "preset": TAVERN | changes}
    for given in (tmp_path / "Mine.json", master_export):
        assert from_engine("SillyTavern", given) == lab.Chain.parse(chain)


def test_silly_tavern_with_llama_server_behind_it():
    assert str(from_engine("llama-server", TAVERN)) == "MinP(0.1) | Temperature(0.9)"
    chain, (note,) = noting(from_engine, "llama-server", TAVERN | {"dynatemp": True, "top_a": 0.2})
    assert chain == lab.MinP(0.1) | lab.DynamicTemperature(1, range=1)
    assert note.startswith("top_a is left out")


@pytest.mark.parametrize(
    ("engine", "given", "note"),
    [
        ("sillytavern", TAVERN | {"rep_pen_slope": 3}, "rep_pen_slope is left out"),
        ("sillytavern", TAVERN | {"banned_tokens": '"delve"'}, "delve"),
        ("sillytavern", TAVERN | {"num_beams": 4}, "num_beams=4 is left out"),
        ("sillytavern", {"temp": 1, "sampler_order": [6, 0]}, "KoboldCpp's"),
        ("sillytavern", {"temperature": 1, "prompt_order": []}, "Chat Completion preset"),
        ("webui", "penalty_alpha: 0.3", "penalty_alpha=0.3 is left out"),
        ("webui", "temprature: 0.3", "Did you mean temperature"),
        ("webui", "do_sample: false\ntop_k: 4", "unless do_sample is true"),
        ("webui", "mirostat_mode: 1", "only Mirostat 2"),
    ],
)
def test_what_is_left_out_is_named(engine, given, note):
    (told,) = noting(from_engine, engine, given)[1]
    assert note in told


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("top_k: [", "not valid YAML"),
        ("top_p: 0,9", "top_p must be a number"),
        ("a: &one 1\ntop_k: *one", "alias"),
        ("top_k: 1\n" * 20_000, "the limit for YAML"),
    ],
    ids=lambda given: given[:20],
)
def test_a_preset_that_cannot_be_read(given, words):
    with pytest.raises(lab.LabError, match=words):
        from_engine("webui", given)


def test_they_are_read_and_not_written():
    with pytest.raises(lab.ChainError, match="reads the settings of SillyTavern"):
        lab.to_engine("TopK(1)", "sillytavern")
