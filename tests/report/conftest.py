import json
import re
import shutil
import subprocess
from dataclasses import replace
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from support.fakes import gold_reply, hellaswag_rows, stand_in, write_lines
from support.pages import read_held

import hsri_eval
from hsri_eval.records import Reply

HOSTILE = '</script><img src=x onerror="window.attacked=1"><!-- & {{ 7*7 }} $x$'


class Watcher(hsri_eval.Model):
    """Right whenever it is shown anything, and silent otherwise, so that every score is known beforehand."""

    takes = frozenset({"images", "video"})

    def __init__(self, name, settings):
        super().__init__(name, settings)
        self.notes = {
            "device": "cuda:7",
            "reuse": {"images": {"used": "a shared prefix", "turned_down": ["/odd/file"]}},
        }

    def reply(self, request):
        return Reply(" ".join(f"({key})" for key in self.gold[request.id]) if request.view else "")


@pytest.fixture(scope="session")
def watch(demo_data):
    """Call `evaluate` or `sweep` on the demo data with a Watcher."""
    Watcher.gold = {item.id: item.gold for item in hsri_eval.load_items("hsri", data=demo_data)}

    def call(function, model, out, **settings):
        with pytest.MonkeyPatch.context() as patch:
            stand_in(patch, Watcher)
            return function("hsri", model, out, data=demo_data, extractor="rules", **settings)

    return call


@pytest.fixture(scope="session")
def seen(watch, tmp_path_factory):
    return watch(hsri_eval.evaluate, "toy:/secret/place/watcher", tmp_path_factory.mktemp("seen"), frames=2, limit=3)


@pytest.fixture(scope="session")
def swept(watch, tmp_path_factory):
    models = ["toy:/secret/one/$x^{$", "toy:/secret/two/$x^{$"]
    out = tmp_path_factory.mktemp("swept")
    return watch(hsri_eval.sweep, models, out, frames="0,2,video", tasks="pre_condition", controls="shuffled")


@pytest.fixture(scope="session")
def scripted(demo_data, tmp_path_factory):
    """Call `evaluate` or `sweep` with a model that is right on the `share(name, request)` of each group of items."""
    items = {item.id: item for item in hsri_eval.load_items("hsri", data=demo_data)}
    by_task = sorted(items, key=lambda name: (items[name].task, items[name].cluster))
    places = {name: place for place, name in enumerate(by_task)}

    def call(function, models, share, **settings):
        class Scripted(hsri_eval.Model):
            takes = frozenset({"images"})

            def reply(self, request):
                item, name = items[request.id], self.settings.model.partition(":")[2]
                gold = [key for key, text in request.options.items() if text in map(item.options.get, item.gold)]
                if places[item.id] * 5 % 12 < 12 * share(name, request):
                    return Reply(gold_reply(replace(item, gold=gold)))
                return Reply(next(f"({key})" for key in request.options if key not in gold))

        with pytest.MonkeyPatch.context() as patch:
            stand_in(patch, Scripted)
            out = tmp_path_factory.mktemp("scripted")
            return function("hsri", models, out, data=demo_data, extractor="rules", **settings)

    return call


def count_of(request):
    return len(request.view.pictures) if request.view else 0


@pytest.fixture(scope="session")
def humped(scripted):
    """Half right by the transcript, all with one frame, and none with four."""
    shares = {0: 0.5, 1: 1, 2: 0.5}
    return scripted(hsri_eval.sweep, "toy:hump", lambda _, ask: shares.get(count_of(ask), 0), frames="0,1,2,4")


@pytest.fixture(scope="session")
def fooled(scripted):
    """Right whenever there are pictures, whichever they are."""
    settings = {"frames": "0,1,2", "controls": "all"}
    return scripted(hsri_eval.sweep, "toy:fooled", lambda _, ask: 1 if ask.view else 0.25, **settings)


@pytest.fixture(scope="session")
def ten(scripted):
    return scripted(hsri_eval.sweep, [f"toy:{n}" for n in range(1, 11)], lambda name, _: int(name) / 12, frames="1")


@pytest.fixture(scope="session")
def circular(scripted):
    """Right on half of the items in their own order, and on a quarter in the others."""
    return scripted(hsri_eval.evaluate, "toy:a", lambda _, ask: 0.25 if ask.round else 0.5, frames=1, circular=True)


@pytest.fixture(scope="session")
def halved(scripted):
    run = scripted(hsri_eval.evaluate, "toy:a", lambda *_: 0.5, frames=0, shard="0/2")
    hsri_eval.write_report(run.path, run.path / "report.html")
    return run


@pytest.fixture(scope="session")
def ranked(trials, tmp_path_factory):
    """Three runs of 40 items, with 20, 40 and 39 right, and the `path` of their page."""
    golds = ["TRUE", "FALSE"] * 20
    runs = [
        trials([(gold, gold if n < right else golds[n - 1]) for n, gold in enumerate(golds)], name=f"got{right}.jsonl")
        for right in (20, 40, 39)
    ]
    path = tmp_path_factory.mktemp("ranked")
    hsri_eval.write_report([run.path for run in runs], path / "report.html")
    return SimpleNamespace(runs=runs, path=path)


