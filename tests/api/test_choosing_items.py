"""--only, --split and `export`."""

import pytest
from PIL import Image
from support.fakes import hellaswag_rows, read_lines, watch, worldsense_rows, write_lines

import hsri_eval


@pytest.fixture(scope="module")
def whole(demo_data):
    return hsri_eval.load_items("hsri", data=demo_data)


@pytest.mark.parametrize(
    "text", ["{0}\n{1}\n", "\ufeff{0}\r\n\r\n{1}\r\n", '["{0}", "{1}"]', "note;ID\nx;{0}\ny;item {1}\n", None]
)
def test_only_gives_the_whole_runs_own_items(demo_data, whole, tmp_path, text):
    wanted, only = [whole[3], whole[40]], tmp_path / "ids.txt"
    only.write_text((text or "").format(*(item.id for item in wanted)), newline="")
    given = only if text else ",".join(item.id for item in wanted)
    assert hsri_eval.load_items("hsri", data=demo_data, only=given) == wanted


def test_an_unknown_id_is_an_error(demo_data, whole):
    with pytest.raises(hsri_eval.InputError, match="nonsense is no file, and no item"):
        hsri_eval.load_items("hsri", data=demo_data, only=[whole[0].id, "nonsense"])


def test_an_audits_table_names_items_and_the_run_outlives_it(cli, tmp_path):
    flags = ["worldsense", "--data", write_lines(tmp_path / "w.jsonl", worldsense_rows()), "--model", "baseline:all"]
    flags += ["--extractor", "rules"]
    cli("run", *flags, "--tasks", "Infer.normal", "--out", tmp_path / "one")
    cli("audit", tmp_path / "one", "--out", tmp_path / "audit.csv")
    assert cli("run", *flags, "--only", tmp_path / "audit.csv", "--out", tmp_path / "two").code == 0
    (tmp_path / "audit.csv").unlink()
    again = hsri_eval.evaluate(config=tmp_path / "two" / "run.json")
    assert list(again.items) == list(hsri_eval.load_run(tmp_path / "one").items)


def test_the_sides_share_no_participant_and_no_option_whatever_the_seed(shared_data):
    def side(split, **more):
        return hsri_eval.load_items("hsri", data=shared_data / "hsri-layout", split=split, test_share=0.5, **more)

    train, test = side("train"), side("test", seed=1)
    participants = [{item.cluster for item in items} for items in (train, test)]
    assert (participants[0] & participants[1], all(participants)) == (set(), True)
    everything = hsri_eval.load_items("hsri", data=shared_data / "hsri-layout", tasks="rationale")
    for items, own in zip((train, test), participants, strict=True):
        written_here = {item.options[item.gold[0]] for item in everything if item.cluster in own}
        assert {text for item in items if item.task == "rationale" for text in item.options.values()} <= written_here
    left_out = min(participants[0]).partition("/")[2]
    assert {item.cluster for item in side("test", exclude=left_out)} == participants[1]


def test_the_test_sides_examples_come_from_the_training_side(demo_data, monkeypatch):
    settings = {"data": demo_data, "tasks": "detection", "test_share": 0.5}
    training = [item.question for item in hsri_eval.load_items("hsri", split="train", **settings)]
    requests = watch(monkeypatch)
    hsri_eval.evaluate("hsri", "fake:", split="test", shots=2, frames=0, **settings)
    for request in requests:
        examples = request.prompt.text.partition("That ends the examples")[0]
        assert sum(examples.count(question) for question in set(training)) == 2


def test_any_other_benchmark_is_split_by_its_clusters(tmp_path):
    data = write_lines(tmp_path / "h.jsonl", hellaswag_rows(10))
    train, test = (
        {item.id for item in hsri_eval.load_items("hellaswag", data=data, split=s)} for s in ("train", "test")
    )
    assert (len(train), len(test), len(train | test)) == (8, 2, 10)


@pytest.mark.parametrize("more", [{}, {"cot": True, "system": "Be kind.", "control": "shuffled"}, {"circular": True}])
def test_an_export_and_items_hold_exactly_what_a_run_sends(cli, shared_data, tmp_path, monkeypatch, more):
    settings = {"data": shared_data / "hsri-untidy", "tasks": "detection,attribute", "frames": 2, "max_side": 32} | more
    requests = watch(monkeypatch)
    run = hsri_eval.evaluate("hsri", "fake:", **settings)
    assert any(outcome.no_frames for outcome in run.outcomes)
    hsri_eval.export("hsri", tmp_path / "chats", **settings)

    def content(row):
        pictures = (Image.open(tmp_path / "chats" / "train" / name).tobytes() for name in row["images_file_names"])
        return [[part.get("text") or next(pictures) for part in turn["content"]] for turn in row["messages"][:-1]]

    rows = read_lines(tmp_path / "chats" / "train" / "metadata.jsonl")
    sent = [[[p if isinstance(p, str) else p.image.tobytes() for p in m.parts] for m in r.messages] for r in requests]
    assert sorted(map(repr, map(content, rows))) == sorted(map(repr, sent))
    assert "gated" in (tmp_path / "chats" / "NOTICE.txt").read_text()
    flags = [
        word for name, value in settings.items() for word in (f"--{name.replace('_', '-')}", value) if word is not True
    ]
    cli("items", "hsri", *flags, "--out", tmp_path / "items.jsonl")
    written = [row["prompt"]["setting"] + row["prompt"]["text"] for row in read_lines(tmp_path / "items.jsonl")]
    assert sorted(written) == sorted(str(request.prompt) for request in requests)


def test_an_exports_replies_score_all_right_and_it_replaces_nothing(cli, demo_data, tmp_path):
    flags = ["hsri", "--data", demo_data, "--frames", 0, "--cot", "--out"]
    assert "gated" in cli("export", *flags, tmp_path / "chats").err
    rows = read_lines(tmp_path / "chats" / "train" / "chats.jsonl")
    replies = write_lines(
        tmp_path / "r.jsonl", ({"id": r["id"], "reply": r["messages"][-1]["content"][0]["text"]} for r in rows)
    )
    assert hsri_eval.evaluate("hsri", f"replay:{replies}", data=demo_data).accuracy == 1
    assert cli("export", *flags, tmp_path / "chats").code == 2
