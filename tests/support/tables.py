"""Tables for `lab.Toy`."""

BOARD = {
    "The": {" nice": 0.5, " dog": 0.4, " car": 0.1},
    "The nice": {" woman": 0.4, " house": 0.35, " guy": 0.25},
    "The dog": {" has": 0.9, " runs": 0.05, " and": 0.05},
    "The car": {" is": 0.3, " drives": 0.5, "<end>": 0.2},
}
AMATEUR = {
    "The": {" car": 0.1, " dog": 0.1, " nice": 0.8},
    "The dog": {" has": 0.5, " runs": 0.5},
}
MOODS = {
    "Happy:": {" sun": 0.5, " the": 0.4, " rain": 0.1},
    "Happy: sun": {" shines": 0.6, " sets": 0.4},
    "Sad:": {" sun": 0.25, " the": 0.4, " rain": 0.35},
    "Sad: sun": {" shines": 0.2, " sets": 0.8},
}
