"""Standard JSON. Python's parser and lm-format-enforcer's both accept more than this."""

ANY_JSON = r"""
root ::= ws value ws
value ::= "{" ws (pair ("," ws pair)*)? "}" | "[" ws (value ws ("," ws value ws)*)? "]" | string | word
pair ::= string ws ":" ws value ws
string ::= "\"" ([^"\\\x00-\x1F] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4}))* "\""
word ::= "true" | "false" | "null" | "-"? ("0" | [1-9] [0-9]*) ("." [0-9]+)? ([eE] [-+]? [0-9]+)?
ws ::= [ \t\r\n]*
"""


def refuse_constant(word: str) -> None:
    """For `json.loads`, which would take NaN and Infinity."""
    raise ValueError(f"JSON has no {word}")
