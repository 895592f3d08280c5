"""A thinking model that calls tools: a chat template, and a stand-in that writes a given text."""

import numpy as np

from lab.model.chat import ChatTemplate
from tests.support.toy import ToyModel

TEMPLATE = r"""
{%- if tools -%}
  {{ "<|im_start|>system\nAnswer by calling one of these:\n" + tools | tojson + "<|im_end|>\n" }}
{%- endif -%}
{%- for turn in messages -%}
  {{ "<|im_start|>" + turn.role + "\n" }}
  {%- if turn.role == "assistant" -%}
    {{ "<think>\n" + (turn.reasoning_content or "") + "\n</think>\n\n" }}
  {%- endif -%}
  {{ turn.content or "" }}
  {%- for call in turn.tool_calls or [] -%}
    {{ "\n" if turn.content or not loop.first else "" }}
    {{- '<tool_call>\n{"name": "' + call.function.name + '", "arguments": ' }}
    {{- call.function.arguments | tojson + "}\n</tool_call>" }}
  {%- endfor -%}
  {{ "<|im_end|>\n" }}
{%- endfor -%}
{%- if add_generation_prompt -%}
  {{ "<|im_start|>assistant\n<think>\n" }}
  {{- "\n</think>\n\n" if enable_thinking is false else "" }}
{%- endif -%}
""".strip()
WORDS = [
    *(b"<|im_end|>", b"<|im_start|>", b"<think>", b"</think>", b"<tool_call>", b"</tool_call>", b"\n\n"),
    *(b"\n\n\n", b"\n{", b">\n\n", b"Wait", b", no", b" yes", b"]\n", b"\xf0\x9f"),
]
PIECES = [*WORDS, *(bytes([byte]) for byte in range(1, 256))]


class Thinker(ToyModel):
    """It has a token for each byte, and a few more. It prefers to write `script`, and then to end."""

    name, vocabulary_size = "thinker", len(PIECES)
    chat_template = ChatTemplate(TEMPLATE)

    def __init__(self, script="", context=3000):
        super().__init__(context)
        self.script = [*self.tokenize(script), 0]

    def id(self, text):
        return PIECES.index(text.encode())

    def token_bytes(self, token):
        return PIECES[token]

    def tokenize(self, text):
        data, at, tokens = text.encode(), 0, []
        while at < len(data):
            word = max((word for word in WORDS if data.startswith(word, at)), key=len, default=None)
            tokens.append(WORDS.index(word) if word else len(WORDS) + data[at] - 1)
            at += len(PIECES[tokens[-1]])
        return tokens

    def logits(self, tokens, prompt_length=None):
        row = np.zeros(len(PIECES), dtype=np.float32)
        row[self.script[min(len(tokens) - (prompt_length or 0), len(self.script) - 1)]] = 12
        return row
