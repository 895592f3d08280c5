"""A blackboard's model on which greedy decoding misses the likeliest text, and a decoder of a user's own."""

import lab

BOARD = {
    "The": {" old": 0.5, " sun": 0.4, " cat": 0.1},
    "The old": {" man": 0.4, " road": 0.35, " well": 0.25},
    "The sun": {" rose": 0.9, " set": 0.06, " shone": 0.04},
    "The cat": {" sat": 0.5, " ran": 0.3, " hid": 0.2},
}
DRAFT = {
    "The": {" old": 0.2, " sun": 0.2, " cat": 0.6},
    "The old": {" man": 0.1, " road": 0.1, " well": 0.8},
    "The sun": {" rose": 0.3, " set": 0.6, " shone": 0.1},
    "The cat": {" sat": 0.2, " ran": 0.7, " hid": 0.1},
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
