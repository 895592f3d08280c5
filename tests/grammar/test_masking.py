"""Every quick way to a mask agrees with the definition: a token is allowed if it can be followed."""

import json
import random
import string
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from lab import Grammar
from lab.grammar.masking import suffixes, walk
from lab.grammar.matching.masks import Masker, Refusal
from lab.grammar.matching.position import Position
from lab.grammar.matching.stacks import BEGINNING, Budget, settle
from tests.tiers import scaled

LETTERS = 'aaabbcn01 \n""\\,:}é€'
CLASSES = [
    *('"a"', '"ab"', '"\\""', '","', '"é"', '"\\\\"', ".", "[a-c]", "[0-1]", "[ \\n]", "[a-zé]", "[b€]"),
    *('[^"\\\\\\n]', '[^"\\\\\\na]', "[^é]", "[^,]", "[\\u20A0-\\u20FF]"),
]
COUNTS = ["", "", "?", "*", "*", "+", "{2}", "{0,3}", "{2,5}", "{3,}", "{0,12}", "{11,25}"]
CHARACTER = 'char ::= [^"\\\\\\n] | "\\\\" (["\\\\n] | "0" [0-1]{2})'


class Pieces:
    """Random tokens of up to 8 characters. Some are cut inside a character, and some are equal."""

    end_tokens = frozenset({0, 1})

    def __init__(self, seed, count=150):
        chance = random.Random(seed)
        texts = ["".join(chance.choices(LETTERS, k=chance.choice([2, 2, 3, 5, 8]))) for _ in range(count)]
        whole = [text.encode() for text in ["a", "<end>", *sorted(set(LETTERS)), *texts, "a" * 8, " " * 7]]
        cut = [piece[:-1] for piece in whole[::3]] + [piece[1:] for piece in whole[::5]]
        self.pieces = [*whole, *cut, b"", b"a\0", b"\xff", b"\xc3", b"\xa9", b"\xe2", b"\x82", b"\xac"]
        self.vocabulary_size = len(self.pieces)

    def token_bytes(self, token):
        return self.pieces[token]

    def tokenize(self, text):
        return [self.pieces.index(character.encode(), 2) for character in text]


def made_up(chance):
    """Rules call only later ones before their first character, so there is no left recursion."""

    def body(later, depth):
        def item():
            if depth and chance.random() < 0.25:
                return f"({body(later, depth - 1)}){chance.choice(COUNTS[:9])}"
            return chance.choice([*CLASSES, *later * 3, "char", "char", '("," root)']) + chance.choice(COUNTS)

        options = range(chance.choice([1, 1, 2, 3]))
        return " | ".join(" ".join(item() for _ in range(chance.randint(1, 3))) for _ in options)

    rules = {"root": body(["one", "two"], 1), "one": body(["two"], 1), "two": body([], 0)}
    return "\n".join([*(f"{name} ::= {text}" for name, text in rules.items()), CHARACTER])


def check_along_a_walk(grammar, vocabulary, chance, steps, lead=""):
    reader, tokens = grammar.reader(vocabulary), range(vocabulary.vocabulary_size)
    position = reader.beginning
    for token in vocabulary.tokenize(lead):
        position = reader.advance(position, token)
    for _ in range(steps):
        followed = {token: reader.follow(position, token) for token in tokens}
        allowed = [token for token, after in followed.items() if not isinstance(after, Refusal)]
        assert np.flatnonzero(reader.mask(position)).tolist() == allowed, grammar.source
        if not (onward := [token for token in allowed if token not in vocabulary.end_tokens]):
            return
        position = followed[chance.choice(onward)]


@pytest.fixture
def level_walks(monkeypatch):
    """The stacks for which the whole trie was walked."""
    walked, by_levels = [], Masker._by_levels
    monkeypatch.setattr(Masker, "_by_levels", lambda *given: walked.append(given[1]) or by_levels(*given))
    return walked


def test_made_up_grammars(level_walks):
    vocabulary, count = Pieces(0, count=80), scaled(150)
    for seed in range(count):
        chance = random.Random(seed)
        check_along_a_walk(Grammar(made_up(chance)), vocabulary, chance, steps=4)
    assert len(level_walks) < count  # a quarter of the masks


