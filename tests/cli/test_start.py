import subprocess
import sys

LOADED = """
import atexit, sys
from hsri_eval.cli import main
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
main()
"""
SLOW_TO_IMPORT = {"av", "huggingface_hub", "matplotlib", "openai", "postprocess.times", "torch"}


def test_a_baseline_run_imports_no_library_that_it_does_not_use(demo_data, tmp_path):
    run = ["run", "hsri", "--data", demo_data, "--model", "baseline:random", "--limit", "1", "--out", tmp_path]
    done = subprocess.run([sys.executable, "-c", LOADED, *run], capture_output=True, text=True, check=True)
    loaded = set(done.stderr.split())
    assert "hsri_eval.report.page" in loaded
    assert not loaded & SLOW_TO_IMPORT
