"""A blackboard's model on which greedy decoding misses the likeliest text, and a decoder of a user's own."""

import lab

BOARD = {
    "The": {" nice": 0.5, " dog": 0.4, " car": 0.1},
    "The nice": {" woman": 0.4, " house": 0.35, " guy": 0.25},
    "The dog": {" has": 0.9, " runs": 0.06, " and": 0.04},
    "The car": {" is": 0.5, " drives": 0.3, " turns": 0.2},
}
DRAFT = {
    "The": {" nice": 0.2, " dog": 0.2, " car": 0.6},
    "The nice": {" woman": 0.1, " house": 0.1, " guy": 0.8},
    "The dog": {" has": 0.3, " runs": 0.6, " and": 0.1},
    "The car": {" is": 0.2, " drives": 0.7, " turns": 0.1},
}


def declare_lookahead():
    class Lookahead(lab.Decoder):
        """Best first: always go on from the likeliest text so far."""

        width: int = 2

        def search(self, start, context):
            waiting = [start]
            while not (best := max(waiting, key=lambda one: one.logprob)).finished:
                yield [best]
                waiting.remove(best)
                waiting += [best.then(token) for token, _ in best.likeliest(self.width)]
            return best

    return Lookahead
