"""Simulated people, whose every answer is known. Their files are made here, and are never shown as real people's."""

import json
import random
from statistics import fmean

import pytest
from support.chat_server import ChatServer, says

import hsri_eval
from hsri_eval.analysis.audit import audit
from hsri_eval.analysis.compare import compare_pairs
from hsri_eval.analysis.contenders import ranked_runs
from hsri_eval.errors import InputError
from hsri_eval.identity import form_item_id
from hsri_eval.report.methods import methods
from hsri_eval.report.paper_tables import reading_tables
from hsri_eval.report.people import people_notes
from hsri_eval.report.table_flags import TableFlags
from hsri_eval.scorers.written import WRITTEN

OPTIONS = {"A": "this", "B": "that", "C": "neither"}
SHARES = {1: range(0, 30), 2: range(20, 50), 3: range(40, 70)}
SKILLS = {1: 0.95, 2: 0.8, 3: 0.55}


class Quiz(hsri_eval.Benchmark):
    tasks = ("pick", hsri_eval.Task("why", scorer=WRITTEN, is_default=False))

    def load(self):
        picks = [
            hsri_eval.Item(
                id=f"q{n}", task="pick", group=str(n % 10), question=f"{n}?", options=OPTIONS, target=gold(n)
            )
            for n in range(90)
        ]
        whys = [
            hsri_eval.Item(id=f"w{n}", task="why", group=str(n), question=f"Why {n}?", target="so") for n in range(3)
        ]
        return hsri_eval.Dataset(picks + whys)


def gold(number):
    return "ABC"[number % 3]


def choice(person, number):
    draw = random.Random(f"{person} {number}")
    return gold(number) if draw.random() < SKILLS[person] else gold(number + draw.choice([1, 2]))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return hsri_eval.evaluate(Quiz, "baseline:first", tmp_path_factory.mktemp("model"), report=False)


@pytest.fixture
def save(tmp_path, model):
    def save(person, numbers=None, name=None, *, who=None, seconds=1.0):
        answers = [
            {
                "item": form_item_id(model.items[n], model.prompts[f"q{n}"], model.settings),
                "reply": f"({choice(who or person, n)})",
                "seconds": seconds + n,
            }
            for n in numbers or SHARES[person]
        ]
        return write(tmp_path / "forms" / (name or f"{person}.json"), person, answers)

    return save


def write(path, person, answers):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"kind": "hsri-eval answers", "form": "f", "person": person, "answers": answers}))
    return path


def score(tmp_path, **settings):
    return hsri_eval.evaluate(Quiz, f"people:{tmp_path / 'forms'}", tmp_path / "run", **{"report": False} | settings)


def true_scores(shares):
    numbers = {number for share in shares.values() for number in share}
    return {n: fmean(choice(person, n) == gold(n) for person in shares if n in shares[person]) for n in numbers}


def test_people_are_one_row_that_is_tested_on_shared_items_and_never_bold(tmp_path, save, model):
    for person in SHARES:
        save(person)
    (tmp_path / "forms/person-1.html").write_text("<html>")
    people, truth = score(tmp_path, report=True), true_scores(SHARES)
    assert people.complete and people.score == pytest.approx(fmean(truth.values()))
    assert people.scores.overall.metrics["krippendorffs_alpha"].value == pytest.approx(0.48197343)
    [contrast] = compare_pairs([(model, people)])[0].contrasts
    assert contrast.n == 70
    chose_first = [fmean(choice(person, n) == "A" for person in SHARES if n in SHARES[person]) for n in truth]
    assert contrast.same_choice.value == pytest.approx(fmean(chose_first))
    assert audit(people).tasks["pick"].accuracy_range == pytest.approx([fmean(truth.values())] * 2)
    assert contrast.difference.value == pytest.approx(fmean(right - (gold(n) == "A") for n, right in truth.items()))
    assert people.score > model.score and ranked_runs([model, people]) == [model]
    [table] = reading_tables([model, hsri_eval.load_run(people.path)], TableFlags(against="baseline:first"))
    assert table.rows[1][0] == "People (3)" and "on 70 shared items" in str(table.rows[1])
    assert "alpha is" in str(table.notes) and "differ in more" not in str(table.notes)
    text = methods([people], TableFlags())
    assert "given by 3 people" in text and "decoded" not in text and "sampled" not in text


def test_the_same_command_takes_in_later_files_and_counts_each_person_once(tmp_path, save):
    save(2, range(20, 35))
    first = score(tmp_path)
    assert first.score == pytest.approx(fmean(true_scores({2: range(20, 35)}).values()))
    assert "not over people" in first.scores.overall.score.note
    save(2, name="2 (1).json")
    save(2, name="renamed by mail.txt")
    save(1)
    second = score(tmp_path)
    assert second.record["label"] == "People (2)" and second.scores.overall.counts["answered"] == 60
    assert second.score == pytest.approx(fmean(true_scores({1: SHARES[1], 2: SHARES[2]}).values()))


@pytest.mark.parametrize("other", [{"who": 3}, {"seconds": 2.5}])
def test_two_people_on_one_page_are_refused(tmp_path, save, other):
    save(1)
    save(1, name="1 (1).json", **other)
    with pytest.raises(InputError, match="same page"):
        score(tmp_path)


def test_answers_to_another_prompt_and_damaged_files_are_refused(tmp_path, save):
    path = save(1)
    with pytest.raises(InputError, match="30 of its 30 answers were made for other items"):
        score(tmp_path, system="Be brief.")
    path.write_text(path.read_text()[:-9])
    with pytest.raises(InputError, match="not as a form saves it"):
        score(tmp_path)


def test_a_judge_scores_written_answers_and_is_not_asked_twice(tmp_path):
    def judge(request):
        answer = json.loads(request.body["messages"][-1]["content"])["answer"]
        asked.append(answer)
        return says(json.dumps({"evidence": answer, "verdict": "accepted" if answer == "so" else "rejected"}))

    asked = []
    shown = hsri_eval.evaluate(Quiz, lambda prompt: "so", tmp_path / "model", tasks=["why"], report=False)
    ids = [form_item_id(item, shown.prompts[item.id], shown.settings) for item in shown.items]
    with ChatServer(judge) as server:
        for person, (replies, expected) in enumerate([(["so", "so"], 1), (["no"], 0.75)], 1):
            asked.clear()
            answers = [{"item": name, "reply": reply, "seconds": 3} for name, reply in zip(ids, replies, strict=False)]
            write(tmp_path / f"forms/{person}.json", person, answers)
            assert score(tmp_path, tasks=["why"], judge="openai:judge", judge_url=server.url).score == expected
    assert set(asked) == {"no"}


def test_the_table_and_the_methods_say_that_pages_of_two_sets_count_as_two_people(tmp_path, save):
    save(1)
    assert "sets of forms" not in methods([score(tmp_path)], TableFlags())
    other = save(1, SHARES[2], "again.json")
    other.write_text(json.dumps(json.loads(other.read_text()) | {"form": "g"}))
    people = score(tmp_path)
    assert "2 sets of forms" in methods([people], TableFlags()) and "2 sets of forms" in people_notes([people])[0]
