"""Check that a chat template passes on all that we send, and adapt the template where that loses nothing."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from hsri_eval.errors import Halt, InputError

Turns = list[dict[str, Any]]
"""Messages in transformers' form. A picture or a video is a part with nothing but its type."""
Render = Callable[[Turns], str]

# Each piece of a test conversation is one word that any tokenizer preserves and no template contains.
_SYSTEM, _OPENING, _QUESTION, _REPLY, _REASK = "quince", "walnut", "radish", "turnip", "almond"
_LABELS = ("sorrel", "fennel")
_PRINTED_PART = re.compile(r"""['"]type['"]: ?['"]text['"]""")
_NO_SYSTEM = "Leave out --system, and put its words at the start of a --prompt template."
_FRAMES_FIRST = "Use a --prompt template that starts with {{ frames }}, and gives them no labels."
_PRELUDE = """\
{%- set ours = namespace(messages=[], text="") -%}
{%- for message in messages -%}
  {%- set ours.text = "" -%}
  {%- for part in message.content -%}
    {%- set ours.text = ours.text ~ (part.text if part.type == "text" else markers.get(part.type, "")) -%}
  {%- endfor -%}
  {%- set kinds = message.content | map(attribute="type") | list -%}
  {%- if message.role in roles_as_text -%}
    {%- set content = ours.text -%}
  {%- elif kinds[0] == "text" and kinds | select("in", markers) | list -%}
    {%- set content = [{"type": "text", "text": ours.text}] -%}
  {%- else -%}
    {%- set content = message.content -%}
  {%- endif -%}
  {%- set ours.messages = ours.messages + [{"role": message.role, "content": content}] -%}
{%- endfor -%}
{%- set messages = ours.messages %}
"""


@dataclass(frozen=True, order=True)
class Layout:
    """The shape of a request. `opening` is text before the footage. `pictures` is 0, 1, or 2 for any larger number."""

    pictures: int = 0
    video: bool = False
    opening: bool = False
    labels: bool = False
    system: bool = False
    reask: bool = False

    def turns(self) -> Turns:
        parts = [_text(_OPENING)] if self.opening else []
        if self.video:
            parts.append({"type": "video"})
        for label in _LABELS[: self.pictures]:
            parts += [_text(label), {"type": "image"}] if self.labels else [{"type": "image"}]
        turns = [_turn("system", _text(_SYSTEM))] if self.system else []
        turns.append(_turn("user", *parts, _text(_QUESTION)))
        if self.reask:
            turns += [_turn("assistant", _text(_REPLY)), _turn("user", _text(_REASK))]
        return turns


def check(render: Render, layouts: Iterable[Layout]) -> None:
    for layout in sorted(layouts, key=lambda layout: (layout.reask, layout)):
        if found := problem(render, layout):
            advice = " It takes no second turn, so leave out --reask." if layout.reask else ""
            raise InputError(f"The model's chat template {found}{advice}")


def problem(render: Render, layout: Layout) -> str | None:
    """Say what the template does wrong with a request of this layout and how to avoid it, or return None."""
    turns = layout.turns()
    words_alone = [_turn(turn["role"], *filter(_is_text, turn["content"])) for turn in turns]
    try:
        shown, blind = render(turns), render(words_alone)
    except (Halt, InputError):
        raise
    except Exception as error:  # A template can raise anything.
        return f"fails on this run's messages: {error} {_NO_SYSTEM if layout.system else ''}".rstrip()
    if _PRINTED_PART.search(shown):
        return "prints a message's parts as a list, in place of their text."
    if layout.system and _SYSTEM not in shown:
        return f"drops the system message. {_NO_SYSTEM}"
    # Some templates give the system message a place of their own, such as the last turn.
    parts = [part for turn in turns if turn["role"] != "system" for part in turn["content"]]
    words = [part["text"] for part in parts if _is_text(part)]
    any_word = "|".join(words)
    if re.findall(any_word, shown) != words:
        return "drops or reorders some of a message's text."
    medium = "video" if layout.video else "image"
    places = {sum(map(_is_text, parts[:index])) for index, part in enumerate(parts) if not _is_text(part)}
    if places and len(shown) <= len(blind):
        return f"leaves out the {medium}, so it would run blind."
    gaps, blind_gaps = re.split(any_word, shown), re.split(any_word, blind)
    if any(len(gaps[place]) <= len(blind_gaps[place]) for place in places):
        return f"moves each {medium} away from the words around it. {_FRAMES_FIRST}"
    return None


