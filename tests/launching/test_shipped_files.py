"""What the nodes install, and what the other files for a cloud must say."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support import ROOT

EXAMPLES = ROOT / "examples/cluster"
PACKAGES = {path.parent.name for path in ROOT.glob("*/__init__.py")}


def declared(*more):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    names = ("gcp", "pretrained", *more)
    extras = [project["optional-dependencies"][name] for name in names]
    return [Requirement(line) for lines in (project["dependencies"], *extras) for line in lines]


def test_every_node_gets_one_version_of_each_dependency_and_no_index_is_named():
    text = (EXAMPLES / "node/requirements.txt").read_text()
    pins = dict(line.split("==") for line in text.splitlines() if not line.startswith("#"))
    for requirement in declared("mlflow", "tensorboard", "wandb"):
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier, "make lock"
    assert "://" not in text


def test_every_library_that_is_imported_is_declared():
    imported = set()
    for file in (file for package in PACKAGES for file in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if hasattr(node, "module") else [n.name for n in node.names]
                imported.update(name.partition(".")[0] for name in names)
    with_trackers = declared("mlflow", "tensorboard", "wandb")
    known = {canonicalize_name(requirement.name) for requirement in with_trackers}
    known |= {"botocore", "pydantic-core"}  # boto3 and pydantic pin these.
    owners = packages_distributions()
    libraries = imported - PACKAGES - sys.stdlib_module_names
    assert [n for n in libraries if not known & set(map(canonicalize_name, owners[n]))] == []


def test_the_install_waits_for_apt_where_the_image_has_no_pip():
    programs = {
        "python3": '[[ -e $HOME/has-pip ]] && touch "$HOME/used-pip"; exit 1',
        "sudo": 'echo x >> "$HOME/tries"; (( $(wc -l < "$HOME/tries") > 3 )) && touch ~/has-pip',
        "sleep": "",
    }
    Path("bin").mkdir()
    for name, script in programs.items():
        Path("bin", name).write_text(f"#!{shutil.which('bash')}\n{script}\n")
        Path("bin", name).chmod(0o755)
    environment = {"HOME": str(Path.cwd()), "PATH": f"{Path('bin').absolute()}:{os.defpath}"}
    subprocess.run(["bash", EXAMPLES / "node/install.sh"], env=environment)
    assert Path("used-pip").exists()


def test_a_gpu_node_gets_a_compiler_and_keeps_only_the_drivers_libraries():
    programs = {
        "bin/nvidia-smi": "",
        "bin/sudo": 'echo "$@" >> "$HOME/asked"',
        "consweep-uv/bin/uv": "",
        "consweep-env/bin/python": "echo /no/headers",
    }
    for name, script in programs.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"#!{shutil.which('bash')}\n{script}\n")
        Path(name).chmod(0o755)
    for name in ("bash", "cmp", "cp", "dirname", "grep"):
        Path("bin", name).symlink_to(shutil.which(name))
    environment = {"HOME": str(Path.cwd()), "PATH": str(Path("bin").absolute())}
    subprocess.run(["bash", EXAMPLES / "node/install.sh"], env=environment, check=True)
    assert re.findall(r"install .* (\S+)", Path("asked").read_text()) == ["g++", "python3.11-dev"]
    of_an_image = environment | {"LD_LIBRARY_PATH": "/usr/local/cuda/lib64"}
    shell = ["bash", "-c", ". ~/.profile; echo $LD_LIBRARY_PATH"]
    libraries = subprocess.check_output(shell, env=of_an_image, text=True).strip()
    assert libraries == "/usr/local/nvidia/lib64"
    assert f"LD_LIBRARY_PATH={libraries}" in (EXAMPLES / "Dockerfile").read_text()


def test_the_bucket_aborts_unfinished_uploads():
    resources = yaml.safe_load((EXAMPLES / "aws-account.yaml").read_text())["Resources"]
    (rule,) = resources["Sweeps"]["Properties"]["LifecycleConfiguration"]["Rules"]
    assert rule["Status"] == "Enabled"
    assert "AbortIncompleteMultipartUpload" in rule
    assert not any(key.startswith("Expir") for key in rule)


def test_the_kubernetes_job_has_its_account_its_logs_and_its_workers():
    documents = yaml.safe_load_all((EXAMPLES / "kuberay.yaml").read_text())
    by_kind = {document["kind"]: document for document in documents}
    job = by_kind["RayJob"]["spec"]
    cluster = job["rayClusterSpec"]
    (group,) = cluster["workerGroupSpecs"]
    for pods in (cluster["headGroupSpec"], group):
        account = pods["template"]["spec"]["serviceAccountName"]
        assert account == by_kind["ServiceAccount"]["metadata"]["name"]
    assert job["ttlSecondsAfterFinished"] >= 600
    assert f"ray=={cluster['rayVersion']}\n" in (EXAMPLES / "node/requirements.txt").read_text()
    limits = group["template"]["spec"]["containers"][0]["resources"]["limits"]
    resources = {"CPU": int(limits["cpu"]), "GPU": int(limits["nvidia.com/gpu"])}
    assert yaml.safe_load(by_kind["ConfigMap"]["data"]["ray_bootstrap_config.yaml"]) == {
        "max_workers": group["maxReplicas"],
        "available_node_types": {group["groupName"]: {"resources": resources}},
    }
