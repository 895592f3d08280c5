"""A vocabulary's texts in arrays: end to end, and as a trie stored level by level."""

import numpy as np
from numpy.typing import NDArray

from lab.grammar.masking.alphabet import END, Alphabet
from lab.grammar.matching.utf8 import decode
from lab.sampling.arrays import Ids
from lab.sampling.vocabulary import Vocabulary, per_vocabulary


class TokenTrie:
    """The tokens' texts as a trie. Node 0 is the root. A token's node follows its last whole character."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.partial: dict[int, tuple[int, int]] = {}
        """The tokens that end inside a character, and what that character can become."""
        self.continuing: list[int] = []
        """The tokens that start inside a character."""
        texts, ends = [], vocabulary.end_tokens
        for token, data in enumerate(map(vocabulary.token_bytes, range(vocabulary.vocabulary_size))):
            if token in ends:  # its text doesn't count
                texts.append("")
            elif data.isascii() and 0 not in data:  # most are, and this is quicker
                texts.append(data.decode())
            elif decoded := decode(data):
                texts.append(decoded.text)
                if decoded.pending:
                    self.partial[token] = decoded.completions
            else:
                texts.append("")
                if data[0] >> 6 == 0b10:  # a UTF-8 continuation byte
                    self.continuing.append(token)
        lengths = np.array([*map(len, texts)])
        for token in self.partial:
            texts[token] += chr(END)  # room for the partial character's symbol
        characters = np.frombuffer(chr(END).join([*texts, ""]).encode("utf-32-le"), dtype="<i4")
        sizes = np.array([*map(len, texts)])
        self.readable = sizes > 0
        """The tokens that have text, don't end it, and can stand at the start of a character."""
        self.ends = np.cumsum(sizes + 1) - 1
        """For each token, the index of its `END` in `symbols`."""
        self.starts = self.ends - sizes
        self.owner = np.repeat(np.arange(len(texts), dtype=np.int32), sizes + 1)
        """For each index in `symbols`, its token."""
        self._number_symbols(characters)
        self._build_levels(lengths)

    def _number_symbols(self, characters: NDArray[np.int32]) -> None:
        code_points = np.flatnonzero(np.bincount(characters))
        partial = sorted(set(self.partial.values()))
        self.alphabet = Alphabet(code_points.tolist(), partial)
        numbers = np.zeros(code_points[-1] + 1, dtype=np.min_scalar_type(self.alphabet.size))
        numbers[code_points] = np.arange(len(code_points))
        self.symbols = numbers[characters]
        """Every token's symbols, each token's followed by `END`."""
        symbol_of = {completions: symbol for symbol, completions in enumerate(partial, len(code_points))}
        for token, completions in self.partial.items():
            self.symbols[self.ends[token] - 1] = symbol_of[completions]

    def _build_levels(self, lengths: Ids) -> None:
        """Number the nodes level by level. An edge is one integer: its parent node and its symbol."""
        nodes = np.zeros(len(lengths), dtype=np.int64)
        self.levels: list[slice] = []
        width = self.alphabet.size
        edges: list[Ids] = [np.zeros(1, dtype=np.int64)]
        count, tokens = 1, np.flatnonzero(lengths)
        while len(tokens):
            depth = len(self.levels)
            taken = nodes[tokens] * width + self.symbols[self.starts[tokens] + depth]
            distinct, which = np.unique(taken, return_inverse=True)
            nodes[tokens] = count + which
            self.levels.append(slice(count, count + len(distinct)))
            edges.append(distinct)
            count, tokens = count + len(distinct), tokens[lengths[tokens] > depth + 1]
        # In a browser an index has 32 bits, which an edge may overflow.
        self.parent, self.symbol = np.array(np.divmod(np.concatenate(edges), width), dtype=np.intp)
        self.node_of_token = nodes.astype(np.intp)


@per_vocabulary
def trie_of(vocabulary: Vocabulary) -> TokenTrie:
    return TokenTrie(vocabulary)
