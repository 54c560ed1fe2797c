"""Read the tables back from the terminal, the page, LaTeX and CSV, as a person would see them."""

import csv
import re
from dataclasses import dataclass, field
from html.parser import HTMLParser
from itertools import groupby, takewhile


@dataclass(frozen=True)
class Cell:
    text: str
    bold: bool = False


@dataclass
class Table:
    """Each row maps a column's heading to its cell. `lead` is what stands before the title."""

    title: str
    rows: list[dict[str, Cell]] = field(default_factory=list)
    notes: str = ""
    lead: str = ""

    def row(self, name):
        """The one row whose first cell begins with this name."""
        found = [row for row in self.rows if re.match(rf"{re.escape(name)}(?![\w-])", next(iter(row.values())).text)]
        assert len(found) == 1, f"{self.title!r} has {len(found)} rows called {name!r}"
        return found[0]


def titled(tables, start):
    found = [table for table in tables if table.title.startswith(start)]
    assert found, f"no table is called {start!r} among {[table.title for table in tables]}"
    return found


def _tidy(text):
    return " ".join(text.split())


def _characters(line):
    """Each character of a terminal's line, and whether it is bold."""
    characters, bold = [], False
    for piece in re.split(r"(\x1b\[[?\d;]*[a-zA-Z])", line):
        if not piece.startswith("\x1b"):
            characters += [(character, bold) for character in piece]
        elif piece.endswith("m"):
            bold = "1" in piece[2:-1].split(";")
    return characters


def _text(characters):
    return "".join(character for character, _ in characters)


def read_terminal(output):
    """The output must have its colour codes: they show the bold figures, and where each heading's column ends."""
    lines = [_characters(line) for line in output.splitlines()]
    blocks = [list(block) for is_filled, block in groupby(lines, bool) if is_filled]
    return [_terminal_table(block) for block in blocks]


def _terminal_table(lines):
    headlines = [*map(_text, takewhile(lambda line: all(bold for _, bold in line), lines))] or [""]
    lead, title, lines = " ".join(headlines[:-1]), headlines[-1], lines[len(headlines) - 1 :]
    rule = next((place for place, line in enumerate(lines) if set(_text(line)) == {"─"}), None)
    if rule is None:
        return Table(title, notes=" ".join(map(_text, lines[1:])), lead=lead)
    spans = [found.span() for found in re.finditer("b+", "".join("b" if bold else " " for _, bold in lines[rule - 1]))]
    heads = [_tidy(" ".join(_text(line[start:end]) for line in lines[1:rule])) for start, end in spans]

    def is_in_the_body(line):
        return len(line) == len(lines[rule]) and all(line[end][0] == " " for _, end in spans[:-1])

    body, rows = list(takewhile(is_in_the_body, lines[rule + 1 :])), []
    for line in body:
        if line[0][0] != " ":
            rows.append({head: [] for head in heads})
        for head, (start, end) in zip(heads, spans, strict=True):
            rows[-1][head] += [*line[start:end], (" ", False)]
    cells = [
        {head: Cell(_tidy(_text(part)), any(bold for _, bold in part)) for head, part in row.items()} for row in rows
    ]
    return Table(title, cells, " ".join(map(_text, lines[rule + 1 + len(body) :])), lead)


@dataclass
class Element:
    tag: str
    attributes: dict[str, str]
    children: list = field(default_factory=list)

    @property
    def text(self):
        return "".join(child if isinstance(child, str) else child.text for child in self.children)

    def find(self, *tags, having=""):
        """The elements below this one that have one of the tags, and the class or id that is asked for."""
        for child in self.children:
            if isinstance(child, Element):
                names = ["", child.attributes.get("id"), *(child.attributes.get("class") or "").split()]
                if child.tag in tags and having in names:
                    yield child
                yield from child.find(*tags, having=having)


class _Tree(HTMLParser):
    def __init__(self):
        super().__init__()
        self.unclosed = [Element("document", {})]

    def handle_starttag(self, tag, attrs):
        element = Element(tag, dict(attrs))
        self.unclosed[-1].children.append(element)
        if tag not in ("meta", "link", "input", "br", "img"):
            self.unclosed.append(element)

    def handle_endtag(self, tag):
        if self.unclosed[-1].tag == tag:
            self.unclosed.pop()

    def handle_data(self, data):
        self.unclosed[-1].children.append(data)


def read_page(path):
    tree = _Tree()
    # The charts are most of a page, and slow to parse.
    tree.feed(re.sub(r"<svg.*?</svg>", "", path.read_text(encoding="utf-8"), flags=re.DOTALL))
    return tree.unclosed[0]


def tables_in(element):
    tables = []
    for card in element.find("div", "details", having="card"):
        for table in card.find("table"):
            heads = [_tidy(head.text) for head in table.find("th")]
            lines = [
                [Cell(_tidy(cell.text), any(cell.find("b"))) for cell in row.find("td")] for row in table.find("tr")
            ]
            rows = [dict(zip(heads, line, strict=True)) for line in lines if line]
            notes = " ".join(note.text for note in card.find("p", "pre"))
            tables.append(Table(_tidy(next(card.find("h3", "summary")).text), rows, notes))
    return tables


def tiles_in(element):
    """The large figures that open a run's scores: each heading, and the words under it."""
    tiles = next(element.find("dl", having="tiles")).find("div")
    return {
        _tidy(next(tile.find("dt")).text): " ".join(_tidy(part.text) for part in tile.find("b", "span", "small"))
        for tile in tiles
    }


def _from_latex(text):
    text = text.replace(r"\makebox[1em][l]", "")
    text = re.sub(r"\\(?:begin|end)\{tabular\}(?:\[.\]\{@\{\}.@\{\}\})?|\\\\", " ", text)
    for code, character in {r"\pm": "±", r"\textperiodcentered": "·", r"\dagger": "†", r"\dag": "†"}.items():
        text = text.replace(code, character)
    return _tidy(re.sub(r"\\[a-z]+|[\\{}$^]", "", text))


def read_latex(path):
    """A table that continues with further columns is read as one."""
    tables = []
    for source in path.read_text(encoding="utf-8").split(r"\end{table*}")[:-1]:
        title, _, notes = _from_latex(re.search(r"\\caption(.*)", source)[1]).partition(". ")
        head, body = re.search(r"\\toprule\n(.*)\\midrule\n(.*)\\bottomrule", source, re.DOTALL).groups()
        heads = [*map(_from_latex, head.split(" & "))]
        rows, above = [], {}
        for line in body.splitlines():
            if r"\multicolumn" in line:
                above = {"model": Cell(_from_latex(line.partition(r"\itshape")[2]))}
            elif " & " in line:
                texts = [(_from_latex(cell), r"\textbf" in cell) for cell in line.split(" & ")]
                cells = [Cell("–" if text == "--" else text, bold) for text, bold in texts]
                # Names that repeat stand above their rows, and the rows at the foot have none.
                above = {} if cells[0].text in ("chance", "n") else above
                rows.append(above | dict(zip(heads, cells, strict=True)))
        if title.endswith(", continued."):
            tables[-1].rows = [left | right for left, right in zip(tables[-1].rows, rows, strict=True)]
        else:
            tables.append(Table(title, rows, notes))
    return tables


def read_csv(path):
    """Numbers as floats, and an empty field as None."""

    def value(text):
        try:
            return float(text)
        except ValueError:
            return text or None

    with path.open(encoding="utf-8-sig", newline="") as file:
        return [{name: value(text) for name, text in row.items()} for row in csv.DictReader(file)]