@pytest.fixture(scope="session")
def likely(tmp_path_factory):
    class Scorer(hsri_eval.Model):
        takes = frozenset({"likelihoods"})

        def reply(self, request):
            return Reply(loglikelihoods=(-4.0, -1.5, -3.0, -9.0))

    folder = tmp_path_factory.mktemp("likely")
    data = write_lines(folder / "data.jsonl", hellaswag_rows())
    with pytest.MonkeyPatch.context() as patch:
        stand_in(patch, Scorer)
        return hsri_eval.evaluate("hellaswag", "toy:scorer", folder / "run", data=data)


@pytest.fixture(scope="session")
def trials(tmp_path_factory):
    """A WorldSense run from pairs of gold and reply. A reply of None fails."""

    def make(pairs, text="Is it so?", name="replies.jsonl", **settings):
        folder = tmp_path_factory.mktemp("trials")
        rows = [
            {
                "Key": f"trial-{number}",
                "tuple_ID": f"tuple-{number // 2}",
                "text": text,
                "expectedresp": ["TRUE", "FALSE"],
                "problemname": "Infer.normal",
                "problemsize": 3,
                "goldresp_obfusc": {"TRUE": "Emmanuel", "FALSE": "Megi"}[gold],
            }
            for number, (gold, _) in enumerate(pairs)
        ]
        replies = [{"id": f"trial-{n}", "reply": reply} for n, (_, reply) in enumerate(pairs) if reply is not None]
        for file, lines in (("trials.jsonl", rows), (name, replies or [{"id": "another", "reply": ""}])):
            (folder / file).write_text("".join(json.dumps(line) + "\n" for line in lines))
        data, model = folder / "trials.jsonl", f"replay:{folder / name}"
        return hsri_eval.evaluate("worldsense", model, folder / "run", data=data, extractor="rules", **settings)

    return make


@pytest.fixture(scope="session")
def hostile():
    return HOSTILE


@pytest.fixture(scope="session")
def mixed(trials):
    """Three right, one wrong, one refused and one failed."""
    pairs = [
        ("TRUE", f"{HOSTILE}\n\nAnswer: TRUE"),
        ("FALSE", "FALSE"),
        ("TRUE", "TRUE"),
        ("FALSE", "TRUE"),
        ("TRUE", "I refuse to answer."),
        ("FALSE", None),
    ]
    return trials(pairs, text=f"A walrus said {HOSTILE}", name="<img src=x onerror=alert(1)>.jsonl")


@pytest.fixture(scope="session")
def read():
    """A page's `html`, its `header`, its `held` items, and its `tables` as rows of text by title."""

    def cells(markup):
        return [["".join(cell.itertext()) for cell in row] for row in ElementTree.fromstring(markup).iter("tr")]

    def parse(path):
        html = path.read_text(encoding="utf-8")
        tables = re.findall(r">([^<]*)</(?:h3|summary)>\s*<div class=.scroll[^>]*>(<table.*?</table>)", html, re.DOTALL)
        return SimpleNamespace(
            html=html,
            header=html.partition("<header>")[2].partition("</header>")[0],
            held=read_held(html),
            tables={title: cells(markup) for title, markup in tables},
        )

    return parse


@pytest.fixture
def visit(chromium):
    """Open a folder's report. The test fails if the page logs an error or asks for anything but itself."""
    page, trouble = chromium.new_page(), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    allowed = ["data:", "blob:"]
    page.on("request", lambda request: request.url.startswith(tuple(allowed)) or trouble.append(request.url))

    def go(folder, query=""):
        address = (folder / "report.html").as_uri()
        allowed.append(address)
        page.goto(address + query)
        return page

    yield go
    page.close()
    assert trouble == []


@pytest.fixture
def printed(tmp_path):
    """The text of a page as it prints, with a form feed after each sheet."""

    def text_of(page, **paper):
        if not shutil.which("pdftotext"):
            pytest.skip("pdftotext is not on PATH")
        page.pdf(path=tmp_path / "page.pdf", **paper)
        return subprocess.check_output(["pdftotext", "-raw", tmp_path / "page.pdf", "-"], text=True)

    return text_of


@pytest.fixture(scope="session")
def spanned(demo_data, tmp_path_factory):
    """`find_errors` on the demo. D01 has errors from 11 to 20.5 s and from 51 to 60.5 s, and only it is answered."""

    class Finder(hsri_eval.Model):
        takes = frozenset({"images"})

        def reply(self, request):
            return Reply("12 to 20\n30 to 34\n45 to 41\n90 to 95" if "D01" in request.id else "I refuse to answer.")

    out = tmp_path_factory.mktemp("spanned")
    return hsri_eval.evaluate("hsri", Finder, out, data=demo_data, tasks="find_errors", frames=1, extractor="rules")
