import json
import re
from pathlib import Path
from unittest import mock

import pytest
import torch
from PIL import Image
from support import tiny_models
from support.fakes import hellaswag_rows, write_lines, write_release

import hsri_eval
from hsri_eval.engine.plan import by_unit
from hsri_eval.models.hf import features, loading, packed, paths
from hsri_eval.models.hf.batch_size import BatchSize
from hsri_eval.models.hf.chat import Chat
from postprocess import split_thinking

BOTH = "features for each {} and a shared prefix"
COPIED = "features for each frame and a copied prefix"


@pytest.fixture
def run(tiny, demo_data):
    def call(name, **settings):
        defaults = {"data": demo_data, "sample": 10, "max_new_tokens": 6, "extractor": "rules"}
        return hsri_eval.evaluate("hsri", tiny(name), **defaults | settings)

    return call


def replies(run):
    assert run.complete, run.scores.warnings
    return [outcome.text for outcome in run.outcomes]


def prompt_tokens_computed(name, reuse):
    """The tokens that go into the model for a demo clip of six questions at 15 frames, the self-check aside."""
    for seed in range(100):
        settings = {"data": hsri_eval.demo_data(), "sample": 6, "seed": seed}
        items = hsri_eval.load_items("hsri", **settings)
        if len(items) == 6 and len(by_unit(items)) == 1:
            break
    counts, generate = [], paths.Paths.generate

    def counted(self, prepared, indices, choosers, limit):
        if limit > 1:
            yield from generate(self, prepared, indices, choosers, limit)
            return
        with self.model.get_input_embeddings().register_forward_pre_hook(lambda _, ids: counts.append(ids[0].numel())):
            yield from generate(self, prepared, indices, choosers, limit)

    with mock.patch.object(paths.Paths, "generate", counted):
        run = hsri_eval.evaluate("hsri", name, reuse=reuse, max_new_tokens=1, extractor="rules", **settings)
    assert len(replies(run)) == 6
    if not reuse:
        assert sum(counts) == sum(outcome.reply.input_tokens for outcome in run.outcomes)
    return sum(counts)


def reuse(run):
    [decision] = run.attempts[-1].model["reuse"].values()
    return decision


@pytest.mark.parametrize(
    ("name", "view", "path"),
    [
        ("qwen2_5_vl", {"frames": 3}, BOTH.format("frame")),
        ("llava", {"frames": 3}, BOTH.format("frame")),
        ("llava_sliding", {"frames": 3}, COPIED),
        ("qwen2_vl", {"video": True}, BOTH.format("clip")),
        ("qwen2_5_vl", {"video": True}, BOTH.format("clip")),
        ("qwen3_vl", {"video": True}, BOTH.format("clip")),
        ("llava_onevision", {"video": True}, BOTH.format("clip")),
        ("llama", {"frames": 0}, "batches"),
        ("t5", {"frames": 0}, "batches"),
    ],
)
def test_reuse_gives_the_plain_replies_and_records_its_path(run, caplog, name, view, path):
    # Seeded sampling follows the logits closely, where a random model's greedy reply can be one token over and over.
    view = view | {"temperature": 1.0}
    fast, plain = run(name, **view), run(name, reuse=False, **view)
    assert replies(fast) == replies(plain)
    assert [o.reply.input_tokens for o in fast.outcomes] == [o.reply.input_tokens for o in plain.outcomes]
    assert (reuse(fast)["used"], reuse(plain)["used"]) == (path, "plain")
    other_input = {"context_turns": 2} if view.get("frames") == 0 else {"max_side": 16}
    assert replies(run(name, **view | other_input)) != replies(fast)
    assert "one at a time" not in caplog.text


def test_a_fast_path_that_differs_is_turned_down_with_a_notice(run, monkeypatch, caplog):
    monkeypatch.setattr(packed, "additive_mask", lambda model, allowed: torch.zeros(1, 1, *allowed.shape))
    fast = run("llava", frames=2)
    assert reuse(fast)["used"] == COPIED
    assert "differs from the plain path" in reuse(fast)["turned_down"][0]
    assert "differs from the plain path" in caplog.text
    assert replies(fast) == replies(run("llava", frames=2, reuse=False))


