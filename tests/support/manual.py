"""Read the manual's pages, and follow one as a reader would."""

import csv
import json
import random
import re
import shlex
from itertools import chain
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
HAND_WRITTEN = [page for page in PAGES if "`make docs` generates this page" not in page.read_text(encoding="utf-8")]
_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)


def blocks(page, *languages):
    """Each block's language, its code, and the output that the page shows right after it."""
    return [block for block in _BLOCK.findall(page.read_text(encoding="utf-8")) if block[0] in languages]


def commands(code):
    return [line for line in code.replace("\\\n", " ").splitlines() if line.strip()]


def lines_not_printed(shown, printed):
    """The lines of `shown` that `printed` lacks, in that order. A page may leave out lines, and wrap a sentence."""
    rest, missing = " ".join(printed.split()), []
    for line in shown.splitlines():
        if words := " ".join(line.split()):
            if found := re.search(rf"(?<!\S){re.escape(words)}(?!\S)", rest):
                rest = rest[found.end() :]
            else:
                missing.append(line)
    return missing


def follow(page, cli):
    """Run the page's blocks in order, in the current folder. Gives the shown output that was not printed."""
    missing = []
    for language, code, shown in blocks(page, "sh", "python", "yaml"):
        if language == "python":
            exec(code, {})
        elif language == "sh":
            printed = "".join(_run(line, cli) for line in commands(code))
            if absent := lines_not_printed(shown, printed):
                missing += [*absent, "The commands printed:", printed]
        elif named := re.match(r"# (\S+\.yaml)\n", code):
            Path(named[1]).write_text(code, encoding="utf-8")
    return "\n".join(missing)


def _run(line, cli):
    program, *words = shlex.split(line.replace("make demo", "hsri-eval demo"), comments=True)
    if "--read" in words:
        _fill_in(Path(words[words.index("--read") + 1]))
    if "people:forms" in words:
        _answer_forms(Path("forms"))
    expanded = [sorted(Path().glob(word)) if "*" in word else [word] for word in words]
    done = cli(*chain.from_iterable(expanded))
    assert (program, done.code) == ("hsri-eval", 1 if "# Exits with 1" in line else 0), f"{line}\n{done.err}"
    return done.out + done.err


def _fill_in(sheet):
    """A reviewer who finds no choice and no right answer in any reply."""
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    verdict = {"right": "no"} if "right" in rows[0] else {"chose": "none"}
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(row | verdict for row in rows)


def _answer_forms(folder):
    """Simulated people. Each item has an answer that they favour, so they agree more often than by chance."""
    for page in folder.glob("person-*.html"):
        form = json.loads(re.search(r'type="application/json">(.*?)</script>', page.read_text(encoding="utf-8"))[1])
        answers = []
        for question in form["questions"]:
            keys = [key for key, _ in question["options"]]
            favoured = random.Random(question["id"]).choice(keys)
            key = random.Random(f"{form['person']} {question['id']}").choice([*keys, *[favoured] * 10])
            answers.append({"item": question["id"], "reply": f"({key})", "seconds": 10.0})
        saved = {"kind": "hsri-eval answers", "form": form["id"], "person": form["person"], "answers": answers}
        page.with_suffix(".json").write_text(json.dumps(saved), encoding="utf-8")
