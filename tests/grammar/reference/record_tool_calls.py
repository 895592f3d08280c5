"""Record what models' own chat templates write for tool calls, as llama-server renders them.

Put llama-server on PATH, and give the folder models/templates of llama.cpp's source:
    python -m tests.grammar.reference.record_tool_calls FOLDER
"""

import json
import sys
import tempfile
from pathlib import Path

from tests.support.checkpoints import write_tiny_gguf
from tests.support.llama_server import rendered, server, version, write_lines

PROPERTIES = {
    "city": {"type": "string"},
    "code": {"type": "string"},
    "days": {"type": "integer"},
    "hourly": {"type": "boolean"},
    "fields": {"type": "array", "items": {"type": "string"}},
}
PARAMETERS = {
    "weather": {"type": "object", "properties": PROPERTIES, "required": ["city"]},
    "clock": {"type": "object", "properties": {}},
}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": f"The {name}.", "parameters": parameters}}
    for name, parameters in PARAMETERS.items()
]
WEATHER = {"city": 'Tromsø, "</b>"', "code": "42", "days": 3, "hourly": True, "fields": ["wind", "rain"]}
CALLS = [{"name": "weather", "arguments": WEATHER}, {"name": "clock", "arguments": {}}]
# Each template's format, what comes just before the reply, and the token that ends it.
CHATML = ("<|im_start|>assistant\n", "<|im_end|>")
AFTER_THINKING = ("</think>\n\n", "<|im_end|>")
LLAMA = ("<|start_header_id|>assistant<|end_header_id|>\n\n", "<|eot_id|>")
MISTRAL = ("[/INST]", "</s>")
TEMPLATES = {
    "NousResearch-Hermes-2-Pro-Llama-3-8B-tool_use": ("hermes", *CHATML),
    "NousResearch-Hermes-3-Llama-3.1-8B-tool_use": ("hermes", *CHATML),
    "Qwen-Qwen2.5-7B-Instruct": ("hermes", *CHATML),
    "Qwen-Qwen3-0.6B": ("hermes", *CHATML),
    "Qwen3-Coder": ("qwen-coder", *CHATML),
    "Qwen3.5-4B": ("qwen-coder", *AFTER_THINKING),
    "meta-llama-Llama-3.1-8B-Instruct": ("llama3", *LLAMA),
    "meta-llama-Llama-3.2-3B-Instruct": ("llama3", *LLAMA),
    "meta-llama-Llama-3.3-70B-Instruct": ("llama3", *LLAMA),
    "mistralai-Mistral-Nemo-Instruct-2407": ("mistral", *MISTRAL),
    "Mistral-Small-3.2-24B-Instruct-2506": ("mistral", *MISTRAL),
    "mistralai-Ministral-3-14B-Reasoning-2512": ("mistral", *MISTRAL),
}


def reply(address, calls, before, after):
    ids = [f"call0000{number}" for number in range(len(calls))]
    made = [
        {"id": id_, "type": "function", "function": call | {"arguments": json.dumps(call["arguments"])}}
        for id_, call in zip(ids, calls, strict=True)
    ]
    messages = [
        {"role": "user", "content": "THE-QUESTION"},
        {"role": "assistant", "content": "", "tool_calls": made},
        *({"role": "tool", "tool_call_id": id_, "content": "1"} for id_ in ids),
    ]
    prompt = rendered(address, {"messages": messages, "tools": TOOLS})
    return prompt.partition("THE-QUESTION")[2].partition(before)[2].partition(after)[0]


rows = [{"made_by": version(), "tools": TOOLS, "calls": CALLS}]
with tempfile.TemporaryDirectory() as folder:
    model = write_tiny_gguf(Path(folder))
    for name, (form, before, after) in TEMPLATES.items():
        with server(model, "--jinja", "--chat-template-file", Path(sys.argv[1]) / f"{name}.jinja") as address:
            texts = [
                reply(address, CALLS[:count], before, after)
                for count in ([1] if form == "llama3" else [1, 2])
            ]
        rows.append({"template": name, "format": form, "end": after, "texts": texts})
write_lines(Path(__file__).with_name("tool_calls.jsonl"), rows)
