"""Random toy tables, and their texts' exact probabilities, worked out without the lab."""

import numpy as np

WORDS = [" a", " b", " c"]
END = "<end>"
LECTURE = {
    "The": {" nice": 0.5, " dog": 0.4, " car": 0.1},
    "The nice": {" woman": 0.4, " house": 0.3, " guy": 0.3},
    "The dog": {" has": 0.9, " runs": 0.05, " and": 0.05},
}


def random_table(seed, depth=3):
    """From the prompt "Go". Every text may end, or go on with any word, up to `depth` words."""
    random, table, texts = np.random.default_rng(seed), {}, ["Go"]
    for _ in range(depth):
        for text in texts:
            table[text] = dict(zip([*WORDS, END], random.dirichlet(np.ones(4)).tolist(), strict=True))
        texts = [text + word for text in texts for word in WORDS]
    return table


def whole_texts(table, prompt="Go", reshape=lambda row: row):
    """Each continuation's probability, if every row is reshaped and then scaled to sum to 1."""
    if prompt not in table:
        return {"": 1.0}
    row, found = reshape(table[prompt]), {}
    for word, weight in row.items():
        rests = {"": 1.0} if word == END else whole_texts(table, prompt + word, reshape)
        for rest, probability in rests.items():
            found[word.replace(END, "") + rest] = weight / sum(row.values()) * probability
    return found


def top_two(row):
    return dict(sorted(row.items(), key=lambda item: -item[1])[:2])


def normalised(weights):
    return {text: weight / sum(weights.values()) for text, weight in weights.items()}


def total_variation(one, other):
    return sum(abs(one.get(text, 0) - other.get(text, 0)) for text in {*one, *other}) / 2


def chi_square_p(counts, expected):
    """Texts that are expected fewer than five times are pooled."""
    from scipy.stats import chisquare

    assert set(counts) <= set(expected)
    total = sum(counts.values())
    common = [text for text, probability in expected.items() if probability * total >= 5]
    seen, due = [counts.get(text, 0) for text in common], [expected[text] * total for text in common]
    if len(common) < len(expected):
        seen, due = [*seen, total - sum(seen)], [*due, total - sum(due)]
    return chisquare(seen, due).pvalue
