"""Fitting pictures into a budget of tokens, by each model's own count."""

import math

import pytest

from hsri_eval import InputError, Model
from hsri_eval.engine.resolve import open_model
from hsri_eval.models.base import as_backend
from hsri_eval.settings.flat import Settings, parse

HD = (1280, 720)


def counting(tokens_of):
    class Counting(Model):
        def picture_tokens(self, size):
            return tokens_of(size)

    return as_backend(Counting)("counting", Settings())


def by_area(size):
    return math.ceil(size[0] * size[1] / 100)


def test_pictures_that_fit_keep_their_size():
    assert counting(by_area).fit_frames(3, (200, 100), 600, may_thin=False) == (3, (200, 100), 600)


def test_pictures_shrink_no_more_than_they_must():
    assert counting(by_area).fit_frames(4, (400, 200), 800, may_thin=False) == (4, (200, 100), 800)


@pytest.mark.parametrize(
    ("budget", "may_thin", "expected"), [(200, True, (3, HD, 192)), (200, False, None), (63, True, None)]
)
def test_pictures_of_a_fixed_cost_are_thinned_and_never_shrunk(budget, may_thin, expected):
    assert counting(lambda size: 64).fit_frames(10, HD, budget, may_thin=may_thin) == expected


def test_thinned_pictures_keep_the_largest_size_that_costs_the_least():
    tiles = counting(lambda size: 100 * math.ceil(size[0] / 512))
    assert tiles.fit_frames(10, HD, 500, may_thin=True) == (5, (512, 288), 500)


@pytest.mark.parametrize(
    ("spec", "tokens"),
    [("openai:gpt-6.2-sol", 1104), ("anthropic:claude-opus-4-7", 1196), ("gemini:gemini-3.5-flash", 1120)],
)
def test_a_hosted_model_counts_by_its_published_rule(spec, tokens):
    assert open_model(parse({"model": spec})).fit_frames(1, HD, 10_000, may_thin=False).tokens == tokens


@pytest.mark.parametrize("spec", ["openai:Qwen/Qwen2.5-VL-7B-Instruct", "openai:gpt-4.1-mini", "gemini:gemini-2.5-pro"])
def test_a_model_whose_count_is_unknown_is_refused_rather_than_guessed(spec):
    with pytest.raises(InputError, match="own count"):
        open_model(parse({"model": spec})).fit_frames(1, HD, 10_000, may_thin=True)
