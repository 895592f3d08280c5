"""Why a text doesn't end: where it is stuck, and whether the grammar, a sampler or the model is the cause.

The *exit* is the set of tokens that would leave a loop, and an *opportunity* is a step at which the text
could have left. `diagnose.py` has the order of the checks, and `causes.py` the thresholds.
"""