def test_frames_in_the_wrong_order_are_noticed_in_bfloat16_though_the_logits_hide_it(run, monkeypatch):
    join, load = features.FrameFeatures.features, loading.TransformersCheckpoint.load_model

    def nearly_blind(*given):
        model = load(*given)
        for weight in model.model.multi_modal_projector.linear_2.parameters():
            weight.data *= 1e-4
        return model

    monkeypatch.setattr(loading.TransformersCheckpoint, "load_model", nearly_blind)
    monkeypatch.setattr(features.FrameFeatures, "features", lambda self, shown, pixels: join(self, shown[::-1], pixels))
    decision = reuse(run("llava", frames=2, sample=1, dtype="bfloat16"))
    assert decision["used"] == BOTH.format("clip")
    assert "vision features differ" in decision["turned_down"][0]


@pytest.mark.slow
def test_gemma_3_computes_a_third_of_the_prompt_tokens_or_less_for_six_questions_a_clip(tiny):
    shared, plain = (prompt_tokens_computed(tiny("gemma3_with_256_tokens_a_frame"), on) for on in (True, False))
    print(f"Prompt tokens computed: {shared} with reuse, {plain} without: {shared / plain:.3f}")
    assert 15 * 256 < shared <= plain / 3


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_lower_precision_passes_the_check_within_its_tolerance(run, dtype):
    assert reuse(run("llava", frames=2, sample=1, dtype=dtype))["used"] == BOTH.format("frame")


@pytest.mark.parametrize(("megabytes", "encoded"), [(64, 4), (0, 1 + 2 + 4)])
def test_a_sweep_encodes_each_frame_once_within_its_memory_budget(
    tiny, demo_data, tmp_path, monkeypatch, megabytes, encoded
):
    calls, encode = [], features.encode_pixels
    monkeypatch.setattr(features, "encode_pixels", lambda *given: calls.append(1) or encode(*given))
    settings = {"data": demo_data, "sample": 1, "max_new_tokens": 2, "extractor": "rules", "cache_mb": megabytes}
    assert hsri_eval.sweep("hsri", tiny("llava"), tmp_path, frames=[1, 2, 4], **settings).complete
    in_the_self_check = 2
    assert len(calls) == encoded + in_the_self_check


def test_sampled_replies_depend_on_the_seed_and_not_on_the_batch(run):
    sampled = replies(run("llava", frames=1, temperature=1.5))
    assert sampled == replies(run("llava", frames=1, temperature=1.5, reuse=False))
    assert sampled != replies(run("llava", frames=1))


def test_running_out_of_memory_halves_the_batch(run, monkeypatch):
    expected, generate = replies(run("llava", frames=1)), packed.generate

    def cramped(model, questions, *rest):
        if len(questions) > 2:
            raise torch.OutOfMemoryError
        return generate(model, questions, *rest)

    monkeypatch.setattr(packed, "generate", cramped)
    shrunk = run("llava", frames=1)
    assert replies(shrunk) == expected
    assert shrunk.attempts[-1].model["batch_size"] <= 2


def test_the_batch_size_recovers_and_seldom_retries_a_size_that_never_fits():
    def sizes(fits):
        size, tried = BatchSize(8), []
        for step in range(200):
            tried.append(size.now)
            size.fitted() if fits(step, size.now) else size.ran_out(size.now)
        return tried

    one_long_clip = sizes(lambda step, size: step > 2)
    assert (one_long_clip[:4], set(one_long_clip[20:])) == ([8, 4, 2, 1], {8})
    assert sizes(lambda step, size: size <= 4).count(8) <= 6


