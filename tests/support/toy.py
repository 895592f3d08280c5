"""A model of a few dozen tokens that meets the model protocol, with logits that depend only on the text."""

from contextlib import contextmanager

import numpy as np
from scipy.special import log_softmax

from lab.model.chat import ChatTemplate
from lab.model.protocol import Schedule
from lab.sampling.rng import derive_key

PIECES = [
    b"<end>",
    *(character.encode() for character in 'abcxy012 \n()[]{}":,-+='),
    *(b"ab", b"abc", b" a", b'":', b"yes", b"no", b"<b>", b"$x$", b"</script>", b"&amp;", b""),
    *("é".encode(), b"\xc3", b"\xa9", b"\xf0\x9f", b"\x98", b"\x80", b"\xff"),
]
TEMPLATE = "{% for message in messages %}[{{ message.content }}]{% endfor %}{{ extra }}:"


class ToyModel:
    name, device, start_token = "toy", "NumPy", None
    vocabulary_size, end_tokens = len(PIECES), frozenset({0})
    schedule = Schedule()
    chat_template = ChatTemplate(TEMPLATE)

    def __init__(self, context=200, end_logit=-30.0):
        self.context, self.end_logit = context, end_logit
        self.decodes, self.fed, self.batches = 0, 0, []

    def id(self, text):
        return PIECES.index(text if isinstance(text, bytes) else text.encode())

    def token_bytes(self, token):
        return PIECES[token]

    def tokenize(self, text):
        data, tokens = text.encode().replace("\ufffd".encode(), b"\xff"), []
        while data:
            piece = max((piece for piece in PIECES if piece and data.startswith(piece)), key=len)
            tokens.append(PIECES.index(piece))
            data = data[len(piece) :]
        return tokens

    def logits(self, tokens, prompt_length=None):
        self.decodes += 1
        random = np.random.default_rng(derive_key(*map(int, tokens[-3:])))
        logits = random.normal(0, 2, len(PIECES)).astype(np.float32)
        logits[0] = self.end_logit
        return logits

    def usual_slots(self, length):
        return 32

    @contextmanager
    def sequences(self, slots, length):
        yield ToySequences(self, slots, length)


class ToySequences:
    def __init__(self, model, slots, length):
        self.model, self.slots, self.length = model, slots, length
        self.held = [[] for _ in range(slots)]

    def feed(self, tokens):
        self.model.batches += [len(tokens)] if tokens else []
        self.model.fed += sum(map(len, tokens.values()))
        for slot, given in tokens.items():
            self.held[slot] += list(given)
            assert len(self.held[slot]) <= self.length
        return {slot: self.model.logits(self.held[slot]) for slot in tokens}

    def surprises(self, tokens, first):
        rows = (
            (self.model.logits(tokens[:at]).astype(float), tokens[at]) for at in range(first, len(tokens))
        )
        return np.array([-log_softmax(logits)[token] / np.log(2) for logits, token in rows])

    def copy(self, source, target, length):
        self.held[target] = self.held[source][:length]
        return True

    def clear(self, slot):
        self.held[slot] = []
