"""Blank out what is not the reply's own prose. Every character keeps its place, so a span is also one of the reply."""

import re
from collections.abc import Mapping

_PLAIN_CHARACTERS: Mapping[int, int | str] = {
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},  # full-width ASCII
    **{code: " " for code in (*range(0x20), 0x7F, 0xA0, 0x200B, 0x202F, 0x3000, 0xFEFF) if code != ord("\n")},
    **str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u2022\u3002\u3001\u3010\u3011", "''\"\"---.,[]"),
}
_THINKING = re.compile(
    r"[<\[\u25c1](?P<slash>/?)(?:think|thinking|thought|reasoning|scratchpad)[>\]\u25b7]|<\|channel\|>analysis|"
    r"(?P<final><\|channel\|>final|assistantfinal)",  # gpt-oss, with and without its special tokens
    re.I,
)
_STRUCK_OUT = re.compile(r"~~[^~\n]{1,200}~~")
_ARROW = re.compile(r"[=-]>|[\u2192\u21d2]")
_ANSWER_OPENS = re.compile(r"<(?:answer|conclusion)>|<\|begin_of_box\|>|\\boxed\{", re.I)
# A JSON field that follows another starts a new sentence, so that its name is no part of the value before it.
_JSON_FIELD = re.compile(r",(?=\s{0,20}\"\w{1,30}\"\s?:)")
_CLOSING_TAG = re.compile(r"</\w{1,20}>|<br ?/?>|<\|end_of_box\|>")
_MARKUP = re.compile(
    r"```\w{0,12}|<\|\w{1,30}\|>|<(?:[a-z]|[A-Z]\w)\w{0,20}>|\\[a-zA-Z]{1,12}|\\[()\[\]]|[*_`$#{}<>|\"\\]|(?<!\w)'|'(?!\w)"
)


def strip_markup(reply: str) -> tuple[str, bool]:
    """The reply without thinking blocks, Markdown, LaTeX, tags and quotes, and whether it ends while thinking."""
    text, unfinished = _strip_thinking(reply.translate(_PLAIN_CHARACTERS))
    text = _ANSWER_OPENS.sub(lambda match: "answer:".ljust(len(match[0])), text)
    text = _STRUCK_OUT.sub(lambda match: " " * len(match[0]), text)
    text = _ARROW.sub(lambda match: ":".ljust(len(match[0])), text)
    text = _JSON_FIELD.sub("\n", text)
    text = _CLOSING_TAG.sub(lambda match: "\n".ljust(len(match[0])), text)
    return _MARKUP.sub(lambda match: " " * len(match[0]), text), unfinished


def _strip_thinking(text: str) -> tuple[str, bool]:
    kept: list[str] = []
    done = 0
    thinking = False
    for tag in _THINKING.finditer(text):
        closes = bool(tag["slash"] or tag["final"])
        # Chat templates often put the opening tag in the prompt, so a closing tag needs no partner.
        prose = "" if closes or thinking else text[done : tag.start()]
        kept.append(prose.ljust(tag.end() - done))
        done, thinking = tag.end(), not closes
    kept.append(" " * (len(text) - done) if thinking else text[done:])
    return "".join(kept), thinking
