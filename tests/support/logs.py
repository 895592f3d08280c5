"""The logs that tests/engines/reference/record_logs.py recorded from llama-server, by name."""

import json
from pathlib import Path

_LINES = (Path(__file__).parents[1] / "engines/reference/logs.jsonl").read_text().splitlines()
LOGS = {row["name"]: row for row in map(json.loads, _LINES[1:])}
