"""docs/tutorial.md, command by command."""

import re
import shlex
import shutil
from pathlib import Path

import pandas as pd

import consweep

from support import ROOT, command

TUTORIAL = (ROOT / "docs/tutorial.md").read_text()


def test_it_runs_as_it_is_written_and_shows_what_it_says(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    shutil.copytree(ROOT / "examples/study", ".", dirs_exist_ok=True)
    lines = iter(re.findall(r"^consweep (.*)$", TUTORIAL, re.M))

    def next_command(status=0):
        outcome = command(*shlex.split(next(lines)))
        assert outcome.status == status, outcome.err
        return " ".join(f"{outcome.out} {outcome.err}".split())

    place = re.search(r"`(contrast.py, line .*?)`", TUTORIAL)[1]
    said = next_command()
    assert place in said
    assert "consweep trial" in said
    assert "learning_rate.log=" in Path("first/report.html").read_text()
    before = consweep.Result("first").trials

    assert "views.unflatten" in next_command(status=1)

    assert "Changed: methods.contrast.search.learning_rate.log" in next_command()
    after = consweep.Result("first").trials
    pd.testing.assert_frame_equal(after[:10], before)
    assert set(after["state"][10:]) == {"complete"}
    assert after["objective"][10:].max() > before["objective"].max()

    assert "95% interval" in next_command()
    assert "Paired differences" in Path("temperature/report.html").read_text()
    assert Path("temperature/differences.tex").exists()

    assert "mean of the seeds" in next_command()
    next_command()
    assert pd.read_csv("clusters.csv")["cluster"].nunique() == 10

    next_command()
    best = after.nlargest(3, "objective")["param_learning_rate"].tolist()
    assert consweep.Result("second").trials["param_learning_rate"].tolist() == best
    assert next(lines, None) is None
