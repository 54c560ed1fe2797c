"""Where a question's own picture goes in a server's request."""

import pytest
from PIL import Image
from support.billing import CLAUDE_MODEL, claude_says
from support.chat_server import says

from frame_sampling import Window
from hsri_eval import Prompt, Request
from hsri_eval.engine.resolve import open_model
from hsri_eval.records import Picture, View
from hsri_eval.settings.flat import parse


@pytest.mark.parametrize(
    ("spec", "reply", "mark"),
    [
        ("openai:gpt-6.2-sol", says("A"), "prompt_cache_breakpoint"),
        (f"anthropic:{CLAUDE_MODEL}", claude_says("A"), "cache_control"),
    ],
)
def test_the_cached_prefix_ends_with_the_footage_and_not_with_the_questions_picture(server, spec, reply, mark):
    *frames, own = (Picture(str(time), time, Image.new("RGB", (32, 32))) for time in range(3))
    server.script(reply)
    model = open_model(parse({"model": spec, "base_url": server.url}))
    model.load()
    model.reply(Request("q", Prompt("Who?"), {}, view=View(Window(0, 2), tuple(frames)), pictures=(own,), shared="x"))
    parts = server.requests[0]["messages"][0]["content"]
    assert [mark in part for part in parts if part["type"] != "text"] == [False, True, False]