def adapted(template: str, renderer: Callable[[str], Render], tokenizer: Any) -> str:
    """The template, with a prelude that converts the messages if it needs them in another form.

    The prelude passes a role's content as a string if the template needs that. If the template would move footage ahead
    of the text, the prelude writes the template's marker for that footage into the text.
    """
    original = renderer(template)
    roles = []
    for role, layout in (("system", Layout(system=True)), ("assistant", Layout(reask=True))):
        if problem(original, layout) and not problem(renderer(_with_prelude(template, [role], {})), layout):
            roles.append(role)
    markers = {}
    for kind, layout in (("image", Layout(2, opening=True, labels=True)), ("video", Layout(video=True, opening=True))):
        for marker in _markers(original, kind) if problem(original, layout) else []:
            render = renderer(_with_prelude(template, [], {kind: marker}))
            if not problem(render, layout) and _keeps_tokens(tokenizer, marker, original, render, layout):
                markers[kind] = marker
                break
    return _with_prelude(template, roles, markers) if roles or markers else template


def _markers(render: Render, kind: str) -> list[str]:
    """Each text that the template may be writing for a picture or a video, if adding one changes nothing else.

    There are several where a marker starts or ends like its neighbour: in `<image><end>` it could be `image><`. Those
    nearest to the message's words come first, since the prelude puts a marker among the words.
    """
    try:
        none, one, two = (render([_turn("user", *[{"type": kind}] * count, _text(_QUESTION))]) for count in range(3))
    except Exception:
        return []
    markers = []
    for start in sorted(range(len(none) + 1), key=lambda start: abs(start - none.find(_QUESTION))):
        before, marker, after = none[:start], one[start : start + len(one) - len(none)], none[start:]
        if (one, two) == (before + marker + after, before + 2 * marker + after):
            markers.append(marker)
    return markers


def _keeps_tokens(tokenizer: Any, marker: str, original: Render, adapted: Render, layout: Layout) -> bool:
    """Whether the marker has a control token, and the adapted prompt has all the published prompt's marks and no more.

    A mark is a token that was added to the vocabulary. A mark that is cut in two looks much the same as text, but the
    model gets its letters.
    """
    added = {number: token for number, token in tokenizer.added_tokens_decoder.items() if token.content.strip()}

    def marks(text: str) -> Counter[int]:
        return Counter(number for number in tokenizer.encode(text, add_special_tokens=False) if number in added)

    has_control_token = any(added[number].special for number in marks(marker))
    return has_control_token and marks(adapted(layout.turns())) == marks(original(layout.turns()))


def _with_prelude(template: str, roles_as_text: list[str], markers: Mapping[str, str]) -> str:
    given = {"roles_as_text": roles_as_text, "markers": markers}
    values = "".join(f"{{%- set {name} = {json.dumps(value, ensure_ascii=False)} -%}}" for name, value in given.items())
    return values + _PRELUDE + template


def _turn(role: str, *parts: dict[str, str]) -> dict[str, Any]:
    return {"role": role, "content": list(parts)}


def _text(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}


def _is_text(part: dict[str, str]) -> bool:
    return part["type"] == "text"


def escape_control_tokens(text: str, control_tokens: Iterable[str]) -> str:
    """Put a space in each control token, so that "<image>" or an end-of-turn mark in a transcript stays plain text."""
    for token in control_tokens:
        text = text.replace(token, f"{token[0]} {token[1:]}")
    return text
