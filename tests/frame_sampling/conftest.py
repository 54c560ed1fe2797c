import json
import os
from functools import cache

import pytest

from tests.frame_sampling.footage import RECIPES, Footage, picture

os.environ.setdefault("SVT_LOG", "0")


@pytest.fixture(scope="session")
def footage(tmp_path_factory):
    """Gives the video of a named recipe, made once."""
    folder = tmp_path_factory.mktemp("footage")
    return cache(lambda name: RECIPES[name].write(folder / name))


@pytest.fixture(scope="session")
def reference_footage(shared_data):
    """The reference videos that hold frames, by file name."""
    folder = shared_data / "videos"
    manifest = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))
    return {
        name: Footage(
            folder / name, truth["indices"], truth["times"], truth["duration"], (truth["width"], truth["height"])
        )
        for name, truth in manifest.items()
        if truth["expect"] != "error"
    }


@pytest.fixture
def sparse_folder(tmp_path):
    """At 15 frames a second: pictures from 0.4, 1, 2.2, 3 and 4 s."""
    folder = tmp_path / "recording"
    folder.mkdir()
    for number in (6, 15, 33, 45, 60):
        picture(number).save(folder / f"{number:04d}.png")
    return folder
