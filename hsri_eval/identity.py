"""What a run is: all that can change a reply, and the one comparison of two runs."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hsri_eval.files.digests import digest
from hsri_eval.records import Decoding, Item, Prompt
from hsri_eval.settings.flat import FIELDS, Settings, binds, names_in, with_dependents
from hsri_eval.settings.parts import Binds, PromptSettings, flag

FRAME_CONTROLS = ("shuffled", "other-recording")
_DECIDE_DELIVERY = ("model", "benchmark", "view")
"""With the prompt's settings, these parts decide what a back end has to do to a request."""
_IN_WORDS = {
    "data": "the data has changed",
    "description": "the benchmark's description has changed",
    "prompt": "the prompt's template is not the same",
    "prompts": "the prompts have changed",
    "version": "the tasks' versions have changed",
}


@dataclass(frozen=True)
class Identity:
    """Two runs would send the same requests to the same model exactly when these are equal. It holds no path.

    `items` and `prompts` are digests of all that is asked. `causes` are the settings, the template and the data that
    made them. Like the benchmark's `version`, they serve only to say why two digests differ.
    """

    model: dict[str, Any]
    benchmark: dict[str, Any]
    items: str
    prompts: str
    view: dict[str, Any]
    decoding: dict[str, Any]
    plug_ins: dict[str, Any]
    """The values of the options that a plug-in declares."""
    delivery: list[str]
    """What the back end does to a request, beyond translating it."""
    causes: dict[str, Any] = field(compare=False)
    unknown: list[str] = field(default_factory=list, compare=False)
    """Facts about the model that this run could not learn, such as its served version. They are not compared."""


@dataclass(frozen=True)
class Difference:
    name: str
    before: Any
    after: Any
    part: str = ""

    def __str__(self) -> str:
        if self.name == "delivery":
            ways = [f"without {way}" for way in self.after if way not in self.before]
            return "it was asked " + " and ".join(ways or [f"with {way}" for way in self.before])
        if self.name in _IN_WORDS:
            return _IN_WORDS[self.name]
        is_setting = binds(self.name) != "content" if self.name in FIELDS else self.part != "model"
        subject = flag(self.name) if is_setting else f"the model's {self.name.replace('_', ' ')}"
        before, after = ("not set" if value is None else value for value in (self.before, self.after))
        return f"{subject} was {before}, now {after}"


def item_digest(item: Item) -> str:
    """A digest of the question and the options. The leading letter stops a spreadsheet from reading it as a number."""
    return "i" + digest([item.question, *(text for option in item.options.items() for text in option)])[:15]


def form_item_id(item: Item, prompt: Prompt, settings: Settings) -> str:
    """Names an item on a person's form by all that the person is shown. It says nothing of the gold."""
    # The decoder changes how frames are read, and not which.
    view = {name: value for name, value in _view(settings).items() if name != "decoder"} if item.clip else None
    clip = item.clip and [item.footage, item.clip.start, item.clip.end]
    words = [prompt.system, prompt.setting, prompt.text, prompt.frame_label, prompt.between, prompt.lead_in]
    shown = [item.id, item_digest(item), item.multiple, item.pictures, clip, words, view]
    return "f" + digest([json.dumps(shown, sort_keys=True)])[:19]


def decoding_of(settings: Settings, *, is_greedy_at_zero: bool) -> Decoding:
    """The seed is ignored at temperature 0 only if the model is known to be greedy there."""
    seed = settings.seed if settings.sampling_seed is None else settings.sampling_seed
    temperature = settings.temperature or 0.0
    return Decoding(settings.new_tokens, temperature, seed if temperature or not is_greedy_at_zero else 0)


