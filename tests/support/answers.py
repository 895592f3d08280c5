"""Answers that a student might give, by lesson and by the exercise's blank, with what each should be told.

An answer is an expression in its lesson's notebook. What it is told is a regular expression.
"""

RIGHT = "^✓ That's right.$"


def clock(hours='([01] [0-9] | "2" [0-3])', minutes="[0-5] [0-9]"):
    return repr(f'root ::= {hours} ":" {minutes}')


def rating(required=("stars", "verdict"), **properties):
    right = {"stars": {"type": "integer", "minimum": 1, "maximum": 5}, "verdict": {"enum": ["buy", "skip"]}}
    return repr({"type": "object", "properties": right | properties, "required": list(required)})


def table(first, *split):
    return repr({"A": first} | {f"A{word}": {" hat": 0.5, " door": 0.5} for word in split})


ANSWERS = {
    1: {
        "word": {
            "'cat'": r"'cat' is 1 token, \['cat'\], and 4 or more",
            "'a b c d e'": "holds ' ', which is not a letter",
            "'1234'": "holds '1'",
            "''": "is 0 tokens",
            "7": "Give a word, in quotes; got 7",
        },
        "cooled": {
            "probs": r"It gives ' \w+' a probability of 0\.\d+, and a temperature of 0.5 gives it 0\.\d+",
            "probs**2": r"They add up to 0\.\d+",
            "np.sort(probs**2 / (probs**2).sum())": "It gives",
            "(probs > 3e-4) * probs**2 / (probs**2).sum()": "add up to|a probability of 0,",
            "probs[leading]": "It has 6 numbers, and there are 49,152 tokens",
            "logits * np.nan": "add up to nan",
            "0.5": "Give an array",
            "list(probs**2 / (probs**2).sum())": RIGHT,
        },
        "t": {
            "2": r"At t = 2 the entropy is 1\d\.\d+ bits.* Try a lower",
            "0": r"entropy is 0\.000 bits.* Try a higher",
            "-1": "t must be",
            "Temperature(1)": "Give a number",
        },
    },
    2: {
        "cut": {
            "MinP(0.01)": r"keeps \d\d+ tokens, and 10 to 20 are wanted. A higher p",
            "MinP(1)": "keeps 1 token, and 10 to 20 are wanted. A lower p",
            "MinP(1, min_keep=15)": "After the sure prompt it keeps 15 tokens",
            "TopK(15)": r"Give a min-p stage.* got TopK\(15\)",
            "0.1": "Give a min-p stage",
        },
        "count": {
            "(np.sort(probs)[::-1].cumsum() < 0.8).sum()": r"is 0\.79\d+, which is short .* stays",
            "1": r"top 1 is 0\.\d+, which is short of 0.8.$",
            "40000": r"Fewer will do: the probability in the top 39,999 is [01]\.",
            "10**6": "There are only 49,152",
            "0.8": "Give a whole number",
        },
    },
    3: {
        "cut": {
            "TopP(0.9)": r"keeps [\d,]+ tokens before Temperature\(2\), and [\d,]+ after",
            "MinP(0.1)": r"MinP\(0.1\) keeps \d+ tokens before",
            "MinP(1)": "Give one of",
            "lab.Greedy()": "Give one of",
        },
        "p": {
            "0.1": r"yours keeps [\d,]+ tokens, and the tuned chain \d+",
            "0.9": r"yours keeps \d tokens?, and the tuned chain \d+",
            "0.315": r"but not always. Of a token 0.09961 times as likely as the favourite, only yours",
            "2": "Give a probability",
            "0.316": RIGHT,
        },
    },
    4: {
        "logit": {
            "(6 - 1.5 - 1) / 1.5": "would win 91.16% .* wins 81.76%.* subtract before you scale",
            "2.5": "subtract frequency only once, or if you leave out presence",
            "-0.5": "subtract presence for each use",
            "0": r"would win 50.00% .* wins 81.76%\.$",
            "[1.5, 1.5]": "Give a number",
        },
        "penalty": {
            "Penalties(presence=0.1)": r"starts again with probability \d+\.\d%, and under 5% is wanted.$",
            "Penalties(frequency=2)": r"Not yet. The list's newline has \d+\.\d%",
            "Dry(0.8)": "Give one Penalties stage",
        },
    },
    5: {
        "mu": {
            "row['mu'] + 0.1 * (row['sampled_surprise'] - 3)": "add the correction",
            "row['mu'] - (row['sampled_surprise'] - 3)": "leave out eta",
            "row['mu'] - 0.1 * (row['surprise'] - 3)": "if you feed back the model's surprise",
            "row['mu']": "would have to be 3.00 bits",
            "row": "Give a number",
            "frame.round(2).loc[21, 'mu']": RIGHT,
            "round(row['mu'], 2) - 0.1 * (round(row['sampled_surprise'], 2) - 3)": RIGHT,
        },
        "stage": {
            "Temperature(1.5)": r"no higher than \d+\.\d\d, and over 12",
            "TopK(1000)": r"that averages \d\.\d\d",
            "2": "Give a stage",
            "Temperature(0.1)": RIGHT,
        },
    },
    6: {
        "rules": {
            clock(minutes="[0-9] [0-9]"): r"Not yet. It accepts '07:60', and should not.$",
            clock(minutes="[05] [09]"): "It refuses '12:30'",
            clock(hours="[0-2] [0-9]"): "It accepts '24:00'",
            clock(hours="[0-2] [0-3]"): "It refuses '04:00'",
            clock(hours='([01]? [0-9] | "2" [0-3])'): "It accepts '7:30'",
            clock(minutes='[0-5] [0-9] " pm"?'): r"It accepts '\d\d:\d\d pm'",
            clock(minutes="[0-5] [0-9]+"): r"It accepts '07:\d\d\d'",
            "'root ::= hour'": "hour",
            f"Grammar({clock()})": RIGHT,
        },
        "bounded": {
            repr('root ::= "[" ([0-9] ", "?){1,5} "]"'): r"It accepts '\[123\]'",
            repr('root ::= "[" [0-9] (", " [0-9]){0,5} "]"'): r"It accepts '\[1, 2, 3, 4, 5, 6\]'",
            repr('root ::= "[" [0-9] (", " [0-9]){1,4} "]"'): r"It refuses '\[1\]'",
            repr('root ::= "[" [0-9] (", " [1-9]){0,4} "]"'): r"It refuses '\[1, 0\]'",
            repr('root ::= "[" ([0-9] (", " [0-9]){0,4})? "]"'): r"It accepts '\[\]'",
            repr('root ::= "[" ([0-9] ", "){0,4} [0-9] "]"'): RIGHT,
        },
    },
    7: {
        "rating": {
            rating(required=["verdict"]): """It accepts '{"verdict": "buy"}'""",
            rating(required=["stars"]): """It accepts '{"stars": 3}'""",
            rating(stars={"type": "integer", "minimum": 1}): """It accepts '{"stars": 6,""",
            rating(stars={"enum": [1, 3, 5]}): """It refuses '{"stars": 2,""",
            rating(verdict={"type": "string"}): 'It accepts .*"no"',
            rating(verdict={"enum": ["buy", "skip", "wait"]}): 'It accepts .*"wait"',
            rating(stars={"enum": [1, 2, 3, 4, 5]}): RIGHT,
        },
        "masked_and_own": {
            "(0.101, 0.9)": "If the mask gave AX 10.1% .* in the other order",
            "(0.9, 0.009)": "The first is right.* 8.89 times as likely as AX.* don't renormalise",
            "(90, 10)": "Give a probability",
            "0.9": "Give two probabilities",
            "[0.9, 0.1]": RIGHT,
        },
    },
    8: {
        "perplexity": {
            "(2 ** texts['cross_entropy']).mean()": r"tokens average \d+\.\d+.* average the texts' own",
            "texts['cross_entropy'] @ texts['length'] / texts['length'].sum()": "stop at the mean surprise",
            "8": r"stands for 3.000 bits a token.*\d\.$",
            "texts['cross_entropy']": "Give a number",
        },
        "chain": {
            "Greedy()": r"Its repetition is 0\.\d+, and 0 is wanted.* tokens.$",
            "Temperature(2)": r"Not yet. Its perplexity is [\d,.]+, and under [\d.]+ is wanted",
            "4": "Give a chain",
        },
    },
    9: {
        "rule": {
            "lambda probs: probs >= 0.1": r"Given \[0.6, 0.3, 0.07, 0.03\], it removes 0.07, which should",
            "lambda probs: probs >= 0.1 * probs[0]": "it keeps 0.01, which should go",
            "lambda probs: probs > 0.1 * probs.max()": "it removes 0.05",
            "lambda probs: probs[probs >= 0.1 * probs.max()]": "Give back True or False for each",
            "lambda probs: 1 / 0": r"That gave an error: division by zero \(ZeroDivisionError\)",
            "0.1": "Give a function",
            "lambda probs: [p / max(probs) >= 0.1 for p in probs]": RIGHT,
            "lambda probs: np.log(probs) >= np.log(probs).max() + np.log(0.1)": RIGHT,
        },
        "safe_rule": {
            "lambda probs: probs >= 0.05": "Given 100 probabilities .* it removes 0.0198",
            "lambda probs: probs == probs.max()": "it removes 0.3",
            "lambda probs: probs >= min(0.06, probs.max())": "it removes 0.051",
            "lambda probs: probs >= (0.05 if probs.max() >= 0.05 else probs[-1])": "which should go",
            "lambda probs: (probs >= 0.05) | (probs == probs.max())": RIGHT,
        },
    },
    10: {
        "trap": {
            table({" red": 0.6, " blue": 0.4}, " red"): "A beam of 2 finds 'A blue', with probability 0.4,",
            table({" a": 0.28, " b": 0.26, " c": 0.24, " d": 0.22}, " a", " b", " c"): "of 3 .* misses 'A d'",
            "{'The': {' cat': 1}}": 'must start from "A"',
            "toy": "Give a table",
        },
        "n": {
            "9": "With 9 texts, the best is right 61.26% of the time",
            "21": "89.06%",
            "23": "Fewer will do: with 22 texts, the best is right 90.15%",
            "22.5": "Give a whole number",
        },
        "vote": {
            "lambda a, b: a != b": "The same text must get more",
            "lambda a, b: a in b": "It gives True for ' It is' against ' It is Lima.'",
            "lambda a, b: len(a) * (a == b)": "Every vote must count the same",
            "lambda a, b: len(a) == len(b)": "against ' It is Rome.'",
            "lambda a, b: 1 if a == b else -1": RIGHT,
        },
    },
    11: {
        "after_rejection": {
            "(0.6, 0.3, 0.1)": r"come out as \(0.5, 0.35, 0.15\), and p is \(0.6, 0.3, 0.1\)",
            "(0.4, 0.1, 0)": "They add up to 0.5",
            "(1, 0.5, -0.5)": "Give a probability",
            "(0.8, 0.2)": "Give three",
            "np.array([0.6 - 0.2, 0.3 - 0.2, 0]) / 0.5": RIGHT,
        },
        "size_and_resampled": {
            "(0.52, True)": "never 0.52.* stop at the sum",
            "(2.5, False)": "would add up to 0.400. These add up to 0.520",
            "(1.92, False)": "The size is right",
            "(1.92, 'no')": "Give a number, and True or False",
            "(1.9, True)": RIGHT,
        },
        "particles": {
            "20": "With 20 particles, one or more start it 64.15% of the time, and 99% is wanted",
            "89": "98.96%",
            "100": "Fewer will do: with 99 particles",
            "90.5": "Give a whole number",
        },
    },
}