def test_a_run_goes_back_to_whole_batches_after_running_out_of_memory_once(run, monkeypatch):
    sizes, generate = [], paths.Paths.generate

    def cramped_once(self, prepared, indices, choosers, limit):
        if limit == 6:
            sizes.append(len(indices))
        if len(sizes) == 1:
            raise torch.OutOfMemoryError
        return generate(self, prepared, indices, choosers, limit)

    monkeypatch.setattr(paths.Paths, "generate", cramped_once)
    assert run("llama", frames=0, batch_size=2).complete
    assert (sizes[:2], 2 in sizes[2:]) == ([2, 1], True)


@pytest.mark.parametrize("trusted", [False, True])
@pytest.mark.parametrize("part", ["vision_config", "img_processor"])
def test_a_model_that_only_vllm_can_run_is_sent_there(demo_data, tmp_path, monkeypatch, part, trusted):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.syspath_prepend(tmp_path / "modules")
    folder = tmp_path / f"own_{part}"
    tiny_models.tokenizer().save_pretrained(folder)
    (folder / "own.py").write_text("import transformers\nclass Own(transformers.PreTrainedConfig): model_type = 'own'")
    (folder / "config.json").write_text(
        json.dumps({"model_type": "own", part: {}, "auto_map": {"AutoConfig": "own.Own"}})
    )
    with pytest.raises(hsri_eval.InputError, match=re.escape(f"vllm:{folder}")) as raised:
        hsri_eval.evaluate("hsri", f"hf:{folder}", data=demo_data, trust_remote_code=trusted)
    assert "--frames 0" not in str(raised.value)


def test_a_prompt_past_the_context_fails_its_own_item(run):
    result = run("llama_short", frames=0)
    failed = [outcome for outcome in result.outcomes if outcome.status == "failed"]
    assert {outcome.cause for outcome in failed} == {"prompt too long"}
    assert {"attribute", "multi_attribute"} <= {outcome.item.task for outcome in failed}
    assert result.scores.overall.n == len(result.outcomes) - len(failed) > 0


def test_replies_that_hit_the_limit_are_marked_and_warned_of(run):
    result = run("llama", frames=0, max_new_tokens=1)
    assert {outcome.reply.finish for outcome in result.outcomes if outcome.text} == {"length"}
    assert any("cut off" in warning for warning in result.scores.warnings)


@pytest.mark.parametrize(
    ("name", "view", "message"),
    [
        ("llama", {}, "cannot take frames"),
        ("llava", {"video": True}, "cannot take --video"),
        ("llava_blind", {}, "blind"),
    ],
)
def test_a_model_is_never_run_without_its_pictures(run, name, view, message):
    with pytest.raises(hsri_eval.InputError, match=message):
        run(name, **view)


def test_control_tokens_in_a_transcript_stay_text(tiny):
    from hsri_eval.models.hf.chat import Chat

    chat = Chat(loading.TransformersCheckpoint(tiny("llava").removeprefix("hf:")).load_processor(), {})
    ids = chat.encode(hsri_eval.Request("1", hsri_eval.Prompt("She said <image> and <end>."), {}))["input_ids"][
        0
    ].tolist()
    assert (ids.count(tiny_models.IDS["<image>"]), ids.count(tiny_models.IDS["<end>"])) == (0, 1)


def test_packed_likelihoods_equal_one_call_for_each_ending(tiny, tmp_path):
    data = write_lines(tmp_path / "val.jsonl", hellaswag_rows())
    fast, plain = (hsri_eval.evaluate("hellaswag", tiny("llama"), data=data, reuse=on) for on in (True, False))
    assert (fast.settings.method, reuse(fast)["used"]) == ("likelihood", "batches")
    for one, other in zip(fast.outcomes, plain.outcomes, strict=True):
        assert one.reply.loglikelihoods == pytest.approx(other.reply.loglikelihoods, abs=1e-3)


def test_other_weights_in_the_same_folder_never_reuse_a_reply(demo_data, tmp_path):
    settings = {
        "out": tmp_path / "run",
        "data": demo_data,
        "frames": 0,
        "sample": 1,
        "extractor": "rules",
        "max_new_tokens": 1,
    }
    hsri_eval.evaluate("hsri", tiny_models.save("llama", tmp_path / "model"), **settings)
    with pytest.raises(hsri_eval.InputError, match="the model's files"):
        hsri_eval.evaluate("hsri", tiny_models.save("llama", tmp_path / "model", seed=1), **settings)