def identify(
    settings: Settings,
    *,
    model: Mapping[str, Any],
    version: int,
    items: str,
    prompts: str,
    template: str | None,
    data: str | None,
    delivery: Sequence[str],
    is_greedy_at_zero: bool,
) -> Identity:
    """`model` holds the name and the revision or digests. `template` and `data` are digests of the user's files."""
    decoding = _declared(settings, "decoding")
    decoding["sampling_seed"] = decoding_of(settings, is_greedy_at_zero=is_greedy_at_zero).seed
    if settings.method == "likelihood":
        decoding = {}
    description = {"description": digest([settings.description])} if settings.description else {}
    parts = {
        "model": _declared(settings, "model") | dict(model),
        "benchmark": _declared(settings, "benchmark") | description | {"version": version},
        "view": _view(settings),
        "decoding": decoding,
        "plug_ins": settings.plug_in_options,
        "causes": _declared(settings, "questions") | {"prompt": template, "data": data},
    }
    # The trip through JSON makes the values equal to those that are read back from run.json.
    return Identity(**json.loads(json.dumps(parts)), items=items, prompts=prompts, delivery=list(delivery))


def _declared(settings: Settings, part: Binds) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in FIELDS if binds(name) == part}


def _view(settings: Settings) -> dict[str, Any]:
    if not settings.sees_footage:
        return {"frames": settings.frames, "video": False}
    view = _declared(settings, "view")
    if settings.sampler != "nested":
        del view["base_frames"]
    if settings.control in FRAME_CONTROLS:
        view |= {"control": settings.control, "seed": settings.seed}
    return view


def differences(before: Identity, after: Identity, allow: Collection[str] = ()) -> list[Difference]:
    """How two runs differ, except in what `allow` names. "model" and "view" each allow that whole part.

    A difference that only results from another is left out, such as other prompts that come from another seed.
    """
    found: dict[str, Difference] = {}
    for part in ("model", "benchmark", "view", "decoding", "plug_ins"):
        found |= _between(getattr(before, part), getattr(after, part), part)
    if (before.items, before.prompts) != (after.items, after.prompts):
        found |= _of_questions(before, after)
    else:
        found.pop("version", None)
    explains_delivery = any(
        difference.part in _DECIDE_DELIVERY or name in names_in(PromptSettings) for name, difference in found.items()
    )
    if before.delivery != after.delivery and not explains_delivery:
        found["delivery"] = Difference("delivery", before.delivery, after.delivery)
    sampling = found.get("sampling_seed")
    if sampling and (sampling.before, sampling.after) == (before.causes["seed"], after.causes["seed"]):
        # The sampling seed only took its default from --seed.
        found["seed"] = Difference("seed", sampling.before, sampling.after)
        del found["sampling_seed"]
    allowed = _allowed(allow) | {*before.unknown, *after.unknown}
    return [difference for name, difference in found.items() if name not in allowed and difference.part not in allowed]


def _between(before: Mapping[str, Any], after: Mapping[str, Any], part: str) -> dict[str, Difference]:
    names = (name for name in {**before, **after} if before.get(name) != after.get(name))
    return {name: Difference(name, before.get(name), after.get(name), part) for name in names}


def _of_questions(before: Identity, after: Identity) -> dict[str, Difference]:
    """Why the items or the prompts differ. If nothing accounts for it, the data or the code has changed."""
    causes = _between(before.causes, after.causes, "")
    if before.items == after.items or None in (before.causes["data"], after.causes["data"]):
        causes.pop("data", None)
    if causes or before.plug_ins != after.plug_ins or before.benchmark != after.benchmark:
        return causes
    if before.items != after.items:
        return {"data": Difference("data", before.items, after.items)}
    describe_other_footage = _footage(before) != _footage(after)
    return {} if describe_other_footage else {"prompts": Difference("prompts", before.prompts, after.prompts)}


def _footage(identity: Identity) -> tuple[bool, bool, bool]:
    """All that a prompt knows of the view: whether there is any footage, raw video or a lead-in."""
    return "decoder" in identity.view, identity.view["video"], bool(identity.view.get("lead_in"))


def _allowed(allow: Collection[str]) -> set[str]:
    """The names and the parts that may differ. The view's settings depend on each other, so one allows them all."""
    allowed = with_dependents(allow)
    if "model" in allowed:
        allowed.add("plug_ins")
    if any(binds(name) == "view" for name in allowed):
        allowed.add("view")
    return allowed


def changed_settings(before: Settings, after: Settings) -> set[str]:
    """The names whose values differ. Allowing these leaves the differences that no setting shows."""
    return set(_between(before.values(), after.values(), ""))


def in_words(found: Sequence[Difference]) -> str:
    return "; ".join(map(str, found))
