import numpy as np
from scipy.sparse.csgraph import connected_components

from lab.grammar.gbnf.graphs import strong_components


def test_strong_components_are_scipys():
    random = np.random.default_rng(0)
    for size in random.integers(1, 30, 200):
        edges = random.random((size, size)) < 1.5 / size
        ours = np.array(strong_components([np.flatnonzero(row).tolist() for row in edges]))
        theirs = connected_components(edges, connection="strong")[1]
        assert np.array_equal(ours[:, None] == ours, theirs[:, None] == theirs)


def test_a_long_cycle_needs_no_recursion():
    assert len(set(strong_components([[(at + 1) % 20_000] for at in range(20_000)]))) == 1
