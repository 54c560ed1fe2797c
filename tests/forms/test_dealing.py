from collections import Counter
from itertools import permutations

from hypothesis import given, settings
from hypothesis import strategies as st

from hsri_eval.forms.dealing import cards_of, deal
from hsri_eval.records import Clip, Item, Line, Prompt

PHRASES = [f"phrase {number}" for number in range(40)]


def dealt(items, people=1, per_person=30, seed=0, lead_in=0.0):
    prompts = {item.id: Prompt(item.question) for item in items}
    return deal(cards_of(items, prompts, (), lead_in), people, per_person, seed)


def item(name, question="Why?", **fields):
    return Item(id=name, task="t", question=question, **{"group": name} | fields)


@st.composite
def datasets(draw):
    items = []
    for number in range(draw(st.integers(1, 25))):
        start = draw(st.integers(0, 30))
        said, gold, wrong = draw(st.lists(st.sampled_from(PHRASES), min_size=3, max_size=3, unique=True))
        choice = {"options": {"A": wrong, "B": gold, "C": f"other {number}"}, "gold": ("B",)}
        answer = draw(st.sampled_from([choice, {"target": [gold, wrong]}]))
        place = {"group": draw(st.sampled_from("xy")), "clip": Clip(start, start + draw(st.integers(1, 6)))}
        items.append(item(f"i{number}", f"They said: {said.upper()}!", **place, **answer))
    return items


@settings(derandomize=True, max_examples=60, deadline=None)
@given(datasets(), st.integers(1, 12), st.integers(1, 8), st.integers(0, 99))
def test_no_item_of_a_person_overlaps_another_or_holds_its_gold(items, people, per_person, seed):
    hands = dealt(items, people, per_person, seed).hands
    assert len(hands) == people and all(1 <= len(hand) <= per_person for hand in hands)
    for one, other in (pair for hand in hands for pair in permutations(hand, 2)):
        seconds, other_seconds = ({*range(each.clip.start, each.clip.end)} for each in (one, other))
        assert one.group != other.group or not seconds & other_seconds
        golds = {one.options["B"]} if one.options else {*one.target}
        assert not golds & {other.question[11:-1].lower(), *other.options.values()}


@settings(derandomize=True, max_examples=40, deadline=None)
@given(datasets(), st.integers(1, 8), st.integers(0, 99))
def test_the_stated_count_of_people_is_the_first_that_covers_the_items(items, per_person, seed):
    first = dealt(items, 1, per_person, seed)
    hands = dealt(items, first.people_to_cover, per_person, seed).hands
    assert {each.id for hand in hands for each in hand} == {each.id for each in items}
    assert len({each.id for hand in hands[:-1] for each in hand}) < len(items)
    assert hands[0] == first.hands[0]


def test_a_fifth_of_each_later_hand_is_shared_with_the_one_before():
    result = dealt([item(f"i{number}") for number in range(100)], people=3, per_person=10)
    assert Counter(Counter(each.id for hand in result.hands for each in hand).values()) == {1: 22, 2: 4}
    assert result.people_to_cover == 13  # 10, and then 8 new items each.


def test_people_with_the_same_items_have_their_own_orders():
    one, other = dealt([item(f"i{number}") for number in range(12)], people=2).hands
    assert one != other and {each.id for each in one} == {each.id for each in other}


def test_a_fixed_list_of_classes_gives_nothing_away():
    moods = [item(f"m{number}", options={"A": "happy", "B": "sad"}, gold=("A",)) for number in range(3)]
    yes_or_no = [item(f"y{number}", options={"A": "Yes", "B": "No"}, gold=("A",)) for number in range(2)]
    assert len(dealt(moods + yes_or_no).hands[0]) == 5


def test_a_lead_in_or_a_quoted_turn_that_reaches_another_window_is_an_overlap():
    early, late = (item(f"i{start}", group="x", clip=Clip(start, start + 5)) for start in (0, 8))
    quoting = item("q", group="x", clip=Clip(8, 13), lines=(Line(3, 4, "Hello."),))
    sizes = [dealt([early, late]), dealt([early, late], lead_in=4), dealt([early, quoting])]
    assert [len(result.hands[0]) for result in sizes] == [2, 1, 1]


def test_a_gold_is_found_in_a_script_without_spaces():
    assert len(dealt([item("a", target=["打断"]), item("b", "机器人打断了用户吗")]).hands[0]) == 1


def test_an_item_is_kept_from_a_person_who_sees_it_as_a_solved_example():
    solved = item("a", transcript="User: Good morning.")
    assert len(dealt([solved, item("b", "User: Good morning.\nAnswer: (A)\nWhy?")]).hands[0]) == 1
