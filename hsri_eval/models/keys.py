"""The probability that a reply begins with each option's key, whichever back end gives the next token's."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from typing import NamedTuple

from hsri_eval.errors import InputError
from hsri_eval.records import Reply, Request

Tokens = tuple[int, ...]
Paths = Sequence[Sequence[Tokens]]
Masses = Sequence[float]
"""For each key, the summed probability of its spellings."""
Step = tuple[str, Mapping[str, float]]
LEAST_MASS = 1e-30
"""Stands for none, whose logarithm no JSON file could hold."""
_NEGLIGIBLE = 1e-4
OPENINGS = ("", "(")
MARKUP = ("**", "**(", "*", "[", "`", '"', "\n")
"""What a model may write before a key. Each is followed only where it has `WORTH_FOLLOWING` of the probability."""
WORTH_FOLLOWING = 0.01
_BEFORE_A_KEY = re.compile(r"^[\s(\[{<*_`\"'#$]*")


class Spelt(NamedTuple):
    """For each key, the tokens of each of its spellings: the `plain` ones, and `every` one, with markup or without."""

    plain: Paths
    every: Paths

    def first_forks(self) -> dict[Tokens, list[int]]:
        """What has to be known before it shows whether the model opens with markup."""
        every = forks(self.every)
        return {start: every[start] for start in forks(self.plain)}


def questions_of(request: Request) -> list[Request]:
    """The request itself, or where several options can be right, a question of yes or no for each."""
    prompt = request.prompt
    return [replace(request, prompt=replace(prompt, text=text, each=())) for text in prompt.each] or [request]


def spellings(keys: Sequence[str], openings: Sequence[str]) -> list[list[str]]:
    for short, long in permutations(keys, 2):
        if long.casefold().startswith(short.casefold()):
            raise InputError(f"The key {long} begins with the key {short}, so this needs --method generate.")
    # A lone "a" is more often a word than a key.
    cases = [[key, key.upper(), key.title(), key.lower()] if len(key) > 1 else [key] for key in keys]
    befores = [space + opening for opening in openings for space in ("", " ") if space + opening != " \n"]
    return [[before + case for case in dict.fromkeys(own) for before in befores] for own in cases]


def spell(keys: Sequence[str], tokenize: Callable[[str], Sequence[int]]) -> Spelt:
    return Spelt(_spell(keys, OPENINGS, tokenize), _spell(keys, (*OPENINGS, *MARKUP), tokenize))


def _spell(keys: Sequence[str], openings: Sequence[str], tokenize: Callable[[str], Sequence[int]]) -> Paths:
    """Some tokenizers put a space before a text, and not after a line break, so each spelling is taken both ways."""
    line_break, spelt = tuple(tokenize("\n")), []
    for texts in spellings(keys, openings):
        paths = {tuple(tokenize(text)) for text in texts}
        after = (tuple(tokenize("\n" + text)) for text in texts)
        paths |= {path[len(line_break) :] for path in after if path[: len(line_break)] == line_break}
        spelt.append(paths - {()})
    owners = Counter(path for paths in spelt for path in paths)
    own = [sorted(path for path in paths if owners[path] == 1) for paths in spelt]
    if not all(own):
        raise InputError(f"The model's tokenizer cannot tell {', '.join(keys)} apart. Use --method generate.")
    return own


def forks(spelt: Paths) -> dict[Tokens, list[int]]:
    """Each beginning of a spelling, shortest first, with the tokens that can come next."""
    found: dict[Tokens, set[int]] = {}
    for path in (path for paths in spelt for path in paths):
        for depth, token in enumerate(path):
            found.setdefault(path[:depth], set()).add(token)
    return {start: sorted(found[start]) for start in sorted(found, key=len)}


def weigh(spelt: Spelt, after: Callable[[Tokens, list[int]], Iterable[float]], *, thrifty: bool = False) -> Masses:
    """`after` gives some tokens' log-probabilities after a beginning.

    If `thrifty`, it is not asked about a beginning that could add less than a ten-thousandth to any key.
    """
    reached: dict[Tokens, float] = {(): 1.0}

    def masses() -> list[float]:
        return [sum(reached.get(path, 0.0) for path in paths) for paths in spelt.every]

    plain = forks(spelt.plain)
    for start, tokens in forks(spelt.every).items():
        least = WORTH_FOLLOWING if start not in plain else _NEGLIGIBLE * min(masses()) if thrifty else 0
        if reached.get(start, 0.0) > least:
            for token, value in zip(tokens, after(start, tokens), strict=True):
                if math.isnan(value):
                    raise FloatingPointError("the model's logits are not finite; try another --dtype")
                reached[(*start, token)] = reached[start] * math.exp(value)
    return masses()


def weigh_listed(keys: Sequence[str], steps: Iterable[Step]) -> Masses:
    """From a reply's tokens, each with the log-probabilities of the likeliest ones in its place.

    Nothing is known of what follows a token that was not written. So one that begins a single key counts as that key.
    """
    texts = spellings(keys, [""])
    masses, written, reached = [0.0] * len(keys), "", 1.0
    for token, listed in steps:
        goes_on = False
        for other, value in listed.items():
            text = _BEFORE_A_KEY.sub("", written + other)
            begun = [index for index, own in enumerate(texts) if any(whole.startswith(text) for whole in own)]
            ended = [index for index, own in enumerate(texts) if text in own]
            if other == token and begun and not ended:
                goes_on = True
            elif ended or (len(begun) == 1 and len(text) > 1):
                masses[(ended or begun)[0]] += reached * math.exp(value)
        if not goes_on:
            break
        written, reached = written + token, reached * math.exp(listed[token])
    return masses


def reply_from(request: Request, weighed: Sequence[Masses]) -> Reply:
    """`weighed` has the masses of each of the request's questions."""
    if request.prompt.each:
        values: Masses = [yes / (yes + no) if yes + no else 0.5 for yes, no in weighed]
    else:
        [values] = weighed
    outside = max(0.0, 1 - min(map(sum, weighed)))
    return Reply(loglikelihoods=tuple(math.log(max(value, LEAST_MASS)) for value in values), outside=outside)
