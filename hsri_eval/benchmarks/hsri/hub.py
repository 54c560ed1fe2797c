"""The gated release on the Hugging Face Hub: its tables at once, and its frames as they are needed."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

from huggingface_hub import HfApi, constants, hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, RepositoryNotFoundError
from huggingface_hub.file_download import repo_folder_name

from hsri_eval.benchmarks.hsri.release import SUBSETS, Table, subset_in
from hsri_eval.errors import InputError
from hsri_eval.files.write import write_text
from hsri_eval.progress import log

OWNER = "MIT-personal-robots"
DOWNLOADS_AT_ONCE = 8
RATE_LIMIT_WAITS = 12
RATE_LIMIT_SECONDS = 60.0
FILES_A_MINUTE = 1000
"""A free account's limit, which is 5,000 in five minutes."""
T = TypeVar("T")


def download_notice(frames: int) -> str:
    minutes = frames / FILES_A_MINUTE
    wait = "under a minute" if minutes < 1 else f"about {minutes:,.0f} min"
    return (
        f"{frames:,} frames are to be downloaded. The Hub gives a free account {5 * FILES_A_MINUTE:,} files in five "
        f"minutes, which makes that {wait}."
    )


def hub_tables(subsets: Sequence[str]) -> Iterator[Table]:
    """A subset may be pinned, as in empathic@COMMIT."""
    for named in dict.fromkeys(subsets or SUBSETS):
        name, _, revision = named.partition("@")
        if not (subset := subset_in(name)):
            raise InputError(f"--subset {name} is not on the Hub, which has {', '.join(SUBSETS)}. Or give --data.")
        repository = f"{OWNER}/shrec_{subset}"
        try:
            commit, *names = _listing(repository, revision or "main")
            paths = download(repository, commit, names)
        except InputError:
            raise
        except Exception as error:  # The Hub's client lets its HTTP library's errors through.
            raise InputError(
                f"Cannot fetch {repository}: {' '.join(str(error).split())[:300]} On a machine that has a network, run "
                "`hsri-eval fetch` with the same flags; or pass a copy with --data."
            ) from None
        for name, path in zip(names, paths, strict=True):
            yield Table(path, subset, (path.parents[name.count("/")],), (repository, commit))


def _listing(repository: str, revision: str) -> list[str]:
    """The commit, then its parquet files. It is saved, as it is slow to list and compute nodes may be offline."""
    folder = Path(constants.HF_HUB_CACHE) / repo_folder_name(repo_id=repository, repo_type="dataset") / ".hsri-eval"
    saved = folder / revision.replace("/", "--")
    api = HfApi()
    try:
        info = _patiently(
            repository, partial(api.dataset_info, repository, revision=revision, expand=["sha"], timeout=60)
        )
    except InputError:
        raise
    except Exception:
        if not saved.is_file():
            raise
        return saved.read_text(encoding="utf-8").splitlines()
    commit = str(info.sha)
    if (folder / commit).is_file():
        names = (folder / commit).read_text(encoding="utf-8").splitlines()[1:]
    else:
        files = _patiently(repository, partial(api.list_repo_files, repository, repo_type="dataset", revision=commit))
        names = sorted(name for name in files if name.endswith(".parquet"))
    if not names:
        raise InputError(f"{repository} holds no parquet file.")
    listing = [commit, *names]
    for path in (saved, folder / commit):
        write_text(path, "\n".join(listing))
    return listing


def download(repository: str, commit: str, names: Sequence[str]) -> list[Path]:
    def one(name: str) -> Path:
        cached = try_to_load_from_cache(repository, name, revision=commit, repo_type="dataset")
        fetch = partial(hf_hub_download, repository, name, repo_type="dataset", revision=commit)
        return Path(cached if isinstance(cached, str) else _patiently(repository, fetch))

    with ThreadPoolExecutor(DOWNLOADS_AT_ONCE) as pool:
        return list(pool.map(one, names))


def _patiently(repository: str, call: Callable[[], T]) -> T:
    """Wait out the rate limit, which thousands of small files will meet, and explain a refusal."""
    waits = 0
    while True:
        try:
            return call()
        except Exception as error:
            http = next((e for e in (error, error.__cause__) if isinstance(e, HfHubHTTPError)), None)
            status = http.response.status_code if http else None
            if isinstance(error, GatedRepoError | RepositoryNotFoundError) or status in (401, 403):
                raise InputError(
                    f"You have no access to {repository}, which is gated. Ask for it at "
                    f"https://huggingface.co/datasets/{repository}, then log in with `hf auth login` or set HF_TOKEN."
                ) from None
            if http is None or status != 429 or waits == RATE_LIMIT_WAITS:
                raise
            asked = http.response.headers.get("retry-after", "")
        waits += 1
        pause = float(asked) if asked.isdigit() else RATE_LIMIT_SECONDS
        log.info("The Hub's rate limit is reached. Waiting %g s.", pause)
        time.sleep(pause)
