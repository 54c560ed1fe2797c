"""The gated release on the Hugging Face Hub: its tables at once, and its frames as they are needed."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import HfApi, constants, get_session, hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, RepositoryNotFoundError
from huggingface_hub.file_download import repo_folder_name

from hsri_eval.benchmarks.hsri.release import SUBSETS, Table, subset_in
from hsri_eval.errors import InputError
from hsri_eval.files.write import write_text

OWNER = "MIT-personal-robots"
DOWNLOADS_AT_ONCE = 8
FILES_A_MINUTE = 1000
"""A free account's limit, which is 5,000 in five minutes."""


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
        with _explained(repository):
            commit = str(api.dataset_info(repository, revision=revision, expand=["sha"], timeout=60).sha)
    except InputError:
        raise
    except Exception:
        if not saved.is_file():
            raise
        return saved.read_text(encoding="utf-8").splitlines()
    if (folder / commit).is_file():
        names = (folder / commit).read_text(encoding="utf-8").splitlines()[1:]
    else:
        with _explained(repository):
            files = api.list_repo_files(repository, repo_type="dataset", revision=commit)
        names = sorted(name for name in files if name.endswith(".parquet"))
    if not names:
        raise InputError(f"{repository} holds no parquet file.")
    listing = [commit, *names]
    for path in (saved, folder / commit):
        write_text(path, "\n".join(listing))
    return listing


def download(repository: str, commit: str, names: Sequence[str]) -> list[Path]:
    """The Hub's client waits out the rate limit, which thousands of small files will meet."""

    def one(name: str) -> Path:
        cached = try_to_load_from_cache(repository, name, revision=commit, repo_type="dataset")
        if isinstance(cached, str):
            return Path(cached)
        with _explained(repository):
            return Path(hf_hub_download(repository, name, repo_type="dataset", revision=commit))

    with ThreadPoolExecutor(DOWNLOADS_AT_ONCE) as pool:
        return list(pool.map(one, names))


@contextmanager
def _explained(repository: str) -> Iterator[None]:
    """Says what to do about a proxy that the Hub's client cannot use, and about a refusal."""
    try:
        if not constants.HF_HUB_OFFLINE:
            get_session()
    except (ValueError, ImportError):  # Its words are left out, since a proxy's address may hold a password.
        raise InputError(
            "The proxy in ALL_PROXY, HTTPS_PROXY or HTTP_PROXY cannot be used. Unset it, or name it as "
            "http://HOST:PORT, or as socks5://HOST:PORT after `pip install socksio`."
        ) from None
    try:
        yield
    except Exception as error:
        statuses = {e.response.status_code for e in (error, error.__cause__) if isinstance(e, HfHubHTTPError)}
        if isinstance(error, GatedRepoError | RepositoryNotFoundError) or statuses & {401, 403}:
            raise InputError(
                f"You have no access to {repository}, which is gated. Ask for it at "
                f"https://huggingface.co/datasets/{repository}, then log in with `hf auth login` or set HF_TOKEN."
            ) from None
        raise
