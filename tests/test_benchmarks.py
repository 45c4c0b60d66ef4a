"""The benchmarks load anywhere, and only a whole run rewrites their page."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import report

ROOT = Path(__file__).parent.parent


def test_an_installed_package_of_the_same_name_hides_neither_folder(tmp_path):
    for name in ("tests", "benchmarks"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").touch()
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    command = [sys.executable, "-c", "import benchmarks.workloads, benchmarks.report"]
    assert subprocess.run(command, cwd=ROOT, env=environment, check=False).returncode == 0


@pytest.mark.parametrize("lacking", [None, "wind", "compared tower 10000 cbc", "sweep wide"])
def test_a_partial_run_leaves_the_page_alone(lacking, tmp_path, monkeypatch):
    (tmp_path / "images").mkdir()
    page = Path(shutil.copy(report.DOCS / "benchmarks.md", tmp_path))
    before = page.read_bytes()
    monkeypatch.setattr(report, "DOCS", tmp_path)
    details = {"timed_out": False, "peak_bytes": 1, "bytes": 1, "phases": {}, "rounds": 1}
    runs = [
        {
            "extra_info": {} if label == lacking else details | {"label": label},
            "stats": {"median": 7},
        }
        for label in report.missing({})
    ]
    machine = {"versions": {}, "cpu": {"brand_raw": "", "count": 1}, "python_version": ""}
    results = tmp_path / "results.json"
    results.write_text(json.dumps({"benchmarks": runs, "machine_info": machine}))
    if lacking:
        with pytest.raises(SystemExit, match=f"partial run.*{lacking}"):
            report.main(results, show=False)
        assert (page.read_bytes(), list((tmp_path / "images").iterdir())) == (before, [])
    else:
        report.main(results, show=False)
        assert "| tower | cbc | 7 | 7 | 7 | 7 |" in page.read_text(encoding="utf-8")
