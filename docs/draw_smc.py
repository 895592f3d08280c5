"""Draws smc.svg: how near `Smc` comes to the exact answer. Run it as `python -m docs.draw_smc`."""

import lab

PROMPT = lab.Chat("Is ice cold?")
GRAMMAR = lab.Grammar('root ::= "No" | "Yes, it is."')
PARTICLES, SEEDS = [1, 2, 4, 8, 16, 32, 64, 128, 256], 20


def distance(model, exact, particles, seed):
    """The total variation between one search's weighted texts and the model's own distribution."""
    run = lab.generate(model, PROMPT, lab.Smc(particles, chain=GRAMMAR), max_tokens=16, seed=seed)
    weights = run.search.to_frame().groupby("text")["weight"].sum()
    return weights.sub(exact.table["model"], fill_value=0).abs().sum() / 2
