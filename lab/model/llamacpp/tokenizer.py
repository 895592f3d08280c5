"""A model's vocabulary, as llama.cpp holds it."""

import ctypes
from functools import cached_property

from lab.errors import ModelError, ParameterError, shorten
from lab.model.chat import ChatTemplate
from lab.model.llamacpp.native import llama_cpp
from lab.model.llamacpp.weights import Weights
from lab.model.token_search import TokenList, find_tokens
from lab.sampling.arrays import TokenIds
from lab.sampling.declaration.validation import whole_number
from lab.sampling.vocabulary import text_of, utf8_of


class Tokenizer:
    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._vocab = llama_cpp.llama_model_get_vocab(weights.handle)
        if llama_cpp.llama_vocab_type(self._vocab) == llama_cpp.LLAMA_VOCAB_TYPE_NONE:
            raise ModelError("This GGUF file has no tokenizer. Choose the file of a language model.")
        self.vocabulary_size: int = llama_cpp.llama_vocab_n_tokens(self._vocab)

    def tokenize(self, text: str) -> list[int]:
        """Token ids, with no start token added. A special token's name becomes that token."""
        if not isinstance(text, str):
            raise ParameterError(f"Only text can be tokenised; got {shorten(repr(text))}.")
        data = utf8_of(text)
        room = len(data) + 1
        while True:
            tokens = (llama_cpp.llama_token * room)()
            with self._weights.alive():
                count = llama_cpp.llama_tokenize(self._vocab, data, len(data), tokens, room, False, True)
            if count >= 0:
                return list(tokens[:count])
            room = -count

    def token_bytes(self, token: int) -> bytes:
        """A token's text, special tokens spelled out. It may hold only part of a character."""
        if type(token) is not int or not 0 <= token < self.vocabulary_size:
            token = whole_number("token", token, 0, self.vocabulary_size - 1)
        return self._pieces[token]

    def detokenize(self, tokens: TokenIds) -> str:
        return text_of(self, tokens)

    def find_tokens(self, text: str) -> TokenList:
        """The tokens that contain a text in any case, the closest first. `#13` finds that id."""
        return TokenList.of(self, find_tokens(self, text))

    @cached_property
    def end_tokens(self) -> frozenset[int]:
        """The tokens that end a generation."""
        every = range(self.vocabulary_size)
        return frozenset(token for token in every if llama_cpp.llama_vocab_is_eog(self._vocab, token))

    @cached_property
    def start_token(self) -> int | None:
        """The token that this model wants before every prompt, if any."""
        token: int = llama_cpp.llama_vocab_bos(self._vocab)
        return token if token >= 0 and llama_cpp.llama_vocab_get_add_bos(self._vocab) else None

    @cached_property
    def chat_template(self) -> ChatTemplate | None:
        if not (source := llama_cpp.llama_model_chat_template(self._weights.handle, None)):
            return None
        marks = (llama_cpp.llama_vocab_bos(self._vocab), llama_cpp.llama_vocab_eos(self._vocab))
        texts = [self.detokenize([token]) if token >= 0 else "" for token in marks]
        return ChatTemplate(source.decode(errors="replace"), *texts)

    @cached_property
    def _pieces(self) -> list[bytes]:
        pieces, buffer = [], ctypes.create_string_buffer(64)
        for token in range(self.vocabulary_size):
            while (
                size := llama_cpp.llama_token_to_piece(self._vocab, token, buffer, len(buffer), 0, True)
            ) < 0:
                buffer = ctypes.create_string_buffer(-size)
            pieces.append(buffer.raw[:size])
        return pieces
