import bz2
import hashlib
import json

import pytest
from support.fakes import worldsense_rows
from support.file_server import serve

import hsri_eval
from hsri_eval.benchmarks import worldsense
from hsri_eval.benchmarks.download import Download

BODY = bz2.compress("\n".join(map(json.dumps, worldsense_rows())).encode())


@pytest.fixture
def point_at(monkeypatch, tmp_path):
    monkeypatch.setenv("HSRI_EVAL_CACHE", str(tmp_path))
    digest = hashlib.sha256(BODY).hexdigest()
    return lambda address: monkeypatch.setattr(worldsense, "TEST_SET", Download(f"{address}/trials.jsonl.bz2", digest))


def test_data_is_downloaded_once_and_again_if_the_copy_is_damaged(point_at, tmp_path):
    asked = []
    with serve(lambda path: asked.append(path) or (200, {}, BODY)) as address:
        point_at(address)
        assert len(hsri_eval.load_items("worldsense")) == len(hsri_eval.load_items("worldsense")) == 15
        assert len(asked) == 1
        next(tmp_path.rglob("*.bz2")).write_bytes(b"damaged")
        assert (len(hsri_eval.load_items("worldsense")), len(asked)) == (15, 2)


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        ((200, {"Content-Length": len(BODY)}, BODY[:50]), "50 bytes read"),
        ((200, {}, b"other"), "SHA256"),
        ((503, {}, b""), "503"),
    ],
)
def test_a_failed_download_leaves_nothing_and_says_what_to_do(point_at, tmp_path, response, cause):
    with serve(lambda path: response) as address:
        point_at(address)
        with pytest.raises(hsri_eval.InputError, match=f"{cause}.*Fetch {address}/trials.*--data"):
            hsri_eval.load_items("worldsense")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
