"""A vocabulary as a trie stored level by level, so that one gather carries every token forward."""

import sys
from collections import defaultdict

import numpy as np

from lab.grammar.matching.utf8 import decode
from lab.sampling.arrays import Ids
from lab.sampling.vocabulary import Vocabulary, per_vocabulary

_CODE_POINTS = sys.maxunicode + 1


class TokenTrie:
    """The tokens' texts as a trie. Node 0 is the root. A token's node follows its last whole character."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        size = vocabulary.vocabulary_size
        self.readable = np.zeros(size, dtype=bool)
        """The tokens that have text, and can stand at the start of a character."""
        self.partial: dict[int, tuple[int, int]] = {}
        """The tokens that end inside a character, and what that character can become."""
        self.continuing: list[int] = []
        """The tokens that start inside a character."""
        texts: dict[int, str] = defaultdict(str)
        for token in range(size):
            data = vocabulary.token_bytes(token)
            if data and (decoded := decode(data)):
                self.readable[token], texts[token] = True, decoded.text
                if decoded.pending:
                    self.partial[token] = decoded.completions
            elif data and data[0] >> 6 == 0b10:  # a UTF-8 continuation byte
                self.continuing.append(token)
        self._build_levels([texts[token] for token in range(size)])

    def _build_levels(self, texts: list[str]) -> None:
        """Number the nodes level by level. An edge is one integer: its parent node and its code point."""
        lengths = np.array([len(text) for text in texts])
        starts = np.cumsum(lengths) - lengths
        characters = np.frombuffer("".join(texts).encode("utf-32-le"), dtype="<u4")
        self.node_of_token = np.zeros(len(texts), dtype=np.int64)
        self.levels: list[slice] = []
        edges: list[Ids] = [np.zeros(1, dtype=np.int64)]
        count, tokens = 1, np.flatnonzero(lengths)
        while len(tokens):
            depth = len(self.levels)
            taken = self.node_of_token[tokens] * _CODE_POINTS + characters[starts[tokens] + depth]
            distinct, which = np.unique(taken, return_inverse=True)
            self.node_of_token[tokens] = count + which
            self.levels.append(slice(count, count + len(distinct)))
            edges.append(distinct)
            count, tokens = count + len(distinct), tokens[lengths[tokens] > depth + 1]
        self.parent, self.code_point = np.divmod(np.concatenate(edges), _CODE_POINTS)


@per_vocabulary
def trie_of(vocabulary: Vocabulary) -> TokenTrie:
    return TokenTrie(vocabulary)
