"""What a user asks of the product: a run, a table, a sweep, a curve or a grid. A new feature is a new field here."""

from dataclasses import dataclass, replace

from truth.world import Subject, World


@dataclass(frozen=True)
class Job:
    """One run: its flags, and the route by which it gets done."""

    subject: Subject
    frames: int = 0
    seed: int = 0
    sampling_seed: int | None = None
    circular: bool = False
    repeats: int = 1
    likelihood: bool = False
    control: str | None = None
    limit: int | None = None
    only: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ()
    split: str | None = None
    shards: int = 1
    budget: int | None = None
    """Roughly the number of replies after which a token budget stops it."""
    resumes: bool = False
    """Whether it goes on without the budget afterwards."""
    grows: bool = False
    """Whether it begins as a smaller run: of fewer items, each asked once."""
    rescored: bool = False
    """Whether its answers are then thrown away and extracted again, and it is closed without its failed items."""
    defers_report: bool = False
    """Whether it is done with --no-report, and the command is then repeated without that."""
    forecasts: bool = False
    """Whether a dry run goes before each step of the route."""

    @property
    def is_sampled(self):
        return self.repeats > 1 or self.sampling_seed is not None


@dataclass(frozen=True)
class RunStudy:
    world: World
    job: Job

    @property
    def jobs(self):
        return [self.job]


@dataclass(frozen=True)
class TableStudy:
    """Each job is a row. With `mean_over`, it is run once for each of so many `seeds`.

    `against` is a row's place. With `by_setting`, that row is named as model=NAME. `cells` is the flag.
    """

    world: World
    jobs: tuple[Job, ...]
    against: int | None = None
    mean_over: str | None = None
    seeds: int = 2
    cells: str | None = None
    by_setting: bool = False

    @property
    def rows(self):
        if not self.mean_over:
            return [[job] for job in self.jobs]
        return [[replace(job, **{self.mean_over: seed}) for seed in range(self.seeds)] for job in self.jobs]


@dataclass(frozen=True)
class SweepStudy:
    """The job at each count of frames for which its subject has habits."""

    world: World
    job: Job

    @property
    def jobs(self):
        return [replace(self.job, frames=frames) for frames, _ in self.job.subject.habits]


@dataclass(frozen=True)
class CurveStudy:
    """A sweep over a numeric `setting`. `frames_at` has its values, each with the frames that it must send.

    Values that send as many frames send the same ones. `flags` are those that the setting needs.
    """

    world: World
    job: Job
    setting: str
    frames_at: tuple[tuple[float, int], ...]
    flags: tuple[str, ...] = ()
    seeds: int = 1
    has_words_alone: bool = False
    interleaves: bool = False

    @property
    def jobs(self):
        return [self.job]


@dataclass(frozen=True)
class GridStudy:
    """One model, which replies as another of the `subjects` at each value of `setting`: adapter or vllm_args."""

    world: World
    job: Job
    setting: str
    subjects: tuple[Subject, ...]

    @property
    def jobs(self):
        return [replace(self.job, subject=subject) for subject in self.subjects]
