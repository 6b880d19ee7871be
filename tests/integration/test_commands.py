import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from consweep.cli.arguments import parsed_overrides, with_lists_spelt_out

from support import COMMAND, ROOT, command

STORED = ROOT / "tests/stored/format-1"


def test_init_lists_presets_and_writes_one_that_passes_check():
    assert "digits" in command("init").out
    assert command("init", "concurl").status == 0
    assert "# " in Path("concurl.yaml").read_text()
    assert "concurl.yaml is valid" in command("check", "concurl.yaml").out
    Path("concurl.yaml").write_text("my edits")
    assert command("init", "concurl").status == 2
    assert Path("concurl.yaml").read_text() == "my edits"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run digit", "Did you mean 'digits'"),
        ("run digits --set epochs", "key=value"),
        ("run digits --set epohcs=3", "Did you mean 'epochs'"),
        ("run digits --trials 0", "budget.trials: 0"),
        ("run concurl --data nowhere --clusters 3", "no file or folder 'nowhere'"),
        ("run concurl --data nowhere", "--clusters K"),
        ("check nowhere.yaml", "neither a file nor a preset"),
        ("inspect nowhere.csv", "no file or folder"),
        ("inspect digits --set data.delimeter=;", "Did you mean 'delimiter'"),
        ("show nowhere", "does not exist"),
        ("query nowhere", "does not exist"),
        ("report nowhere", "does not exist"),
        ("show bad://place", "Cannot open"),
        ("predict . digits --out p.csv", "is not a sweep"),
        ("export nowhere --out m.onnx", "is not a sweep"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(arguments, message):
    outcome = command(*arguments.split())
    assert outcome.status == 2
    assert message in outcome.err
    assert list(Path().iterdir()) == []


def test_several_values_may_follow_one_option():
    given = "run --set a=1 b=2 digits --data x y --out o --test=t u"
    spelt = "run --set a=1 --set b=2 digits --data x --data y --out o --test=t --test u"
    assert with_lists_spelt_out(given.split()) == spelt.split()


def test_values_are_read_as_in_the_file():
    found = parsed_overrides(["a=5e-5", "b=[x, 2]", "c=,", "d=false", "e=x=y"])
    assert found == {"a": 5e-5, "b": ["x", 2], "c": ",", "d": False, "e": "x=y"}


def test_text_from_data_stays_text_on_the_screen():
    Path("t.csv").write_text("[bold]a[/x],\x1b[2Jb\n1,2\n3,5\n")
    assert "[bold]a[/x], \ufffd[2Jb" in command("inspect", "t.csv").out


def test_a_pipe_that_takes_only_ascii_does_not_crash_a_command():
    Path("t.csv").write_text("größe,b\n1,2\n3,5\n", encoding="utf-8")
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    assert b"gr??e" in subprocess.check_output([COMMAND, "inspect", "t.csv"], env=environment)


@pytest.mark.parametrize(
    ("arguments", "unneeded"),
    [
        (["--help"], {"torch", "ray"}),
        (["show", STORED / "table"], {"torch", "ray"}),
        (["query", STORED / "table", "FROM trials"], {"torch", "ray"}),
        (["report", STORED / "table", "--out", "r.html"], {"torch", "ray"}),
        (["inspect", STORED / "table.csv"], {"torch", "ray"}),
        (["predict", STORED / "table", STORED / "table.csv", "--out", "p.csv"], {"ray", "optuna"}),
    ],
)
def test_commands_import_only_what_they_need(arguments, unneeded):
    python = [sys.executable, "-X", "importtime", "-m", "consweep"]
    log = subprocess.run([*python, *arguments], capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & unneeded


def test_a_module_of_the_users_that_took_one_of_our_names_is_explained():
    Path("training.py").touch()
    program = [sys.executable, "-c", "import training, consweep; consweep.run"]
    assert "Rename that one" in subprocess.run(program, capture_output=True, text=True).stderr


def test_a_mistyped_sweep_or_file_gets_its_likely_name():
    shutil.copytree(ROOT / "tests/stored/untidy-1/table", "runs/first")
    assert "Did you mean 'first'?" in command("show", "runs/frist").err
    assert "Give a folder in it" in command("show", "runs").err
    assert "'runs/first/sweep.yaml'?" in command("check", "runs/first/sweep.yml").err
