"""Carry out a study through the command line, as its user would."""

import json
import shutil
from collections import Counter
from dataclasses import replace

from truth.oracle.outcomes import Truth, check_selection, true_outcomes
from truth.plug_ins import STAGE, TOKENS_A_REPLY
from truth.readers import read_terminal

TEST_SHARE = 0.6
"""Large, so that the test side of a small world can have enough participants for an interval."""


def _flags(job):
    values = {
        "model": f"simulated:{job.subject.name}",
        "extractor": None if job.likelihood else "rules",
        "seed": job.seed,
        "sampling-seed": job.sampling_seed,
        "temperature": 1 if job.is_sampled else None,
        "repeats": job.repeats,
        "method": "likelihood" if job.likelihood else None,
        "control": job.control,
        "limit": job.limit,
        "only": ",".join(job.only) or None,
        "tasks": ",".join(job.tasks) or None,
        "split": job.split,
        "test-share": job.split and TEST_SHARE,
        "token-budget": job.budget and job.budget * TOKENS_A_REPLY,
    }
    flags = [f"--{name}={value}" for name, value in values.items() if value is not None]
    switches = {"--circular": job.circular, "--no-report": job.defers_report}
    return [*flags, *(switch for switch, is_on in switches.items() if is_on)]


def _files_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


