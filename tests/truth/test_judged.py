"""Written answers whose truth is known, a lenient judge, and people who are never wrong.

The study mixes two written tasks with a multiple-choice twin, a frame sweep and --repeats.
"""

import csv
import json
import random
import re
from statistics import fmean

import pytest
from sklearn.metrics import cohen_kappa_score
from support.chat_server import ChatServer, says
from truth.plug_ins import STAGE
from truth.readers import read_page, tables_in, titled

import frame_sampling
import hsri_eval
from hsri_eval.scorers.written import WRITTEN

UNCORRECTED = "uncorrected for its errors"
SIZES = {"why": 64, "repair": 12, "twin": 12}


def true_reply(draw, frames):
    """A right answer says "so", a wrong one that fools the judge says "vague", and another wrong one says "off"."""
    weights = (70, 12, 13, 5) if frames else (20, 15, 60, 5)
    [word] = random.Random(f"{draw} {frames}").choices(["so", "vague", "off", ""], weights)
    return word and f"{word} {draw.split()[0]}"


class Explanations(hsri_eval.Benchmark):
    tasks = (hsri_eval.Task("why", scorer=WRITTEN), hsri_eval.Task("repair", scorer=WRITTEN), "twin")

    def load(self):
        choice = {"options": {"A": "this", "B": "that"}, "gold": ("A",)}
        items = [
            hsri_eval.Item(
                id=f"{task}{n}",
                task=task,
                group=str(n % 12),
                question=f"What of {task}{n}?",
                clip=hsri_eval.Clip(0, 4),
                **(choice if task == "twin" else {"target": ["so it is", "thus"]}),
            )
            for task, size in SIZES.items()
            for n in range(size)
        ]
        return hsri_eval.Dataset(items)

    def open_footage(self, name):
        return frame_sampling.FrameFolder([*enumerate(sorted(STAGE.footage.iterdir()))], name=name)


class Explainer(hsri_eval.Model):
    takes = frozenset({"images"})

    def reply(self, request):
        frames = len(request.view.pictures) if request.view else 0
        return hsri_eval.Reply("(A)" if request.options else true_reply(f"{request.id} {request.round}", frames))


def lenient_judge(request):
    answer = json.loads(request.body["messages"][-1]["content"])["answer"]
    return says(json.dumps({"evidence": answer, "verdict": "rejected" if answer.startswith("off") else "accepted"}))


def replies_to(task, frames):
    return [true_reply(f"{task}{n} {number}", frames) for n in range(SIZES[task]) for number in range(2)]


def share_of(replies, *words):
    return fmean(reply.startswith(words) for reply in replies)


def reviewed(sheet):
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(row | {"right": "yes" if row["answer"].startswith("so") else "no"} for row in rows)
    return rows


def test_people_correct_a_lenient_judge_in_a_sweep(cli, footage, monkeypatch, tmp_path):
    monkeypatch.setattr(STAGE, "footage", footage)
    monkeypatch.setattr("hsri_eval.api.publishing.save_figures", lambda *given: [])
    with ChatServer(lenient_judge) as server:
        judge = {"judge": "openai:lenient", "judge_url": server.url}
        sampling = {"repeats": 2, "temperature": 1.0}
        sweep = hsri_eval.sweep(
            Explanations, Explainer, tmp_path / "sweep", frames=[0, 2], extractor="rules", **judge, **sampling
        )
    blind, seeing = sorted(sweep.runs, key=lambda run: run.settings.frames)
    verdict = tables_in(read_page(sweep.path / "report.html"))[0]
    assert "Do frames help" in verdict.title and UNCORRECTED in verdict.notes

    assert cli("review", seeing.path, "--out", tmp_path / "sheet.csv").code == 0
    rows = reviewed(tmp_path / "sheet.csv")
    printed = cli("review", seeing.path, "--read", tmp_path / "sheet.csv").out
    saved = json.loads((seeing.path / "scores.json").read_text())
    audit = hsri_eval.audit(seeing.path).judge

    why, repair = replies_to("why", 2), replies_to("repair", 2)
    sample = [row["answer"] for row in rows if "why" in row["id"]]
    assert (len(sample), len(rows)) == (100, 100 + sum(map(bool, repair)))
    accepted = [answer for answer in sample if not answer.startswith("off")]
    expected = share_of(why, "so", "vague") * share_of(accepted, "so")
    metrics = {task: section["metrics"] for task, section in saved["tasks"].items()}
    assert metrics["why"]["judged_accuracy"]["value"] == pytest.approx(share_of(why, "so", "vague"))
    assert metrics["why"]["corrected_accuracy"]["value"] == pytest.approx(expected)
    low, high = metrics["why"]["corrected_accuracy"]["ci95"]
    assert low < share_of(why, "so") < high
    assert metrics["repair"]["corrected_accuracy"]["value"] == pytest.approx(share_of(repair, "so"))
    assert "corrected_accuracy" not in {*metrics["twin"], *saved["overall"]["metrics"]}

    by_judge, by_people = ([answer.startswith(words) for answer in sample] for words in (("so", "vague"), "so"))
    found = audit["why"]
    assert (found.accepted, found.rejected) == tuple(
        sum(reply.startswith(words) for reply in why) for words in (("so", "vague"), "off")
    )
    assert found.agreement.value == pytest.approx(1 - share_of(sample, "vague"))
    assert found.kappa == pytest.approx(cohen_kappa_score(by_judge, by_people))
    assert re.search(rf"why .* {found.kappa:.2f} .* {100 * expected:.1f} \[", printed)

    runs = (blind.path, seeing.path)
    corrected = cli("report", *runs, "--metrics", "corrected_accuracy", "--out", tmp_path / "corrected.html")
    assert f"{100 * expected:.1f} [" in corrected.out and UNCORRECTED not in corrected.out
    assert "until people have reviewed" in corrected.out
    tables = tables_in(read_page(tmp_path / "corrected.html"))
    assert UNCORRECTED in titled(tables, "Ranking")[0].notes
    assert [table.row("why")["reviewed"].text for table in tables if "judge's verdicts" in table.title] == ["0", "100"]
    assert UNCORRECTED in cli("compare", *runs).out
    assert cli("report", *runs, "--scores-only", "--out", tmp_path / "shared.html").code == 0
    cli("report", *runs, "--metrics", "judged_accuracy,accuracy", "--out", tmp_path / "table.tex")
    assert (tmp_path / "table.tex").read_text().count(UNCORRECTED) == 1
