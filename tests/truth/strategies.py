"""Mix the features at random. Only combinations that the product accepts are drawn."""

from dataclasses import replace

from hypothesis import strategies as st
from truth.studies import Job, RunStudy, SweepStudy, TableStudy
from truth.world import CHOICE, CLOSENESS, F1, Habits, Subject, World, questions

NAMES = ("ada", "bo", "cy", "di")
SOMETIMES = st.sampled_from([False, False, True])


@st.composite
def worlds(draw):
    large = draw(st.lists(st.integers(8, 30), min_size=2, max_size=4))
    small = draw(st.lists(st.integers(2, 7), min_size=3, max_size=6))
    option_counts = tuple(draw(st.lists(st.integers(2, 5), min_size=1, max_size=3)))
    kinds = st.sampled_from(draw(st.sampled_from([[CHOICE], [CHOICE], [CLOSENESS], [F1], [F1, CHOICE, CLOSENESS]])))
    return World(
        sizes=(*large, *small),
        option_counts=option_counts,
        headlines=tuple(draw(kinds) for _ in option_counts),
        tasks_weigh_alike=draw(st.booleans()),
        lists_right_option_twice=draw(st.booleans()),
        draw=draw(st.integers(0, 999)),
    )


@st.composite
def habits(draw, *, by_task=True):
    return Habits(
        skill=draw(st.sampled_from([0.5, 0.9, 0.15, 0.55, 0.7, 1.0, 0.0])),
        refuses=draw(st.sampled_from([0.05, 0.0, 0.0, 0.2, 0.5])),
        rambles=draw(st.sampled_from([0.1, 0.0, 0.0, 0.02, 0.3, 0.6])),
        runs_on=draw(st.sampled_from([0.0, 0.1, 0.25])),
        on_first_task=draw(habits(by_task=False)) if by_task and draw(SOMETIMES) else None,
    )


@st.composite
def subjects(draw, world, name, frame_counts=(0,)):
    failing = st.lists(st.sampled_from(list(questions(world, 0))), max_size=2 if draw(SOMETIMES) else 0, unique=True)
    by_frames = tuple((frames, draw(habits())) for frames in frame_counts)
    return Subject(name, by_frames, draw(st.integers(0, 99)), tuple(draw(failing)))


def is_all_choice(world):
    return {*map(world.headline, world.tasks)} == {CHOICE}


@st.composite
def ways_to_ask(draw, world):
    repeats = st.integers(2, 5).map(lambda count: {"repeats": count})
    fixed = [{}, {"circular": True}, {"likelihood": True}, {"circular": True, "likelihood": True}]
    return draw(st.sampled_from(fixed if is_all_choice(world) else [{}]) | repeats)


@st.composite
def selections(draw, world):
    chosen = {"seed": draw(st.integers(0, 2))}
    if draw(SOMETIMES):
        chosen["limit"] = draw(st.integers(5, 30))
    if draw(SOMETIMES):
        chosen["split"] = draw(st.sampled_from(["test", "train"]))
    elif draw(SOMETIMES):
        step = draw(st.integers(2, 5))
        chosen["only"] = tuple(name for place, name in enumerate(questions(world, 0)) if place % step != 1)
    elif len(world.tasks) > 1 and draw(SOMETIMES):
        chosen["tasks"] = world.tasks[1:]
    return chosen


@st.composite
def routes(draw):
    route = {"shards": draw(st.sampled_from([1, 1, 2, 3])), "forecasts": draw(st.booleans())}
    route |= {name: draw(SOMETIMES) for name in ("grows", "rescored", "defers_report")}
    if draw(SOMETIMES):
        route |= {"budget": draw(st.integers(30, 90)), "resumes": draw(st.booleans())}
    return route


@st.composite
def run_studies(draw):
    world = draw(worlds())
    features = draw(ways_to_ask(world)) | draw(selections(world)) | draw(routes())
    return RunStudy(world, Job(draw(subjects(world, NAMES[0])), **features))


@st.composite
def table_studies(draw):
    world = draw(worlds())
    mean_over = draw(st.sampled_from([None, None, "seed", "sampling_seed"]))
    shared = draw(ways_to_ask(world)) | draw(selections(world))
    if mean_over == "sampling_seed":
        shared["likelihood"] = False
    jobs = []
    for name in NAMES[: draw(st.integers(2, 3 if mean_over else 4))]:
        is_a_twin = jobs and draw(SOMETIMES)
        subject = replace(jobs[-1].subject, name=name) if is_a_twin else draw(subjects(world, name))
        oddities = [{}, {}, {}, {"limit": 12}, {"budget": 40}, {"rescored": True}]
        if is_all_choice(world):
            oddities.append({"control": "rotated"})
        if not shared.keys() & {"only", "split"}:
            oddities.append({"tasks": world.tasks[:1]})
        jobs.append(Job(subject, **shared | draw(st.sampled_from(oddities))))
    against = draw(st.integers(0, len(jobs) - 1) | st.none())
    cells = draw(st.sampled_from([None, "score", "interval", *(["sd"] if mean_over else [])]))
    return TableStudy(world, tuple(jobs), against, mean_over, draw(st.integers(2, 3)), cells)


@st.composite
def sweep_studies(draw):
    world = draw(worlds())
    counts = draw(st.sampled_from([(0, 1, 4), (0, 2), (0, 1, 2, 4)]))
    features = draw(ways_to_ask(world)) | draw(selections(world)) | draw(routes())
    return SweepStudy(world, Job(draw(subjects(world, NAMES[0], counts)), **features))
