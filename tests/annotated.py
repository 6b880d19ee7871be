"""Small annotated images, saved as Pascal VOC and as COCO."""

import json
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

COLOURS = {"red": (230, 40, 40), "<b>=blue": (40, 60, 230)}
SIZES = ((128, 96), (96, 128), (64, 48))

TINY_DETECTOR = {
    "encoder": "small_cnn",
    "encoder_width": 8,
    "pyramid_width": 16,
    "hidden_dim": 32,
    "embedding_dim": 8,
    "proposals": 20,
    "sampled_proposals": 16,
    "max_detections": 8,
    "learning_rate": 0.01,
    "precision": "float32",
    "epochs": 2,
}


def scenes(count, seed=0):
    """Each is a name, an image and its boxes: a square in each half, or in the left one only."""
    random = np.random.default_rng(seed)
    for number in range(count):
        width, height = SIZES[number % len(SIZES)]
        image, boxes = Image.new("RGB", (width, height), (200, 200, 190)), []
        for half in range(1 + (number % 4 > 0)):
            side = int(random.uniform(0.38, 0.48) * min(width, height))
            left = half * width // 2 + int(random.integers(0, max(1, width // 2 - side)))
            top = int(random.integers(0, height - side))
            label = list(COLOURS)[random.integers(2)]
            ImageDraw.Draw(image).rectangle((left, top, left + side, top + side), COLOURS[label])
            boxes.append((label, left, top, left + side, top + side))
        yield f"scene {seed}-{number:02d}", image, boxes


def voc_text(name, size, boxes):
    def element(label, *corners):
        tags = zip(("xmin", "ymin", "xmax", "ymax"), corners[:4], strict=True)
        box = "".join(f"<{tag}>{value}</{tag}>" for tag, value in tags)
        return (
            f"<object><name>{label.replace('<', '&lt;')}</name>"
            f"<difficult>{int('difficult' in corners)}</difficult><bndbox>{box}</bndbox></object>"
        )

    return (
        f"<annotation><filename>{name}.png</filename>"
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
        f"{''.join(element(*box) for box in boxes)}</annotation>"
    )


def save_voc(root, **splits):
    for folder in ("Annotations", "JPEGImages", "ImageSets/Main"):
        Path(root, folder).mkdir(parents=True)
    for split, items in splits.items():
        items = list(items)
        for name, image, boxes in items:
            image.save(Path(root, "JPEGImages", f"{name}.png"))
            Path(root, "Annotations", f"{name}.xml").write_text(voc_text(name, image.size, boxes))
        Path(root, f"ImageSets/Main/{split}.txt").write_text("".join(f"{i[0]}\n" for i in items))
    return str(root)


def save_coco(file, folder, items):
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    numbers = {label: 7 * (n + 1) for n, label in enumerate(COLOURS)}
    images, annotations = [], []
    for id, (name, image, boxes) in enumerate(items):
        image.save(Path(folder, f"{name}.png"))
        width, height = image.size
        images.append({"id": id, "file_name": f"{name}.png", "width": width, "height": height})
        annotations += [
            {"image_id": id, "category_id": numbers[label], "bbox": [x, y, right - x, bottom - y]}
            for label, x, y, right, bottom in boxes
        ]
    categories = [{"id": id, "name": label} for label, id in numbers.items()]
    document = {"images": images, "annotations": annotations, "categories": categories}
    Path(file).write_text(json.dumps(document))
    return document


def detection_sweep(path, *, settings=None, search=None, data=None, **keys):
    entry = {"settings": TINY_DETECTOR | (settings or {}), "search": search}
    return {
        "data": {"path": str(path), "image_size": 64, **(data or {})},
        "methods": {"detector": entry},
        "budget": {"trials": 1},
        "resources": {"concurrent": 1},
        **keys,
    }
