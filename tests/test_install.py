"""The project as users install it, run outside the checkout. Its dependencies are borrowed from this environment."""

import json
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

pytestmark = pytest.mark.install
ROOT = Path(__file__).parents[1]


def install(folder, requirement):
    """Gives the `hsri-eval` of a new environment, in which the checkout cannot be imported."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python"]
    subprocess.run([*pip, "install", "--quiet", "--no-deps", requirement], check=True)
    (next(folder.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "bin" / "hsri-eval"


def test_a_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, ROOT], check=True)
    program = install(tmp_path / "env", next(tmp_path.glob("*.whl")))
    done = subprocess.run([program, "demo"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "say nothing about HSRI" in done.stdout
    run = tmp_path / "runs" / "demo"
    scores = json.loads((run / "scores.json").read_text())
    assert (scores["complete"], len(scores["tasks"]), scores["mean_frames_sent"]) == (True, 8, 15)
    assert json.loads((run / "run.json").read_text())["settings"]["data"][0].startswith(str(tmp_path))
    assert "say nothing about HSRI" in (run / "report.html").read_text()


def test_an_install_from_a_git_url_holds_the_demo_and_its_data(tmp_path):
    program = install(tmp_path / "env", f"git+{ROOT.as_uri()}")
    script = "import hsri_eval; print(hsri_eval.demo_data())"
    data = subprocess.check_output([program.with_name("python"), "-c", script], cwd=tmp_path, text=True).strip()
    assert data.startswith(str(tmp_path))
    subprocess.run([program, "check", "hsri", "--data", data, "--frames", "1"], cwd=tmp_path, check=True)
