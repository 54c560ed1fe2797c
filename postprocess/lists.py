"""Replies that go down a list of options, with a verdict on each line or in a heading above several."""

import re
from collections.abc import Iterator, Sequence

from postprocess.mentions import Mention

_BULLET = re.compile(r"[ +-]*(?:\[[ xX]\] +|[^\w\s\0]{1,2} +)?(?:[0-9][.)] +)?[ (\[]*")
_TICKED = re.compile(r"(?P<no>\[ \]|[\u2610\u2717\u2718\u274c])|\[[xX]\]|[\u2611\u2713\u2714\u2705]")
_LINE = re.compile(r"^.*$", re.M)
_EDGE = 200  # characters of a line that can hold its verdict; the bound keeps reading linear
_FITTING = r"(?:appl(?:y|ies|icable)|relevant|involved?|involves|present|correct|selected|chosen|central|fits?)"
_YES = rf"(?:yes|(?:\w+ly )?{_FITTING}(?: \w+ly| well| best| here)?|my (?:answer|choice)|[\u2713\u2714\u2705])"
_NO = (
    rf"(?:(?:(?:do|does|is|are) ?)?(?:not|n't) (?:\w+ ){{0,2}}?{_FITTING}|irrelevant|incorrect|absent|ruled out|"
    r"eliminated|excluded|rejected)"
)
_VERDICT = rf"(?:(?P<no>(?:no|wrong|n/a|unlikely|{_NO}(?: here)?|[\u2717\u2718\u274c]))|{_YES})"
_AT_ONCE = re.compile(rf"[ ):=?-]{{1,12}}(?:{_VERDICT}|(?P<false>false)|true)(?! ?\w)", re.I)
_IN_A_CELL = re.compile(rf"\|[ *]*{_VERDICT}(?! ?\w)", re.I)
_AT_THE_END = re.compile(
    rf"(?:[.!:;\n(\u2190-]|\A) *(?:so,? )?(?:(?:this|it|that)(?: option| one| attribute)? )?(?:is )?{_VERDICT}\W*\Z",
    re.I,
)
_RULES_OUT = re.compile(
    rf"\b{_NO}|n't (?:\w+ )?{_FITTING}|\bless (?:\w+ )?{_FITTING}|\bwrong (?:answer|option)|\bwhy not\b", re.I
)
_PUTS_FORWARD = re.compile(rf"\b(?:{_FITTING}|answers?)\b", re.I)
_ONLY_LOOKS = re.compile(
    r"\b(?:let|each|all|whether|which|if|check\w*|consider\w*|analy\w+|examin\w+|evaluat\w+|defin\w+|possibl\w+|"
    r"potential\w*|may|might|could|not|no|other\w*|format|from)\b|n't",
    re.I,
)


def list_verdicts(reply: str, frame: str, mentions: Sequence[Mention]) -> dict[int, bool | None]:
    """For each mention that heads a line, by its start: whether it is marked right or wrong, if it is marked."""
    verdicts: dict[int, bool | None] = {}
    heading: bool | None = None
    for head, start, end in _blocks(reply, frame, {mention.start: mention for mention in mentions}):
        if head:
            own = _verdict(reply, frame, start, head, end)
            verdicts[head.start] = heading if own is None else own
        else:
            heading = _heading(frame[max(start, end - _EDGE) : end]) if _is_heading(reply, frame, start, end) else None
    return verdicts


def _blocks(reply: str, frame: str, mentions: dict[int, Mention]) -> Iterator[tuple[Mention | None, int, int]]:
    """Each line that a mention heads, with the lines that continue it, and each other line that has text."""
    block: tuple[Mention | None, int, int] | None = None
    for line in _LINE.finditer(frame):
        start, end = line.span()
        bullet = _BULLET.match(frame, start, end)
        head = mentions.get(bullet.end()) if bullet else None
        if block and block[0] and not head and line[0].strip() and not _is_heading(reply, frame, start, end):
            block = (block[0], block[1], end)
            continue
        if block:
            yield block
        block = (head, start, end) if line[0].strip() else None
    if block:
        yield block


def _is_heading(reply: str, frame: str, start: int, end: int) -> bool:
    written = reply[start:end].strip()
    is_bold = written.startswith("**") and written.endswith("**") and not frame[max(0, start - 2) : start].strip()
    return written.startswith("#") or frame[start:end].rstrip().endswith(":") or is_bold


def _heading(line: str) -> bool | None:
    last = re.split(r"[.!?;] ", line.strip())[-1]
    if _RULES_OUT.search(last.rpartition(", ")[2]):
        return False
    return True if _PUTS_FORWARD.search(last) and not _ONLY_LOOKS.search(last) else None


def _verdict(reply: str, frame: str, line: int, head: Mention, end: int) -> bool | None:
    start = head.end
    near = min(end, start + _EDGE)
    found = (
        _TICKED.search(frame, line, head.start)
        or _AT_ONCE.match(frame, start, near)
        or _IN_A_CELL.search(reply, start, near)
        or _AT_THE_END.search(frame, max(start, end - _EDGE), end)
    )
    return found and not (found["no"] or found.groupdict().get("false"))