@pytest.mark.parametrize(
    ("schema", "lead"),
    [
        ({"type": "array", "items": {"type": "string"}}, "["),
        *(({"type": "string", "maxLength": most}, '"') for most in (1, 4, 9, 10, 11, 30, 2500)),
        *(({"type": "string", "minLength": least, "maxLength": 20}, '"') for least in (3, 9, 13, 20)),
        ({"type": "string", "minLength": 4}, '"'),
        ({"type": "string", "pattern": "ab+é"}, '"'),
        ({"properties": {"ab": {}, "abc": {}, "né": {}}, "additionalProperties": True}, '{"'),
    ],
    ids=json.dumps,
)
def test_strings_of_a_schema_need_no_walk_of_the_whole_trie(schema, lead, level_walks):
    vocabulary = Pieces(1)
    vocabulary.pieces += [b"[", b"{", b"\\u00", b'\\u00e9"', b"a\\na", b'aa\\"a"']
    vocabulary.vocabulary_size = len(vocabulary.pieces)
    for seed in range(scaled(10)):
        check_along_a_walk(Grammar(schema=schema), vocabulary, random.Random(seed), 8, lead)
    assert not level_walks


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [
        (walk, "MAX_VISITS", 5),
        (walk, "MAX_ARRAY_WORK", 0),
        (walk, "_MAX_DEPTH", 1),
        (walk, "_MAX_NOTES", 0),
        (suffixes, "MAX_INSIDE", 0),
        (suffixes, "MAX_BYTES", 0),
        (suffixes, "_SHARED_BELOW", 0),
    ],
)
def test_no_limit_changes_a_mask(module, limit, value, monkeypatch):
    monkeypatch.setattr(module, limit, value)
    vocabulary = Pieces(2)
    for seed in range(scaled(15)):
        chance = random.Random(seed)
        check_along_a_walk(Grammar(made_up(chance)), vocabulary, chance, steps=3)


def test_following_a_token_is_settling_after_each_character():
    vocabulary = Pieces(3, count=40)
    for seed in range(scaled(50)):
        source = 'root ::= ("abab" | "bca,é" | "n01 ") rest\n' if seed % 2 else 'root ::= "aaab€aa" rest\n'
        grammar = Grammar(source + made_up(random.Random(seed)).replace("root", "rest"))
        reader, program = grammar.reader(vocabulary), grammar._compiled.program
        stacks = settle(program, [BEGINNING], Budget(10**6))
        for character in ("abab" if seed % 2 else "aaab€aa") + "a":
            after = reader.follow(Position(stacks), *vocabulary.tokenize(character))
            tops = [(program.nodes[at], frame) for at, frame in stacks]
            moved = [
                (node.following[0], frame)
                for node, frame in tops
                if node.piece and node.piece.allowed.accepts(character)
            ]
            stacks = settle(program, moved, Budget(10**6))
            assert after == Position(stacks) if stacks else isinstance(after, Refusal)


def test_a_second_grammar_finds_its_strings_worked_out():
    vocabulary = Pieces(4, count=3000)
    lead, work = vocabulary.tokenize('"aa'), []
    for most in (500, 600):
        before = suffixes.suffixes_of(vocabulary).current().work
        assert Grammar(schema={"type": "string", "maxLength": most}).mask(vocabulary, lead).sum() > 1000
        work.append(suffixes.suffixes_of(vocabulary).current().work - before)
    assert work[0] > 0 == work[1]


def test_a_chain_of_rules_deeper_than_python_s_stack():
    rules = "\n".join(f'r{depth} ::= r{depth + 1} ","' for depth in range(1500))
    grammar = Grammar(f'root ::= "a" r0\n{rules}\nr1500 ::= "b"')
    check_along_a_walk(grammar, Pieces(5), random.Random(0), steps=2)


def test_the_cache_of_a_vocabulary_is_bounded(monkeypatch):
    monkeypatch.setattr(suffixes, "MAX_BYTES", 100_000)
    vocabulary, caches = Pieces(6, count=1000), set()
    for letter in string.ascii_lowercase[:3] + "n01":
        Grammar(f'root ::= [^{letter}]{{0,5}} "," .*').mask(vocabulary)
        caches.add(cache := suffixes.suffixes_of(vocabulary).current())
        assert cache.nbytes <= 100_000
    assert len(caches) > 1


def test_a_mask_is_the_caller_s_own(toy):
    grammar, tokens = Grammar(file="json"), toy.tokenize('{"')
    expected = grammar.mask(toy, tokens).tolist()
    grammar.mask(toy, tokens)[:] = False
    assert grammar.mask(toy, tokens).tolist() == expected


def test_threads_get_the_masks_that_one_does():
    sources = [f'root ::= ("\\"" char{count} "\\"" [,: ]*)+\n{CHARACTER}' for count in ("*", "{0,6}", "{3,}")]

    def masks(vocabulary, seed):
        grammar, chance, tokens, found = Grammar(sources[seed % 3]), random.Random(seed), [], []
        for _ in range(8):
            found.append(np.flatnonzero(grammar.mask(vocabulary, tokens)[2:]).tolist())
            tokens += [chance.choice(found[-1]) + 2] if found[-1] else []
        return found

    alone, shared = Pieces(7), Pieces(7)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(masks, [shared] * 12, range(12)))
    assert together == [masks(alone, seed) for seed in range(12)]
