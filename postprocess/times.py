"""Find the times that a text mentions, without deciding whether the text gives them as its answer."""

import re
from dataclasses import dataclass
from decimal import Decimal

from postprocess.markup import strip_markup
from postprocess.spans import TimeSpan

_UNDER_TWENTY = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"),
    *("thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_VALUES = {word: n for n, word in enumerate(_UNDER_TWENTY)} | {word: 20 + 10 * n for n, word in enumerate(_TENS)}
_DIGIT_WORD = rf"(?:{'|'.join(_UNDER_TWENTY[:10])})\b"
_UNDER_100 = rf"(?:(?:{'|'.join(_TENS)})\b(?:[ -]{_DIGIT_WORD})?|(?:{'|'.join(_UNDER_TWENTY)})\b)"
_IN_WORDS = rf"(?:(?:a|{_DIGIT_WORD}) hundred(?: (?:and )?{_UNDER_100})?|{_UNDER_100})(?: point(?: {_DIGIT_WORD})+)?"
_NUMBER = rf"(?>(?:\d{{1,9}}(?:\.\d{{1,20}})?|{_IN_WORDS})(?: and a half)?)"
_UNIT = r"(?:milliseconds?|ms|hours?|hrs?|h|minutes?|mins?|m|seconds?|secs?|s|秒)(?![a-z])"
_CLOCK = r"(?:\d\d:[0-5]\d:[0-5]\d,\d{3}|\d{1,3}(?::[0-5]\d){1,2}(?:\.\d{1,9})?)"
_LARGER_PART = rf"{_NUMBER}[ -]?(?:hours?|hrs?|h|minutes?|mins?|m)(?![a-z]),? ?(?:and )?"
_TIME = (
    r"(?<![a-z\d.])(?<!\d[:,/'])"
    rf"(?>{_CLOCK}(?: ?(?:seconds|s)\b)?|(?:{_LARGER_PART}){{1,2}}{_NUMBER} ?(?:seconds?|secs?|s)\b|"
    rf"{_NUMBER}(?:[ -]{{0,3}}{_UNIT})?)(?![a-z\d%]|[:.,/']\d)"
)
_ABOUT = r"(?:(?:about|around|approximately|approx\.|roughly|the|seconds?|time|timestamp|t ?=|~) *){0,3}"
_START, _END = rf"{_ABOUT}<?(?P<start>{_TIME})>?(?: mark)?", rf"{_ABOUT}<?(?P<end>{_TIME})>?(?: mark)?"
_LENGTH = rf"{_ABOUT}(?P<length>{_TIME})"
_LABEL = r"(?: (?:time(?:stamp)?|sec(?:ond)?s?|s))?(?: ?\((?:s|seconds)\))?\s{0,9}(?:[:=]|at|is|from)?\s{0,9}"
_STARTS = rf"\b(?:start(?:s|ed|ing)?|begin(?:s|ning)?|began|from){_LABEL}"
_ENDS = rf"\b(?:end(?:s|ed|ing)?|stop(?:s|ped|ping)?|finish(?:es|ed|ing)?|until|to(?= *:)){_LABEL}"
_LASTS = rf"\b(?:for|last(?:s|ed|ing)(?: for)?|duration(?: of)?|length(?: of)?){_LABEL}"
_GAP = r"(?:(?!\b(?:start|begin|from|at)\b)[^\d\0]){0,80}?"
_SPAN_FORMS = tuple(
    re.compile(form, re.I)
    for form in (
        rf"\bbetween +{_START} +and +{_END}",
        rf"(?:{_STARTS})?{_START}[ \]]*(?:to|-+|~|until|till|through|up to)[ \[]*{_END}",
        rf"(?:{_STARTS}|\bat +(?=[^\n]{{1,90}}until)){_START}{_GAP}{_ENDS}{_END}",
        rf"(?:{_STARTS}|\bat +){_START}{_GAP}{_LASTS}{_LENGTH}",
        rf"\bfor +{_LENGTH},? +{_STARTS}{_START}",
        rf"[\[(\x01]\s*{_START}\s*,\s*{_END}\s*[\])]",
        rf"\bthe first +(?P<end>{_NUMBER} {_UNIT})",
    )
)
_LONE = re.compile(rf"(?P<at>\b(?:at|around|timestamp|time)\b[ :=]*{_ABOUT})?<?(?P<start>{_TIME})>?(?: mark)?", re.I)
_PART = re.compile(rf"({_NUMBER})[ -]*({_UNIT})?", re.I)
_COUNTED_BEFORE = re.compile(
    r"\b(?:(?:frame|image|picture)s?(?: (?:numbers?|ind(?:ex|ices)|ids?))?[ :=\[(]*(?:(?:from|between) +)?|"
    r"(?:turn|step|line|score|rating|confidence|id|scale of)s?[ :=]*(?:is +|of +)?)\Z",
    re.I,
)
_COUNTED_AFTER = re.compile(
    r" *(?:%|percent|fps|"
    r"(?:social |such )?(?:frame|image|time|error|mistake|moment|instance|turn|word|span)s?\b|people)",
    re.I,
)
_NUMBERED = re.compile(r"\b(?:error|mistake|span|segment|moment|event|instance|person|user|speaker) +\Z", re.I)
_LIST_NUMBER = re.compile(r"^ *\(?\d{1,2}[.)](?= +\S)", re.M)
_SIGN = re.compile(r"(?:\A *|from +|[\[:\x01] *)-\Z", re.I)


@dataclass(frozen=True)
class Mention:
    """A span or a lone time at `first:last` of a text. It `has_unit` if it has a unit or is a clock time."""

    first: int
    last: int
    span: TimeSpan
    has_unit: bool
    is_lone: bool = False
    follows_at: bool = False


def plain_text(reply: str) -> str:
    """The reply without markup or list numbers, and with hyphens for arrows. No character moves."""
    text = re.sub(r"-{1,2}>|=>|[\u2192\u2010-\u2012]", lambda arrow: "-" * len(arrow[0]), reply)
    text = strip_markup(text)
    # In "[12,15]", the comma is no decimal mark.
    text = re.sub(r"(?<=\[)([\d.:]+),(?=[\d.:]+\])", r"\1-", text)
    return _LIST_NUMBER.sub(lambda number: " " * len(number[0]), text)


def find_times(text: str) -> tuple[list[Mention], str]:
    """The times of a `plain_text` in order, and that text with NUL for each time, frame number and count.

    Digits that remain in the text could not be read.
    """
    found = []
    rest = text
    for form in (*_SPAN_FORMS, _LONE):
        characters = list(rest)
        for match in form.finditer(rest):
            first = match.start()
            if not _is_count(text, match):
                if not (mention := _mention(text, match)):
                    continue
                found.append(mention)
                first = mention.first
            characters[first : match.end()] = "\0" * (match.end() - first)
        rest = "".join(characters)
    return sorted(found, key=lambda mention: mention.first), rest


def _is_count(text: str, match: re.Match[str]) -> bool:
    times = [time for name, time in match.groupdict().items() if name != "at"]
    if any(_unit(time) for time in times):
        return False
    before = text[max(0, match.start() - 40) : match.start()]
    is_name = match.re is _LONE and not match["at"] and (_NUMBERED.search(before) or not re.search(r"\d", match[0]))
    return bool(is_name or _COUNTED_BEFORE.search(before) or _COUNTED_AFTER.match(text, match.end()))


def _mention(text: str, match: re.Match[str]) -> Mention | None:
    """None if the match can be read in two ways, as "1:05-10" and "30 to 1 minute" can."""
    said = match.groupdict()
    first, last = said.get("start", "0"), said.get("end") or said.get("length") or said["start"]
    start, end = _seconds(first), _seconds(last)
    if "length" in said:
        end += start
    elif _unit(first) not in ("", "s") and not _unit(last):
        return None
    elif not _unit(first) and _unit(last) in ("h", "m", "ms"):
        start = _seconds(f"{first} {_unit(last)}")
        if start > end:
            return None
    position = match.start()
    if (
        _SIGN.search(text[max(0, position - 40) : position])
        and text[position].isdigit()
        and not re.search(r"\n *-\d", text)
    ):
        start, end, position = -start, -end if match.re is _LONE else end, position - 1
    has_unit = bool(_unit(first) or _unit(last))
    return Mention(position, match.end(), (float(start), float(end)), has_unit, match.re is _LONE, bool(said.get("at")))


def _unit(time: str) -> str:
    """One of "h", "m", "s" and "ms"; "clock" for a time of several parts; or "" for a bare number."""
    parts = _PART.findall(time)
    if ":" in time or len(parts) > 1:
        return "clock"
    unit: str = parts[0][1].lower().replace("秒", "s")
    return "ms" if unit.startswith(("ms", "milli")) else unit[:1]


def _seconds(time: str) -> Decimal:
    """Decimal keeps 1:02.3 equal to 62.3."""
    if ":" in time:
        fields = re.sub(r"[ a-zA-Z]", "", time).replace(",", ".").split(":")
        return sum((Decimal(field) * 60**power for power, field in enumerate(reversed(fields))), Decimal())
    sizes = {"h": Decimal(3600), "m": Decimal(60), "ms": Decimal("0.001")}
    return sum((_number(part[1]) * sizes.get(_unit(part[0]), 1) for part in _PART.finditer(time)), Decimal())


def _number(said: str) -> Decimal:
    said, half, _ = said.lower().partition(" and a half")
    if not said[0].isdigit():
        whole, _, fraction = said.partition(" point ")
        value = 0
        for word in re.findall(r"\w+", whole):
            value = max(value, 1) * 100 if word == "hundred" else value + _VALUES.get(word, 0)
        said = f"{value}.{''.join(str(_VALUES[word]) for word in fraction.split())}"
    return Decimal(said) + Decimal("0.5" if half else 0)
