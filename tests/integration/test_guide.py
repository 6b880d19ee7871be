"""docs/labels.md, command by command."""

import re
import shlex
from pathlib import Path

import pandas as pd

import consweep

from groups import TABLE, TRUTH, trees
from support import ROOT, command


def test_it_runs_as_it_is_written(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    new, new_truth = trees(seed=1)
    TABLE.to_csv("trees.csv", index=False)
    new.to_csv("new.csv", index=False)
    new.assign(id="later " + new["id"]).to_csv("later.csv", index=False)
    said = []
    for line in re.findall(r"^consweep (.*)$", (ROOT / "docs/labels.md").read_text(), re.M):
        words = shlex.split(line)
        outcome = command(*words)
        assert outcome.status == 0, outcome.err
        said.append(outcome.out)
        if words[0] == "ask":
            asked = pd.read_csv(words[-1])
            asked["label"] = TRUTH[asked["id"].str[1:].astype(int)]
            asked.to_csv(words[-1], index=False)
    assert "labels would halve the range" in said[0]
    assert "from hints that each were left out" in said[4]
    assert "Undid revision 5: Split" in said[8]
    assert "No cluster is new." in said[12]
    assert "tall ones" in Path("mine/report.html").read_text(encoding="utf-8")
    names = consweep.Result("mine").predictions.groupby(TRUTH)["name"].agg(pd.Series.mode)
    assert names.nunique() == 4
    assert (pd.read_csv("found.csv")["name"] == names[new_truth].to_numpy()).mean() > 0.97