class Session:
    """One study's folder, and the commands that are run in it."""

    def __init__(self, cli, folder, world, jobs):
        self._cli, self.folder, self.world = cli, folder, world
        self.benchmark = "balanced" if world.tasks_weigh_alike else "pooled"
        STAGE.world, STAGE.subjects = world, {job.subject.name: job.subject for job in jobs}
        STAGE.exchanges = set()
        STAGE.requests, STAGE.second_turns, STAGE.layouts, STAGE.loads = [], [], [], 0

    def command(self, *arguments):
        """Gives what it printed. An incomplete run exits with 1, which is no fault here."""
        result = self._cli(*arguments)
        assert result.code in (0, 1), result.err
        assert not STAGE.second_turns, f"the model got a second turn on {len(STAGE.second_turns)} questions"
        return result.out

    def _forecast(self, arguments, path):
        """The requests that a dry run foretells. It must send none, and leave the folder as it was."""
        before = len(STAGE.requests), _files_in(path)
        table = read_terminal(self.command(*arguments, "--dry-run"))[0]
        assert (len(STAGE.requests), _files_in(path)) == before, "the dry run left a trace"
        return int(table.rows[-1]["requests"].text.replace(",", ""))

    def _step(self, start, job, path):
        """Run one command in each shard, and give what the last one printed."""
        arguments, earlier = [*start, f"--out={path}", *_flags(job)], len(STAGE.requests)
        foretold = self._forecast(arguments, path) if job.forecasts else None
        for shard in range(job.shards):
            printed = self.command(*arguments, f"--shard={shard}/{job.shards}")
        if job.forecasts:
            # A forecast is of all the work that is left, whatever the budget, and cannot know what will fail.
            sent = STAGE.requests[earlier:]
            sent = len(set(sent) if job.subject.fails_on else sent)
            assert sent <= foretold if job.budget else sent == foretold
        return printed

    def _report(self, start, job, path, printed_before):
        """Repeat the command without --no-report. Unless there was more to ask, it must print the same figures."""
        assert not [*path.rglob("report.html")]
        asked = len(STAGE.requests)
        printed = self._step(start, replace(job, defers_report=False), path)
        if len(STAGE.requests) == asked and job.shards == 1:
            assert read_terminal(printed)[0].rows == read_terminal(printed_before)[0].rows
        return printed

    def _ask(self, start, job, path):
        """Take the job's route to its end, and give what the last command printed."""
        STAGE.requests = []
        # The smaller run writes its page, which --no-report must not leave behind with the older figures.
        smaller = replace(job, limit=1, circular=False, repeats=min(2, job.repeats), budget=None, defers_report=False)
        steps = [smaller] if job.grows else []
        steps += [job, replace(job, budget=None)] if job.budget and job.resumes else [job]
        for step in steps:
            printed = self._step(start, step, path)
        if job.defers_report:
            printed = self._report(start, steps[-1], path, printed)
        answered = Counter(asked for asked in STAGE.requests if asked.id not in job.subject.fails_on)
        assert max(answered.values(), default=1) == 1, f"a reply was paid for twice: {answered.most_common(1)}"
        return printed

    def _truth(self, job, path):
        """The product picks the items of a limit or a split, so their ids are the one thing taken from its files."""
        ids = [json.loads(line)["id"] for line in (path / "items.jsonl").read_text(encoding="utf-8").splitlines()]
        check_selection(self.world, job, ids, TEST_SHARE)
        return Truth(self.world, job, path, true_outcomes(self.world, job, ids, set(STAGE.requests)))

    def _finish(self, path, runs, printed):
        """Score the run or sweep again if its job says so, or if its shards left work undone and showed nothing."""
        job, is_stopped = runs[0].job, any(run.count("pending") for run in runs)
        if not job.rescored and (job.shards == 1 or all(run.is_complete for run in runs)):
            return runs, printed
        asked, closes = len(STAGE.requests), job.rescored and not is_stopped
        for run in runs:
            shutil.rmtree(run.path / "answers", ignore_errors=True)
        printed = self.command("score", path, "--extractor=rules", *(["--allow-failed"] if closes else []))
        assert len(STAGE.requests) == asked, "scoring again called the model"
        return [replace(run, is_closed=closes) for run in runs], printed

    def run(self, job, name):
        """Gives the truth about the run, and what the terminal showed."""
        path = self.folder / name
        printed = self._ask(["run", self.benchmark, f"--frames={job.frames}"], job, path)
        [run], printed = self._finish(path, [self._truth(job, path)], printed)
        return run, printed

    def sweep(self, study, name):
        """Gives the truth about each of its runs, and what the terminal showed."""
        path, counts = self.folder / name, ",".join(str(job.frames) for job in study.jobs)
        printed = self._ask(["sweep", self.benchmark, f"--frames={counts}"], study.job, path)
        runs = [self._truth(job, next(path.glob(f"*/frames-{job.frames}"))) for job in study.jobs]
        return self._finish(path, runs, printed)

    def curve(self, study, name):
        """Gives the truth about the runs that were sent each count of frames, and what the terminal showed."""
        path, values = self.folder / name, ",".join(f"{value:g}" for value, _ in study.frames_at)
        flags = [f"--vary={study.setting}={values}", *study.flags, *(["--interleave"] if study.interleaves else [])]
        flags += ["--frames=0"] if study.has_words_alone else []
        flags += [f"--vary=seed={','.join(map(str, range(study.seeds)))}"] if study.seeds > 1 else []
        printed = self._ask(["sweep", self.benchmark, *flags], study.job, path)
        rows = {}
        for record in path.glob("*/*/run.json"):
            settings = json.loads(record.read_text(encoding="utf-8"))["settings"]
            frames = 0 if settings["frames"] == 0 else dict(study.frames_at)[settings[study.setting]]
            job = replace(study.job, frames=frames, seed=settings["seed"])
            rows.setdefault(frames, {})[job.seed] = self._truth(job, record.parent)
        return {frames: [rows[frames][seed] for seed in range(study.seeds)] for frames in sorted(rows)}, printed

    def grid(self, study, name):
        """Gives the truth about each of its runs. The first subject is the model with the setting left out."""
        path, names = self.folder / name, [subject.name for subject in study.subjects[1:]]
        values = [str(self.folder / name) if study.setting == "adapter" else {"subject": name} for name in names]
        texts = [value if isinstance(value, str) else json.dumps(value) for value in values]
        vary = f"--vary={study.setting}={','.join(['default', *texts])}"
        printed = self._ask(["sweep", self.benchmark, "--frames=0", vary], study.jobs[0], path)
        folders = {
            str(json.loads(record.read_text(encoding="utf-8"))["settings"][study.setting] or None): record.parent
            for record in path.glob("*/*/run.json")
        }
        runs = [self._truth(job, folders[str(value)]) for job, value in zip(study.jobs, [None, *values], strict=True)]
        return self._finish(path, runs, printed)[0]
