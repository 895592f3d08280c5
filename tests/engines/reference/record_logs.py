"""Record what a real llama-server answers, byte for byte, with the lab's default model.

Put llama-server and curl on PATH, and run:
    python -m tests.engines.reference.record_logs
"""

import json
import subprocess
import tempfile
from pathlib import Path

import lab
from tests.support.checkpoints import write_tiny_gguf
from tests.support.llama_server import rendered, server, version, write_lines
from tests.support.thinking import TEMPLATE

CHAT, COMPLETION = "/v1/chat/completions", "/completion"
QUESTION = {"role": "user", "content": "What is the capital of France?"}
BEGUN = {"role": "assistant", "content": "Its capital is"}
SCORED = {"messages": [QUESTION], "max_tokens": 12, "seed": 1, "logprobs": True, "top_logprobs": 1}
RAW = {"prompt": "Once upon a time", "n_predict": 12, "seed": 1, "n_probs": 1, "return_tokens": True}
SCHEMA = {
    "type": "object",
    "properties": {"large": {"type": "boolean"}, "city": {"enum": ["Paris", "Oslo"]}},
    "required": ["city"],
}
FORMAT = {"response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}}, "max_tokens": 60}
TOOLS = {
    "tools": [{"function": {"parameters": SCHEMA, "name": "look_up", "strict": True}, "type": "function"}],
    "tool_choice": "required",
    "parallel_tool_calls": False,
    "chat_template_kwargs": {"enable_thinking": False},
    "temperature": 0,
    "max_tokens": 70,
}
CALL = {"id": "1", "type": "function", "function": {"name": "look_up", "arguments": '{"city": "Oslo"}'}}
EXAMPLE = [QUESTION, {"role": "assistant", "content": None, "tool_calls": [CALL]}]
TOOLS["messages"] = [*EXAMPLE, *EXAMPLE, QUESTION]
LOOP = {"role": "assistant", "content": "", "reasoning_content": "Wait, is it Paris? " * 4 + "Wait,"}

PLAIN = {
    "chat": (CHAT, SCORED),
    "stream": (CHAT, SCORED | {"stream": True}),
    "two streams": (CHAT, SCORED | {"stream": True, "n": 2, "temperature": 2, "max_tokens": 6}),
    "developer": (CHAT, SCORED | {"messages": [{"role": "developer", "content": "Be brief."}, QUESTION]}),
    "continued": (CHAT, SCORED | {"messages": [QUESTION, BEGUN]}),
    "continued stream": (CHAT, SCORED | {"messages": [QUESTION, BEGUN], "stream": True, "max_tokens": 5}),
    "schema": (CHAT, SCORED | FORMAT),
    "completion": (COMPLETION, RAW),
    "completion with a schema": (COMPLETION, RAW | {"json_schema": SCHEMA, "n_predict": 60}),
    "stop string": (COMPLETION, RAW | {"stop": [" there was a l", "."], "stream": True, "n_predict": 40}),
    "emoji stream": (
        COMPLETION,
        RAW | {"prompt": "😀😀😀😀", "temperature": 0, "n_predict": 6, "stream": True},
    ),
    "after samplers": (COMPLETION, RAW | {"post_sampling_probs": True, "n_probs": 40, "n_predict": 4}),
    "old completions": (
        "/v1/completions",
        {"prompt": "Once upon", "max_tokens": 8, "seed": 1, "logprobs": 1},
    ),
    "error": (CHAT, {"messages": [QUESTION], "response_format": {"type": "yaml"}}),
}
THINKING = {
    "budget": (CHAT, SCORED | {"thinking_budget_tokens": 6, "max_tokens": 16}),
    "budget stream": (CHAT, SCORED | {"thinking_budget_tokens": 6, "max_tokens": 16, "stream": True}),
    "budget and schema": (CHAT, SCORED | FORMAT | {"thinking_budget_tokens": 4}),
    "reasoning loop": (CHAT, {"messages": [QUESTION, LOOP], "temperature": 0, "max_tokens": 30}),
    "tool call": (CHAT, SCORED | TOOLS),
    "tool call stream": (CHAT, TOOLS | {"stream": True}),
    "budget by tags": (
        COMPLETION,
        RAW
        | {"prompt": "<think>\nLet me", "generation_prompt": "<think>\nLet me", "n_predict": 16}
        | lab.to_engine("ThinkingBudget(8, message=' Enough.') | TopK(5)", "llama-server"),
    ),
}
UNQUANTISED = {"float32": (COMPLETION, RAW | {"grammar": "root ::= [a-z]+", "logit_bias": [[258, False]]})}


def exchanges(address, cases, model):
    for name, (route, request) in cases.items():
        headers = ["-i"] if name in ("stream", "error") else []
        command = ["curl", "-sS", "--noproxy", "*", *headers, address + route, "-d", json.dumps(request)]
        response = subprocess.run(command, capture_output=True, check=True).stdout.decode()
        prompt = rendered(address, request) if route == CHAT and name != "error" else request.get("prompt")
        yield {"name": name, "model": model, "request": request, "prompt": prompt, "response": response}


model = lab.load(threads=1)
rows = [{"made_by": version(), "model": model.name}]
flags = ["--alias", "model", "--ctx-size", 1024, "--parallel", 2, "--top-k", 30]
with server(model.path, *flags) as address:
    rows += exchanges(address, PLAIN, "default")
with server(model.path, *flags, "--jinja", "--chat-template", TEMPLATE) as address:
    rows += exchanges(address, THINKING, "thinking")
with (
    tempfile.TemporaryDirectory() as folder,
    server(write_tiny_gguf(Path(folder)), "--alias", "model") as address,
):
    rows += exchanges(address, UNQUANTISED, "tiny")
write_lines(Path(__file__).with_name("logs.jsonl"), rows)
