"""Run by test_cuda_path.py, with the pretend GPU and in the test's folder."""

import pickle
import shutil
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

import consweep
from orchestration.search.scheduler import Scheduler
from training.core.dataset import Dataset
from training.learning.device_data import DeviceData
from training.learning.distributed import WorkerGroup
from training.trials.pack import train_together

from annotated import detection_sweep, save_voc, scenes
from pretend_gpu.memory import DEVICE, card
from pretrained_models import RESNET
from support import ROOT, blobs, command, run_here, tiny_sweep
from trials import ASSIGNING, UNTRAINED, new_trial, noise_images, on_cpu, tiny_settings


def whole_sweep():
    shades = 100 * (np.arange(12, dtype=np.uint8) % 3)
    np.save("photos.npy", noise_images(12, 3, 32, 32) // 8 + shades[:, None, None, None])
    sweep = tiny_sweep("photos.npy", settings={"checkpoint_seconds": 0}, objective="separation")
    sweep["methods"]["kmeans"] = {"trials": 1}
    options = {"overrides": {"encoder": RESNET}, "out": "out"}
    receive = Scheduler.receive

    def interrupt_the_second_trial(scheduler, spec, update):
        if spec.trial == 1 and len(update.history) >= 6:
            raise KeyboardInterrupt
        return receive(scheduler, spec, update)

    with patch.object(Scheduler, "receive", interrupt_the_second_trial):
        try:
            run_here(sweep, **options)
        except KeyboardInterrupt:
            assert Path("out/checkpoints/trial-1.pt").exists()
    assert card.operations["convolution"]
    run_here(sweep, address=None, **options)

    card.operations.clear()
    assert command("predict", "out", "photos.npy", "--out", "p.csv").status == 0
    assert card.operations["convolution"]
    model = consweep.load("out")
    model.predict("photos.npy")
    Path("model.pickle").write_bytes(pickle.dumps(model))
    assert command("export", "out", "--out", "model.onnx").status == 0


def detector():
    folder = save_voc(Path("voc"), train=scenes(8), val=scenes(3, seed=1))
    run_here(detection_sweep(folder, settings={"epochs": 3, "loss": "fl_anchor"}), out="out")
    assert all(card.operations[name] for name in ("nms", "roi_align", "_roi_align_backward"))
    card.operations.clear()
    assert command("predict", "out", "voc/JPEGImages", "--out", "boxes.csv").status == 0
    assert card.operations["nms"]


def memory_and_methods():
    _every_method_trains_on_the_card()
    _a_pack_takes_a_quarter_of_the_operations()
    card.capacity = card.used + 2**26
    _a_shared_card_holds_only_its_share_of_data()
    _lack_of_memory_fails_one_trial()


def _every_method_trains_on_the_card():
    methods = {name: {"settings": tiny_settings(name)} for name in ASSIGNING}
    sweep, (x, labels) = tiny_sweep(methods=methods, grid={"method": list(ASSIGNING)}), blobs()
    trials = run_here(sweep, data=x, labels=labels, trials=1, out="all").trials
    assert set(trials["state"]) == {"complete"}, trials["error"].dropna().tolist()
    assert set(trials.query("device == 'cpu'")["method"]) == set(UNTRAINED)


def _a_pack_takes_a_quarter_of_the_operations():
    data = DeviceData(on_cpu(*blobs(512)).dataset, DEVICE)
    usual = {"group": WorkerGroup(device=DEVICE), "epochs": 9, "eval_every": 9}
    pack = [new_trial(data, seed=n, w_cluster=1 + n / 8, **usual) for n in range(8)]
    train_together(pack, 0)
    for trial in pack:
        trial.advance(0)

    def kernels(work):
        card.operations.clear(), card.waits.clear()
        work()
        return sum(n for name, n in card.operations.items() if not name.startswith("empty"))

    alone = kernels(lambda: [trial.advance(0) for trial in pack]) / len(pack)
    assert kernels(lambda: train_together(pack, 0)) / len(pack) < alone / 4
    assert card.waits.total() <= len(pack) + 1  # The order of each trial's rows, and the losses.

    sweep = tiny_sweep(resources={"concurrent": 1, "fuse": 2})
    trials = run_here(sweep, data=blobs()[0], trials=4, out="packs").trials
    assert set(trials["device"]) == {"gpu"}
    assert trials["error"].isna().all()
    assert trials["seconds"][0] == trials["seconds"][1]


def _a_shared_card_holds_only_its_share_of_data():
    an_eighth = Dataset(np.zeros((2**19, 4), np.float32))
    assert DeviceData(an_eighth, DEVICE).is_resident
    assert not DeviceData(an_eighth, DEVICE, card_share=0.25).is_resident


def _lack_of_memory_fails_one_trial():
    shutil.copy(ROOT / "tests/faulty_method.py", "faulty.py")
    faults = {"copying": "none", "training": "fill_the_card", "sound": "none"}
    methods = {
        name: {"method": "faulty:Faulty", "trials": 1, "settings": {"fault": fault, "epochs": 2}}
        for name, fault in faults.items()
    }
    held, receive = {}, Scheduler.receive

    def note_memory(scheduler, spec, update):
        card.capacity = capacity
        held[spec.method] = card.used - before
        return receive(scheduler, spec, update)

    # Another process takes the memory between the question and the copy.
    before, capacity, card.capacity = card.used, card.capacity, card.used
    with (
        patch.object(torch.cuda, "mem_get_info", lambda *_: (2**26, 2**26)),
        patch.object(Scheduler, "receive", note_memory),
    ):
        trials = run_here(tiny_sweep(methods=methods), data=blobs()[0], out="memory").trials
    assert trials["state"].tolist() == ["failed", "failed", "complete"]
    for error in trials["error"][:2]:
        assert error.startswith("OutOfMemoryError")
        assert "Lower batch_size" in error
    assert held["training"] <= 0


if __name__ == "__main__":
    {each.__name__: each for each in (whole_sweep, detector, memory_and_methods)}[sys.argv[1]]()
