"""The real weights that the tests use. Run this file to download them."""

from pathlib import Path

from huggingface_hub import snapshot_download, try_to_load_from_cache

DINO = "facebook/dinov2-small"
RESNET = "timm/resnet18.a1_in1k"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def is_here(model):
    return isinstance(try_to_load_from_cache(model, "model.safetensors"), str)


def folder_of(model):
    return Path(try_to_load_from_cache(model, "model.safetensors")).parent


if __name__ == "__main__":
    for model in (DINO, RESNET, MINILM, MULTILINGUAL):
        if not is_here(model):
            snapshot_download(model, allow_patterns=["*.json", "model.safetensors"])
