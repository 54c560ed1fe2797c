"""What has been released keeps working. The other files here are a release's own, so never rewrite them."""

import json
import runpy
from pathlib import Path

import pytest
from released.surface import surface
from support.fakes import plug_in

import hsri_eval

HERE = Path(__file__).parent
RELEASED = json.loads((HERE / "surface.json").read_text())


@pytest.fixture(scope="module")
def today():
    return surface()


@pytest.mark.parametrize("kind", ["members", "flags"])
def test_every_released_name_and_flag_is_still_there(today, kind):
    lost = {name: set(own) - set(today[kind][name]) for name, own in RELEASED[kind].items()}
    assert {name: own for name, own in lost.items() if own} == {}


def test_every_released_call_still_fits(today):
    for name, released in RELEASED["calls"].items():
        now = today["calls"][name]
        by_position = [parameter for parameter in released if not parameter.startswith("*")]
        assert [own.rstrip("=") for own in now[: len(by_position)]] == [own.rstrip("=") for own in by_position], name
        assert all(own in now or f"{own}=" in now for own in released), name
        assert all(own in released for own in now if not own.endswith("=") and not own.startswith("**")), name


@pytest.mark.parametrize(("program", "scored"), [("scripting", 156), ("function_model", 10)])
def test_the_released_manuals_programs_run(program, scored, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert runpy.run_path(str(HERE / f"{program}.py"))["run"].scores.overall.n >= scored


def test_the_released_manuals_plug_in_runs(cli, tmp_path, monkeypatch):
    plug_in(
        monkeypatch,
        tmp_path,
        benchmarks={"parity": "released.parity:Parity"},
        models={"always": "released.parity:Always"},
    )
    assert cli("run", "parity", "--model", "always:Even", "--out", tmp_path / "run").code == 0
    assert hsri_eval.load_run(tmp_path / "run").accuracy == 0.5
