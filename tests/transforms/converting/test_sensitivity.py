import random

import pytest

from onnxsmith.transforms.converting.sensitivity import SensitivitySearch, noise_at, sqnr_of


def left_out(runs):
    return {each for run in runs for each in run.candidates}


@pytest.mark.parametrize("seed", range(10))
def test_a_few_harmful_candidates_are_found_in_few_trials(seed):
    harmful = random.Random(seed).sample(range(2000), 3)
    noises = dict.fromkeys(range(2000), 1e-8) | dict(zip(harmful, (1.0, 0.1, 0.01), strict=True))
    trials = []
    search = SensitivitySearch(
        range(2000), lambda converted: trials.append(0) or sum(map(noises.get, converted))
    )
    ranked = search.rank(noise_at(30), trials=200)
    assert [run.candidates for run in ranked[:3]] == [(each,) for each in harmful]
    assert left_out(next(search.selections(ranked, noise_at(30)))) == set(harmful)
    assert len(trials) < 70


def test_the_selections_end_with_every_candidate_when_noise_does_not_add():
    search = SensitivitySearch("abcdefgh", lambda converted: float(len(converted) > 4))
    ranked = search.rank(noise_at(30), trials=6)
    assert left_out(list(search.selections(ranked, noise_at(30)))[-1]) == set("abcdefgh")


def test_decibels_and_noise_are_inverse():
    assert sqnr_of(noise_at(42)) == pytest.approx(42)
