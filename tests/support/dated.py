"""A model whose chat template prints the date, and a clock that tests can set."""

import zlib
from datetime import datetime, timedelta

from lab.model.chat import ChatTemplate
from tests.support.toy import ToyModel

MONDAY, TUESDAY = datetime(2025, 3, 31, 23, 59, 58), datetime(2025, 4, 1, 9, 30)


class DatedModel(ToyModel):
    """Its tokens are the ASCII characters."""

    vocabulary_size = 128

    def __init__(self, printed="strftime_now('%d %b %Y')", name="dated"):
        super().__init__()
        self.name = name
        self.chat_template = ChatTemplate("{{ " + printed + " }} [{{ messages[-1].content }}]")

    def token_bytes(self, token):
        return bytes([token])

    def tokenize(self, text):
        return list(text.encode())

    def logits(self, tokens, prompt_length=None):
        return super().logits([zlib.crc32(bytes(map(int, tokens)))]).repeat(4)[:128]


def set_clock(monkeypatch, start, seconds_a_look=0):
    class Clock(datetime):
        looks = 0

        @classmethod
        def now(cls):
            cls.looks += 1
            return start + timedelta(seconds=seconds_a_look * (cls.looks - 1))

    monkeypatch.setattr("lab.model.chat.datetime", Clock)
