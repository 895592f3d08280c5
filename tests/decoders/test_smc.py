import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lab
from lab import Grammar, Smc, Temperature
from lab.generation.decoders.smc import systematic_resampling
from tests.support.boards import LECTURE, normalised, random_table, total_variation, whole_texts
from tests.tiers import scaled

TRAP = {"Go": {" a": 0.9, " b": 0.1}, "Go a": {" x": 0.99, " y": 0.01}, "Go b": {" y": 1.0}}
ENDS_IN_Y = Grammar('root ::= (" a" | " b") " y"')


def weights(run):
    return run.search.to_frame().groupby("text")["weight"].sum().to_dict()


def test_it_undoes_the_distortion_of_masking():
    toy = lab.Toy(TRAP)
    exact = lab.distortion(toy, "Go", ENDS_IN_Y).table
    run = lab.generate(toy, "Go", Smc(2000, chain=ENDS_IN_Y))
    assert total_variation(weights(run), exact["model"].to_dict()) < 0.03
    assert total_variation(weights(run), exact["masked"].to_dict()) > 0.75
    assert math.exp(run.search.rounds[-1].figures["log_evidence"]) == pytest.approx(0.109, abs=0.025)


@pytest.mark.parametrize(("power", "chain"), [(1, Temperature(2)), (3, None), (3, Temperature(0.5))])
def test_it_targets_the_power_of_the_whole_texts_probability(power, chain):
    table = random_table(4, depth=2)
    target = normalised({text: probability**power for text, probability in whole_texts(table).items()})
    run = lab.generate(lab.Toy(table), "Go", Smc(scaled(1500), power=power, chain=chain))
    assert total_variation(weights(run), target) < 2.3 / math.sqrt(scaled(1500))


def test_the_chosen_text_is_drawn_by_weight():
    toy = lab.Toy(TRAP | {"Go": {" a": 0.5, " b": 0.5}, "Go a": {" x": 0.7, " y": 0.3}})
    runs = [lab.generate(toy, "Go", Smc(8, chain=ENDS_IN_Y), seed=seed) for seed in range(60)]
    due = sum(weights(run).get(" b y", 0) for run in runs)
    assert Counter(run.text for run in runs)[" b y"] == pytest.approx(due, abs=3 * math.sqrt(60 / 4))
    assert due > 40  # of 60, where masking gives 30


def test_it_resamples_when_the_effective_size_is_under_half(toy):
    search = lab.generate(toy, "a", Smc(16, power=3), max_tokens=12).search
    for one, following in zip(search.rounds, search.rounds[1:], strict=False):
        size = 1 / sum(particle.weight**2 for particle in one.particles)
        assert one.figures["effective_size"] == pytest.approx(size)
        assert bool(one.ancestors) == (size < 8)
        parents = [search.entries[particle.hypothesis].parent for particle in following.particles]
        assert parents == [one.particles[ancestor].hypothesis for ancestor in one.ancestors or range(16)]
    assert 0 < sum(bool(one.ancestors) for one in search.rounds) < 11


@given(
    st.lists(st.floats(0, 1), min_size=1, max_size=30).filter(lambda all: sum(all) > 1e-6), st.floats(0, 1)
)
def test_resampling_gives_each_particle_its_due(sizes, uniform):
    shares = np.array(sizes) / sum(sizes)
    copies = np.bincount(systematic_resampling(shares, min(uniform, 1 - 2**-53)), minlength=len(shares))
    assert np.abs(copies - len(shares) * shares).max() <= 1 + 1e-9
    assert not copies[shares == 0].any()


def test_a_particle_at_a_dead_end_has_no_weight():
    grammar = Grammar('root ::= " nice has" | " dog has"')
    run = lab.generate(lab.Toy(LECTURE), "The", Smc(20, chain=grammar))
    assert {text: weight for text, weight in weights(run).items() if weight} == {" dog has": pytest.approx(1)}
    assert any(entry.error for entry in run.search.entries)


def test_on_the_default_model_more_particles_come_nearer_to_the_exact_answer(model):
    from docs.draw_smc import distance, exact_answer

    prompt = "Say hello."
    exact = exact_answer(model, prompt)
    means = [np.mean([distance(model, prompt, exact, n, seed) for seed in range(4)]) for n in (1, 256)]
    assert means == sorted(means, reverse=True)
    assert means[-1] < exact.distance / 3
