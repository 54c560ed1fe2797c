"""A simulated benchmark and simulated models, whose every reply is known. Nothing here imports the product."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from random import Random

TASKS = ("gaze", "speech", "timing")
SOURCES = ("verbal", "visual")
QUESTIONS_IN_A_RECORDING = 8
CHOICE, CLOSENESS, F1 = "accuracy", "closeness", "event_f1"
"""The kinds of task, by their headline: choose an option, estimate a number, or list the events that happened."""
EVENTS = range(12)
LINES = ((1.0, 2.0, "Host: Come in."), (9.5, 11.0, "Guest: Thank you."), (12.0, 15.0, "Host: Sit down."))
"""What is said in every recording, with its start and end. A recording has a frame for each of its 15 seconds."""


@dataclass(frozen=True)
class World:
    """`sizes` has each participant's number of questions, and `option_counts` each task's number of options.

    `headlines` has the kinds of the first tasks. The others are multiple choice.
    """

    sizes: tuple[int, ...] = (24, 14, 9, 7, 5, 3, 2)
    option_counts: tuple[int, ...] = (4, 3)
    tasks_weigh_alike: bool = False
    lists_right_option_twice: bool = False
    headlines: tuple[str, ...] = ()
    draw: int = 0
    clip_start: float = 0.0

    @property
    def tasks(self):
        return TASKS[: len(self.option_counts)]

    def headline(self, task):
        return dict(zip(TASKS, self.headlines, strict=False)).get(task, CHOICE)


@dataclass(frozen=True)
class Question:
    """`right` is the text of the right option, or else the target. A model needs a skill above `difficulty`."""

    id: str
    task: str
    participant: str
    recording: str
    source: str
    options: tuple[str, ...]
    right: str | int | tuple[int, ...]
    difficulty: float
    headline: str


def _target(headline, random):
    """Lists of events differ much in length, so that pooling differs from a mean. Some are empty."""
    if headline == CLOSENESS:
        return random.randrange(5, 100)
    return tuple(sorted(random.sample(EVENTS, random.choice([0, 1, 1, 2, 3, 8]))))


@lru_cache(16)
def questions(world, seed):
    """By id. As in a real benchmark, the seed redraws the wrong options and their order, and nothing else."""
    made = {}
    for number, size in enumerate(world.sizes):
        participant = f"p{number}"
        fixed = Random(f"{world.draw} {participant}")
        hardness = fixed.uniform(-0.2, 0.2)
        for place in range(size):
            # The first task has the most questions, so that pooling items and weighing tasks alike differ.
            turns = [*range(len(world.tasks)), 0]
            task = turns[place % len(turns)]
            name, right = f"{participant}-{place}", f"Token {fixed.randrange(1000)}"
            is_twice = fixed.random() < 0.3 and world.lists_right_option_twice and world.option_counts[task] > 2
            redrawn = Random(f"{world.draw} {name} {seed}")
            options = [right] * (2 if is_twice else 1)
            wrong = redrawn.sample(range(1000, 10**6), world.option_counts[task] - len(options))
            options += [f"Token {token}" for token in wrong]
            redrawn.shuffle(options)
            headline = world.headline(world.tasks[task])
            if headline != CHOICE:
                options, right = (), _target(headline, fixed)
            made[name] = Question(
                id=name,
                task=world.tasks[task],
                participant=participant,
                recording=f"{participant}-take{place // QUESTIONS_IN_A_RECORDING}",
                source=fixed.choice(SOURCES),
                options=tuple(options),
                right=right,
                difficulty=min(0.999, max(0.0, fixed.random() + hardness)),
                headline=headline,
            )
    return made


@dataclass(frozen=True)
class Habits:
    """The shares of questions that a model knows, refuses, answers in words no rule can read, and is cut off on."""

    skill: float
    refuses: float = 0.0
    rambles: float = 0.0
    runs_on: float = 0.0
    on_first_task: "Habits | None" = None


@dataclass(frozen=True)
class Subject:
    """A simulated model, with its `habits` at each count of frames. Two with the same habits and `draw` reply alike.

    Its server fails on every request for the questions in `fails_on`. A server that `mislabels` sends some answers as
    reasoning, and says that cut-off replies to multiple choice ended by themselves. The truth is the same.
    """

    name: str
    habits: tuple[tuple[int, Habits], ...]
    draw: int = 0
    fails_on: tuple[str, ...] = ()
    mislabels: bool = False


@dataclass(frozen=True)
class Behaviour:
    """`manner` is "plain", "refuses", "rambles", or cut off: "stops early" with no answer, or "stops late" after one.

    `choice` is the place of the option that the model has in mind, or its answer to a question with no options.

    Asked for probabilities, a model that rambles either `ties` two options or puts most of its weight outside the keys.
    """

    manner: str
    choice: int | tuple[int, ...]
    probabilities: tuple[float, ...] = ()
    ties: bool = False


def _manner(habits, mood):
    shares = {
        "refuses": habits.refuses,
        "rambles": habits.rambles,
        "stops early": habits.runs_on / 2,
        "stops late": habits.runs_on / 2,
    }
    return next(
        (manner for manner, end in zip(shares, accumulate(shares.values()), strict=True) if mood < end), "plain"
    )


def _open_answer(question, knows, random):
    """One who knows is exact or near. A guess may be 0 or an empty list, which are answers all the same."""
    if knows and random.random() < 0.6:
        return question.right
    if question.headline == CLOSENESS:
        return question.right + random.randint(-4, 4) if knows else random.choice([0, random.randrange(300)])
    if knows:
        return tuple(sorted({*question.right} ^ {random.choice(EVENTS)}))
    return tuple(sorted(random.sample(EVENTS, random.randrange(5))))


def behaviour(subject, question, shown, frames, sample):
    """It depends on the request alone, since a sweep asks identical requests once. `shown` are the options in order."""
    habits = dict(subject.habits)[frames]
    if habits.on_first_task and question.task == TASKS[0]:
        habits = habits.on_first_task
    random = Random(repr((subject.draw, question.id, shown, frames, sample)))
    # Models mostly find the same questions hard, which is what a paired test gains from.
    difficulty = question.difficulty if random.random() < 0.7 else random.random()
    knows = difficulty < habits.skill
    if not shown:
        return Behaviour(_manner(habits, random.random()), _open_answer(question, knows, random))
    choice = random.choice([place for place, text in enumerate(shown) if (text == question.right) == knows])
    manner = _manner(habits, random.random())
    weights = [random.uniform(0.05, 1) for _ in shown]
    weights[choice] = 1 + random.uniform(0.1, 3) ** 2
    ties = manner == "rambles" and random.random() < 0.3
    if ties:
        weights[random.choice([place for place, text in enumerate(shown) if text != shown[choice]])] = weights[choice]
    elif random.random() < 0.3:
        # The same text twice may well be equally likely twice, which leaves no doubt about the answer.
        weights = [
            weights[choice] if text == shown[choice] else weight for text, weight in zip(shown, weights, strict=True)
        ]
    return Behaviour(manner, choice, tuple(weight / sum(weights) for weight in weights), ties)
