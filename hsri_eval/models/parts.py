"""Read a request's pictures and video from its messages."""

from hsri_eval.errors import InputError
from hsri_eval.records import Part, Picture, Request, Video


def media_in(request: Request) -> list[Picture | Video]:
    """The footage and the question's own pictures, in the order that they are shown."""
    return [part for message in request.messages for part in message.parts if not isinstance(part, str)]


def pictures_in(request: Request) -> list[Picture]:
    return [part for part in media_in(request) if isinstance(part, Picture)]


def through_last_medium(request: Request) -> tuple[Part, ...]:
    """Every part up to the last picture or video. Requests can share one pass over their media if these are equal."""
    parts = [part for message in request.messages for part in message.parts]
    while parts and isinstance(parts[-1], str):
        parts.pop()
    return tuple(parts)


def text_in(request: Request) -> str:
    return "".join(message.text for message in request.messages)


def text_before_endings(request: Request) -> str:
    """Endings are scored after a bare text, which has no place for a picture."""
    if media_in(request):
        raise InputError(f"Item {request.id} has pictures, which its endings cannot follow. Use --method generate.")
    return str(request.prompt)
