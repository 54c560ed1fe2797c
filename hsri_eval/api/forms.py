"""Write the offline pages on which people answer a benchmark's items, for a human baseline."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from hsri_eval.api.handouts import decoded_clip, new_folder, question_pictures
from hsri_eval.api.preflight import plan_data
from hsri_eval.benchmarks.objects import GivenBenchmark
from hsri_eval.benchmarks.prompting import prompt_without_footage
from hsri_eval.engine.plan import Plan
from hsri_eval.engine.views import Views, decoding_threads
from hsri_eval.errors import InputError, ItemFailure
from hsri_eval.files import PathLike
from hsri_eval.files.digests import digest
from hsri_eval.files.write import write_text
from hsri_eval.forms import ITEMS_PER_PERSON
from hsri_eval.forms.dealing import cards_of, deal
from hsri_eval.forms.page import Question, question_of, render
from hsri_eval.identity import form_item_id
from hsri_eval.process.ahead import ahead
from hsri_eval.process.progress import progress
from hsri_eval.records import Item, Request
from hsri_eval.store.configs import gather


@dataclass(frozen=True)
class Forms:
    path: Path
    pages: list[Path]
    item_ids: list[list[str]]
    """The items of each page, in its order. The pages themselves hold no such id."""
    items: int
    """How many items there were to deal."""
    people_to_cover: int
    """With this many people, every item is on a page."""

    @property
    def covered(self) -> int:
        return len({name for page in self.item_ids for name in page})

    @property
    def shared(self) -> int:
        """How many items went to more than one person."""
        return sum(count > 1 for count in Counter(name for page in self.item_ids for name in page).values())


def form(
    benchmark: GivenBenchmark | None = None,
    out: PathLike | None = None,
    *,
    people: int,
    per_person: int = ITEMS_PER_PERSON,
    config: PathLike | None = None,
    **settings: Any,
) -> Forms:
    """Write a page for each person, with up to `per_person` items, as `hsri-eval form` does."""
    if not out:
        raise InputError("Name the forms' folder with --out.")
    for flag, count in (("--people", people), ("--per-person", per_person)):
        if not isinstance(count, int) or count < 1:
            raise InputError(f"{flag} must be a whole number of at least 1, not {count!r}.")
    out, (plan, *others) = Path(out), plan_data(gather(config, settings | {"benchmark": benchmark}))
    if others:
        raise InputError("A form has one setting of each kind, and this config is a sweep's. Give --frames N.")
    _check_people_can_answer(plan)
    class_tasks = {item.task for item in plan.items if plan.benchmark.task(item.task).classes}
    cards = cards_of(plan.items, plan.prompts, class_tasks, plan.settings.lead_in)
    dealt = deal(cards, people, per_person, plan.settings.seed)
    with new_folder(out, plan.benchmark.export_notice) as scratch:
        names = _write_pages(plan, dealt.hands, per_person, scratch)
    item_ids = [[item.id for item in hand] for hand in dealt.hands]
    return Forms(out, [out / name for name in names], item_ids, len(plan.items), dealt.people_to_cover)


def _check_people_can_answer(plan: Plan) -> None:
    settings = plan.settings
    if not plan.items:
        raise InputError("This data has no items to put on a form. `hsri-eval check` says what was left out.")
    if spans := sorted({item.task for item in plan.items if plan.benchmark.task(item.task).is_spans}):
        raise InputError(
            f"A form takes choices and written answers, and {', '.join(spans)} asks for spans of time. "
            "Name other tasks with --tasks."
        )
    if settings.method == "likelihood":
        raise InputError("People give answers, not likelihoods. Give --method generate.")
    if settings.circular or settings.repeats > 1:
        raise InputError("A person would remember an item that is asked again. Leave out --circular and --repeats.")
    if settings.clip_tokens:
        raise InputError("--clip-tokens counts by a model, and a form has none. Give --max-side.")
    if settings.video and settings.fps:
        raise InputError("With --video, it is the model that samples at --fps. For a form, give only one of the two.")


def _write_pages(plan: Plan, hands: list[list[Item]], per_person: int, folder: Path) -> list[str]:
    """Returns the pages' file names."""
    views, settings, names = Views(plan), plan.settings, []
    opaque_ids = {item.id: form_item_id(item, plan.prompts[item.id], settings) for item in plan.items}
    # The count of people is left out, so that a study can add people and keep its earlier pages.
    form_id = digest([str(settings.seed), str(per_person), *sorted(opaque_ids.values())])[:12]
    if settings.sees_footage:
        views.announce_downloads((item, settings) for hand in hands for item in hand if item.clip)

    items = {item.id: item for hand in hands for item in hand}

    @lru_cache(2 * per_person)  # A page shares some of its items with the page before.
    def question(item_id: str) -> Question:
        item, prompt, view = items[item_id], plan.prompts[item_id], None
        if item.clip and settings.sees_footage:
            view = decoded_clip(views, item, settings).view
            prompt = prompt if view else prompt_without_footage(plan.benchmark, prompt)
        pictures = question_pictures(views, item, settings)
        try:
            return question_of(
                Request(opaque_ids[item.id], prompt, item.options, item.multiple, view, pictures=pictures)
            )
        except ItemFailure as failure:
            raise InputError(f"{item.id}: {failure} Nothing was written.") from None

    with progress("Writing forms", len(hands)) as advance:
        for person, hand in enumerate(hands, 1):
            questions = list(ahead(question, [item.id for item in hand], 2 * decoding_threads(), decoding_threads()))
            names.append(f"person-{person:02}.html")
            write_text(folder / names[-1], render(form_id, person, questions, plan.benchmark.export_notice))
            advance(1)
    return names
