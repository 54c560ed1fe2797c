"""What a paper calls the data that was run, and the BibTeX entries that it cites."""

import re
from collections.abc import Sequence

from hsri_eval.benchmarks.hsri.benchmark import DEMO_NOTICE
from hsri_eval.report.latex import tex
from hsri_eval.scoring.run import Run, notices

SOFTWARE = """@misc{hsri-eval,
  title = {hsri-eval},
  author = {{The hsri-eval authors}},
  note = {Software},
}"""
_KEY = re.compile(r"@\w+\s*\{\s*([^\s,{}\\%]+)\s*,")


def benchmark_title(run: Run) -> str:
    """A table that the user has named goes by that name, rather than by the title of all tables."""
    is_named_by_user = run.benchmark_name != run.settings.benchmark and not run.benchmark.citation
    return run.benchmark_name if is_named_by_user else run.benchmark.title or run.benchmark_name


def data_kind(run: Run) -> str:
    """Empty for a benchmark's own data. Nothing shows that local files are the release, so they are not called so."""
    if DEMO_NOTICE in notices([run]):
        return "invented demo data"
    is_local = run.settings.data or run.values.get("task_files") or run.record["source"] == "import"
    return "local data" if run.benchmark.downloads_its_release and is_local else ""


def data_name(runs: Sequence[Run]) -> str:
    """The runs are of one benchmark."""
    title = benchmark_title(runs[0])
    return " and ".join(
        f"{kind} in the format of {title}" if kind else title for kind in dict.fromkeys(map(data_kind, runs))
    )


def cite(entry: str) -> str:
    keys = _KEY.findall(entry)
    return f" [{'; '.join('@' + key for key in keys)}]" if keys else ""


def _entries(runs: Sequence[Run]) -> list[str]:
    return [*filter(None, dict.fromkeys(run.benchmark.citation.strip() for run in runs)), SOFTWARE]


def with_latex_citations(escaped: str, runs: Sequence[Run]) -> str:
    for entry in filter(cite, _entries(runs)):
        escaped = escaped.replace(tex(cite(entry)), rf"~\cite{{{','.join(_KEY.findall(entry))}}}")
    return escaped


def bibliography(runs: Sequence[Run]) -> str:
    return "\n\n".join(_entries(runs)) + "\n"
