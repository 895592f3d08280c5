"""Decoding a token's bytes for a grammar, which matches characters. A token can end inside one."""

import codecs
from typing import NamedTuple

_BY_LENGTH = {2: (0x80, 0x7FF), 3: (0x800, 0xFFFF), 4: (0x10000, 0x10FFFF)}
_SURROGATES = range(0xD800, 0xE000)


class Decoded(NamedTuple):
    text: str
    pending: bytes
    """The start of one more character."""

    @property
    def completions(self) -> tuple[int, int]:
        """The lowest and highest code point that the pending bytes can become."""
        lead, *rest = self.pending
        length = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
        value = lead & (0x7F >> length)
        for byte in rest:
            value = (value << 6) | (byte & 0x3F)
        missing_bits = 6 * (length - len(self.pending))
        lowest, highest = _BY_LENGTH[length]
        first, last = value << missing_bits, ((value + 1) << missing_bits) - 1
        return max(first, lowest), min(last, highest)


def decode(data: bytes) -> Decoded | None:
    """None for bytes that no UTF-8 text starts with, and for a zero byte, where llama.cpp's strings end."""
    try:
        text, used = codecs.utf_8_decode(data, "strict", False)
    except UnicodeDecodeError:
        return None
    decoded = Decoded(text, data[used:])
    if "\0" in text or (decoded.pending and decoded.completions[0] in _SURROGATES):
        return None
    return decoded
