"""Stores tiny sweeps in today's format, with what their models predict.

Run it once when the format changes: python tests/stored/store_sweeps.py tests/stored/format-N
The folders of earlier formats stay as they are.
"""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import transformers
from sklearn.datasets import make_circles

import consweep

SIZES = {"embedding_dim": 4, "encoder_width": 4, "epochs": 20, "learning_rate": 0.02}
CONCURL = {**SIZES, "hidden_dim": 4, "num_transforms": 2}
TABLE = {"path": "table.csv", "labels": "kind"}
SWEEPS = {
    "table": (TABLE, "concurl", CONCURL),
    "images": ({"path": "images.npy"}, "concurl", CONCURL),
    "frozen": ({"path": "images.npy"}, "concurl", {**CONCURL, "encoder": "encoder"}),
    "views": (
        {**TABLE, "views": {"one": ["a", "b"], "two": ["c", "size"]}},
        "protocol",
        {**SIZES, "latent_dim": 2},
    ),
    "rescaled": ({"path": "images.npy"}, "spectral", {"preprocessing": "root"}),
    "landmarks": ({"path": "rings.npy"}, "spectral", {"neighbours": 4}),
    "classifier": (TABLE, "score", {**SIZES, "optimiser": "adam"}),
}


def write_inputs():
    random = np.random.default_rng(0)
    groups = np.arange(24) % 2
    table = pd.DataFrame(random.normal(size=(24, 3)) + 5 * groups[:, None], columns=list("abc"))
    table.loc[3, "b"] = None
    table.insert(0, "id", [f"s{number}" for number in range(24)])
    table = table.assign(size=random.choice(["S", "L"], 24), kind=groups)
    table.round(2).to_csv("table.csv", index=False)
    images = random.integers(0, 100, (24, 8, 8), dtype=np.uint8)
    images[groups == 1, :4] += 150
    np.save("images.npy", images)
    np.save("rings.npy", make_circles(80, factor=0.3, random_state=0)[0])
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "mlp_ratio": 1}
    config = transformers.Dinov2Config(image_size=8, patch_size=4, **sizes)
    transformers.Dinov2Model(config).save_pretrained("encoder")
    transformers.BitImageProcessor(crop_size=8).save_pretrained("encoder")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    write_inputs()
    for name, (data, method, settings) in SWEEPS.items():
        entry = {"settings": settings, "search": {"strength": {"log": [0.5, 2]}}}
        sweep = {"data": {**data, "clusters": 2}, "methods": {method: entry}}
        result = consweep.run(sweep, trials=2, out=name, address="none")
        np.save(f"{name}-probabilities.npy", consweep.load(result).predict_proba(data["path"]))
        for unneeded in (".lock", "report.html"):
            Path(name, unneeded).unlink()
    shutil.rmtree("encoder")  # The model must not need it.
