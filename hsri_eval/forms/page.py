"""A person's page: one file that needs no network. It is made from requests, which hold no gold."""

from collections.abc import Sequence
from typing import TypedDict

from jinja2 import Environment, PackageLoader, StrictUndefined

from hsri_eval.models.media import data_url
from hsri_eval.records import Part, Picture, Request


class Question(TypedDict):
    """A request, as the page's script reads it. Each part is a kind ("text", "image" or "video") and its content."""

    id: str
    messages: list[list[tuple[str, str]]]
    options: list[tuple[str, str]]
    multiple: bool


def question_of(request: Request) -> Question:
    return Question(
        id=request.id,
        messages=[[*map(_part, message.parts)] for message in request.messages],
        options=[*request.options.items()],
        multiple=request.multiple,
    )


def _part(part: Part) -> tuple[str, str]:
    if isinstance(part, str):
        return "text", part
    return "image" if isinstance(part, Picture) else "video", data_url(part, "jpeg")


def render(form_id: str, person: int, questions: Sequence[Question], notice: str) -> str:
    environment = Environment(loader=PackageLoader("hsri_eval.forms"), autoescape=True, undefined=StrictUndefined)
    form = {"id": form_id, "person": person, "questions": questions}
    return environment.get_template("form.html").render(form=form, notice=notice)
