"""Draws smc.svg: how near `Smc` comes to the exact answer. Run it as `python -m docs.draw_smc`."""

from pathlib import Path

import numpy as np
from plotly.graph_objects import Figure

import lab

GRAMMARS = {
    "Say hello.": 'root ::= "Hello!" | "Hi!" | "Hello, world!" | "Hi there!" | "I say hello."',
    "Pick a number from 1 to 9.": 'root ::= [1-5] | "The number is " [1-3] "."',
}
COLOURS = ["#0072B2", "#D55E00"]
PARTICLES, SEEDS = [1, 4, 16, 64, 256, 1024], 10


def exact_answer(model, prompt):
    return lab.distortion(model, lab.Chat(prompt), lab.Grammar(GRAMMARS[prompt]), max_passes=100)


def distance(model, prompt, exact, particles, seed):
    """The total variation between one search's weighted texts and the model's own distribution."""
    decoder = lab.Smc(particles, chain=lab.Grammar(GRAMMARS[prompt]))
    run = lab.generate(model, lab.Chat(prompt), decoder, max_tokens=20, seed=seed)
    weights = run.search.to_frame().groupby("text")["weight"].sum()
    return weights.sub(exact.table["model"], fill_value=0).abs().sum() / 2


def main():
    model, chart = lab.load(), Figure()
    for prompt, colour in zip(GRAMMARS, COLOURS, strict=True):
        exact = exact_answer(model, prompt)
        means = [
            np.mean([distance(model, prompt, exact, n, seed) for seed in range(SEEDS)]) for n in PARTICLES
        ]
        print(prompt, f"masking {exact.distance:.3f}", np.round(means, 3))
        chart.add_scatter(
            x=PARTICLES, y=means, name=f"SMC: “{prompt}”", mode="lines+markers", line_color=colour
        )
        flat = [exact.distance] * len(PARTICLES)
        chart.add_scatter(
            x=PARTICLES, y=flat, name="Masking", mode="lines", line={"color": colour, "dash": "dot"}
        )
    chart.update_xaxes(type="log", title="Particles", tickvals=PARTICLES, ticktext=list(map(str, PARTICLES)))
    chart.update_yaxes(title="Distance from the exact answer", range=[0, 1])
    chart.update_layout(width=720, height=380, template="simple_white")
    lab.save_chart(chart, Path(__file__).with_name("smc.svg"))


if __name__ == "__main__":
    main()