def test_a_folder_that_is_no_model_is_named(cli, demo_data, tmp_path):
    done = cli("run", "hsri", "--data", demo_data, "--model", f"hf:{tmp_path}", "--out", tmp_path / "run")
    assert done.code == 2
    assert f"Cannot load the model {tmp_path}" in done.err


@pytest.mark.parametrize("name", ["./step-100", "runs/tuned/step-100"])
def test_a_folder_that_is_not_there_is_named_in_full(cli, demo_data, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    done = cli("run", "hsri", "--data", demo_data, "--model", f"hf:{name}", "--out", "run")
    assert done.code == 2
    assert f"there is no folder at {tmp_path / name}" in done.err


@pytest.mark.parametrize("name", ["qwen2_5_vl", "qwen3_vl", "llava_onevision"])
def test_raw_video_works_from_one_frame_to_eight_minutes_and_where_the_size_changes(run, tmp_path, name):
    (tmp_path / "P1_a").mkdir()
    for second in range(0, 490, 2):
        Image.new("RGB", (64 + second % 3, 48), (second % 256, 0, 0)).save(tmp_path / "P1_a" / f"{second * 15}.png")
    windows = [{"start": 1.31, "end": 1.38}, {"start": 8, "end": 488}]
    marks = [repr({"timestamp": window, "error": True, "attribute": {"Emotions": True}}) for window in windows]
    row = {"ID": "P1_a", "transcript": "User A: (00:00:01) Hi", "Annotations_A": marks, "framerate": 15}
    done = run(name, data=write_release(tmp_path, [row]), annotators=1, tasks="attribute", video=True)
    assert len(replies(done)) == 2
    short, long = (outcome.reply for outcome in done.outcomes)
    assert (short.clip_frames <= 4, long.clip_frames, len(long.frames)) == (True, 64, 64)
    assert (long.frames[0] < 16, long.frames[-1] > 472) == (True, True)


@pytest.mark.parametrize(
    ("opening", "generated", "expected"),
    [
        ("", "[THINK]A[/THINK]B<pad>", ("A", "B")),
        ("<think>\\n", "A</think>B", ("A", "B")),
        ("<think>\\n", "Answer: A", ("Answer: A", "")),
        ("<think></think>", "B", ("", "B")),
    ],
)
def test_thinking_survives_decoding_where_its_marks_are_special_or_in_the_template(opening, generated, expected):
    tokenizer = tiny_models.tokenizer()
    tokenizer.add_special_tokens({"additional_special_tokens": ["[THINK]", "[/THINK]", "<think>", "</think>"]})
    tokenizer.chat_template = tokenizer.chat_template.replace("assistant:", f"assistant:{{{{ '{opening}' }}}}")
    assert split_thinking(Chat(tokenizer, {}).decode(tokenizer.encode(generated))) == expected


def test_a_lost_gpu_stops_the_run_and_fails_no_item(run, monkeypatch):
    generate = packed.generate

    def lost(model, questions, features, choosers, limit, ends):
        if limit == 6:
            raise RuntimeError("CUDA error: device-side assert triggered")
        return generate(model, questions, features, choosers, limit, ends)

    monkeypatch.setattr(packed, "generate", lost)
    assert {outcome.status for outcome in run("llava", frames=1).outcomes} == {"pending"}


def test_a_transformers_below_our_floor_is_refused(run, monkeypatch):
    floor = re.search(r"transformers>=([\d.]+)", (Path(__file__).parents[2] / "pyproject.toml").read_text())[1]
    monkeypatch.setattr(loading.transformers, "__version__", "5.20.0")
    with pytest.raises(hsri_eval.InputError, match=f"transformers>={floor}'"):
        run("llama", frames=0)
