"""The benchmarks reach into the lab's insides, so each is run in miniature. No time is judged."""

import json
import math

import pytest

SCHEMA = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}


def test_each_part_gives_its_ratios(model, tmp_path, monkeypatch):
    from benchmarks import cases, cold_caches, decoders, decoding, gpu_pace, masks, native, speed, stand_in

    for module in (cases, cold_caches, decoders, decoding, gpu_pace, native):
        monkeypatch.setattr(module, "TOKENS", 4)
    for module, name, value in [
        (decoding, "TEXTS", 2),
        (gpu_pace, "TEXTS", 32),
        (masks, "ROUNDS", 1),
        (cold_caches, "SIZE", 5000),
        (stand_in, "SIZE", 50_000),
    ]:
        monkeypatch.setattr(module, name, value)
    line = {"schema": SCHEMA, "tests": [{"valid": True, "text": '{"name": "Ada"}'}]}
    (tmp_path / "schemas.jsonl").write_text(json.dumps(line))
    rows = {"generating": 3, "evaluating": 2, "gpu": 4, "samplers": 2, "masks": 2, "cold": 1, "schemas": 8}
    rows["decoders"] = 2
    parts = speed.parts(model, 1, tmp_path)
    for name, count in rows.items():
        ratios = [row[2] for row in parts[name][1]]
        assert len(ratios) == count
        assert all(map(math.isfinite, ratios))


@pytest.mark.llama
def test_a_wrong_folder_of_schemas_is_named_at_once(tmp_path, capsys):
    from benchmarks import speed

    with pytest.raises(SystemExit):
        speed.main(["--schemas", str(tmp_path)])
    assert "schemas.jsonl" in capsys.readouterr().err


def test_maskbench_tells_the_four_outcomes_apart(tmp_path):
    from benchmarks import maskbench, masks

    cases = {
        "passes": (SCHEMA, {'{"name": "Ada"}': True, "{}": False}),
        "open": (SCHEMA, {'{"name": "Ada", "age": 36}': True}),
        "refused": ({"$ref": "#/nowhere"}, {}),
        "mislabelled": (SCHEMA, {'{"name": "Ada"}': False}),
    }
    lines = [
        {"name": name, "schema": schema, "tests": [{"text": text, "valid": ok} for text, ok in tests.items()]}
        for name, (schema, tests) in cases.items()
    ]
    (tmp_path / "schemas.jsonl").write_text("\n".join(map(json.dumps, lines)))
    rows = maskbench.table(maskbench.outcomes(masks.read_cases(tmp_path))).splitlines()[2:]
    assert [row.split(" | ", 1)[1] for row in rows] == [
        "2 | 1 | 0 | 1 |",
        "1 | 1 | 1 | 1 |",
        "2 | 1 | 0 | 1 |",
    ]
