"""Reading Pascal VOC and COCO, as people save them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from consweep import InputError
from search_spaces.loading import load_sweep
from training.detection.annotations import Role
from training.detection.targets import CLASS, NO_BOX, ROLE

from annotated import COLOURS, detection_sweep, save_coco, save_voc, scenes, voc_text
from trials import loaded

TRAIN, VAL, TEST = (list(scenes(count, seed)) for seed, count in enumerate((6, 3, 4)))
FIRST = Path(f"voc/Annotations/{TRAIN[0][0]}.xml")
FIRST_IMAGE = Path(f"voc/JPEGImages/{TRAIN[0][0]}.png")


def read(path, **data):
    (item,) = loaded(load_sweep(detection_sweep(path, data=data)))
    return item


def fingerprints(item):
    splits = {"train": item.train, **item.held_out}
    return {name: (split.fingerprint, split.labels_fingerprint) for name, split in splits.items()}


@pytest.fixture
def voc():
    return save_voc("voc", train=TRAIN, val=VAL, test=TEST)


def test_each_box_lies_on_its_object_whatever_the_images_shape(voc):
    train = read(voc).train
    assert train.classes == ("<b>=blue", "red")
    for image, targets, (*_, boxes) in zip(
        train.dataset.x, train.dataset.targets, TRAIN, strict=True
    ):
        found = targets[targets[:, CLASS] != NO_BOX].round().astype(int)
        assert [train.classes[box[CLASS]] for box in found] == [box[0] for box in boxes]
        for left, top, right, bottom, number, _ in found:
            inside = image[:, top + 2 : bottom - 1, left + 2 : right - 1].reshape(3, -1)
            assert np.abs(inside.T - COLOURS[train.classes[number]]).max() < 25
            assert abs((right - left) - (bottom - top)) <= 1


def as_coco_ships_it():
    for split, items in (("train", TRAIN), ("val", VAL), ("test", TEST)):
        save_coco(f"set/annotations/instances_{split}2017.json", f"set/{split}2017", items)
        Path(f"set/annotations/captions_{split}2017.json").write_text("{}")
    return {"path": "set", "test": "set"}


def as_folders_with_one_json_each():
    for split, items in (("train", TRAIN), ("valid", VAL), ("test", TEST)):
        save_coco(f"set/{split}/_annotations.coco.json", f"set/{split}", items)
    return {"path": "set", "test": "set"}


def as_json_files_far_from_their_images():
    for split, items in (("a", TRAIN), ("b", VAL), ("c", TEST)):
        document = save_coco(f"{split}.json", f"far/away/{split}", items)
        for image in document["images"]:
            image["file_name"] = f"C:\\Users\\x\\{image['file_name']}"
        Path(f"{split}.json").write_text(json.dumps(document), encoding="utf-8-sig")
    labels = {"labels": "a.json", "validation_labels": "b.json", "test_labels": "c.json"}
    return {"path": "far/away/a", "validation": "far/away/b", "test": "far/away/c", **labels}


def as_lvis_ships_it():
    for split, items in (("train", TRAIN), ("val", VAL), ("test", TEST)):
        document = save_coco(f"set/lvis_v1_{split}.json", "set/train2017", items)
        for image in document["images"]:
            image["coco_url"] = f"http://example.invalid/train2017/{image.pop('file_name')}"
        Path(f"set/lvis_v1_{split}.json").write_text(json.dumps(document))
    return {"path": "set", "test": "set"}


def as_xml_beside_each_image():
    for split, items in (("Train", TRAIN), ("validation", VAL), ("test", TEST)):
        Path("set", split).mkdir(parents=True)
        for name, image, boxes in items:
            image.save(f"set/{split}/{name}.PNG")
            text = voc_text("an old name", (0, 0), boxes).replace("><", ">\r\n  <")
            Path(f"set/{split}/{name}.xml").write_text(text, encoding="utf-16")
            Path(f"set/{split}/._{name}.xml").write_bytes(b"\0\5\26\7")
    return {"path": "set", "test": "set/test"}


def as_lists_of_a_voc_folder():
    lists = {split: f"voc/ImageSets/Main/{split}.txt" for split in ("train", "val", "test")}
    text = "\r\n".join(f"{name}.png " for name, *_ in TRAIN)
    Path(lists["train"]).write_text(text, encoding="utf-8-sig")
    return {"path": lists["train"], "validation": lists["val"], "test": lists["test"]}


@pytest.mark.parametrize(
    "save",
    [
        as_coco_ships_it,
        as_folders_with_one_json_each,
        as_json_files_far_from_their_images,
        as_lvis_ships_it,
        as_xml_beside_each_image,
        as_lists_of_a_voc_folder,
    ],
)
def test_every_layout_gives_the_same_images_and_boxes(voc, save):
    expected = fingerprints(read(voc, test=voc))
    assert [*expected] == ["train", "validation", "test"]
    assert fingerprints(read(**save())) == expected


def test_a_photo_that_is_stored_sideways_is_read_upright(voc):
    expected, exif = fingerprints(read(voc)), Image.Exif()
    exif[274] = 6
    TRAIN[0][1].transpose(Image.Transpose.ROTATE_90).save(FIRST_IMAGE, exif=exif)
    assert fingerprints(read(voc)) == expected


def test_the_test_split_is_never_trained_on_and_validation_is_carved_if_there_is_none():
    item = read(save_voc("voc", trainval=[*TRAIN, *VAL], test=TEST))
    used = [*item.train.ids.to_pylist(), *item.held_out["validation"].ids.to_pylist()]
    assert sorted(used) == sorted(f"JPEGImages/{name}.png" for name, *_ in (*TRAIN, *VAL))
    assert "The test split is not used" in " ".join(item.description.sentences())


def test_the_training_images_are_refused_as_a_test_split():
    save_coco("set/all.json", "set", TRAIN)
    with pytest.raises(InputError, match="has no test split apart from"):
        read("set", test="set")


def test_unusable_boxes_are_named_and_skipped(voc):
    bad = [(5, 5, 5, 20), (30, 30, 20, 20), (200, 10, 240, 40), (1, 1, "nan", 9)]
    odd = [("red", 100, 60, 135, 90), ("red", 1, 1, 9, 9, "difficult")]
    FIRST.write_text(voc_text("x", (128, 96), [*(("red", *box) for box in bad), *odd]))
    item = read(voc)
    assert item.train.skipped["id"] == [f"JPEGImages/{FIRST_IMAGE.name}"] * 4
    assert [r.partition(") ")[2] for r in item.train.skipped["reason"]] == [
        "has no area",
        "has no area",
        "lies outside the image of 128×96 px",
        "has no area",
    ]
    clipped, difficult = item.train.dataset.targets[0]
    assert (clipped[:4] * 2).tolist() == [100, 60, 128, 90]
    assert difficult[ROLE] == Role.DIFFICULT
    said = " ".join(item.description.sentences())
    assert "the 'red' box (5, 5, 5, 20) has no area" in said
    assert f"past the edge of JPEGImages/{FIRST_IMAGE.name}" in said


def test_a_class_is_one_however_its_spaces_and_accents_are_typed(voc):
    spellings = ("caf\u00e9 noir", " cafe\u0301\u00a0 noir\n")
    FIRST.write_text(voc_text("x", (128, 96), [(each, 1, 1, 9, 9) for each in spellings]), "utf-8")
    assert read(voc).train.classes == ("<b>=blue", spellings[0], "red")


def test_classes_keeps_only_those_boxes(voc):
    train = read(voc, classes=["red"]).train
    reds = sum(box[0] == "red" for *_, boxes in TRAIN for box in boxes)
    assert (train.classes, train.dataset.class_sizes.tolist()) == (("red",), [reds])


def changed(file, old, new):
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (FIRST_IMAGE.unlink, r"The image of .*0-00.xml, 'scene 0-00.png', is not under voc"),
        (FIRST.unlink, r"train.txt lists 'scene 0-00', but voc has no scene 0-00.xml"),
        (lambda: FIRST_IMAGE.write_text("no"), r"Cannot read .*0-00.png as an image"),
        (lambda: FIRST_IMAGE.write_bytes(FIRST_IMAGE.read_bytes()[:200]), r"0-00.png.*truncated"),
        (lambda: FIRST.write_text(""), r"0-00.xml as Pascal VOC annotations: no element"),
        (lambda: FIRST.write_text("<html/>"), r"starts with <html>"),
        (lambda: changed(FIRST, "</annotation>", ""), r"0-00.xml as Pascal VOC .*line 1"),
        (lambda: changed(FIRST, "xmax", "right"), r"0-00.xml .*has no <bndbox/xmax>"),
        (lambda: changed(FIRST, "<ymin>", "<ymin>up"), r"0-00.xml .*'up\d+'"),
        (lambda: changed(FIRST, "<width>128", "<width>256"), r"256×96 px, but .* has 128×96"),
        (lambda: Path("voc/ImageSets/Main/val.txt").write_text(""), r"validation .* no images"),
        (
            lambda: [shutil.rmtree(f"voc/{n}") for n in ("Annotations", "ImageSets")],
            "no annotations",
        ),
    ],
)
def test_a_broken_voc_folder_is_refused_with_the_cause(voc, damage, message):
    damage()
    with pytest.raises(InputError, match=message):
        read(voc)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda d: d["images"][0].update(file_name="gone.png"), r"'gone.png', which is not in"),
        (lambda d: d["images"][0].update(id=1), r"same id to several images"),
        (
            lambda d: d["annotations"][1].update(category_id=3),
            r"\[1\] names the unknown category 3",
        ),
        (lambda d: d["annotations"][1].update(image_id=99), r"unknown image 99"),
        (lambda d: d["annotations"][2].update(bbox=[1, 2]), r"annotations\.2\.bbox"),
        (lambda d: [a.update(bbox=[0.1, 0.2, 0.3, 0.4]) for a in d["annotations"]], "as shares of"),
        (lambda d: d.pop("categories"), r"categories: Field required"),
        (lambda d: d["annotations"].clear(), r"no box that can be used"),
    ],
)
def test_a_broken_coco_file_is_refused_with_the_cause(damage, message):
    damage(document := save_coco("set/all.json", "set", TRAIN))
    Path("set/all.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=message):
        read("set/all.json")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data.imbalance_ratio": 0.1}, "data.imbalance_ratio: a detector does not use it"),
        ({"data.classes": ["rde"]}, "Did you mean 'red'"),
        ({"objective": "balanced_acc"}, "cannot rank a detector. Use ap, ap50, ap75 or auto"),
        ({"methods.score": {}}, "have different tasks"),
        ({"methods": {"kmeans": {}}, "objective": "ap"}, "'ap' is for a detector"),
        ({"photo_steps": "crop"}, "not cropped"),
        ({"encoder": "mlp"}, "cannot use the encoder 'mlp'"),
    ],
)
def test_what_does_not_suit_a_detector_is_refused(voc, change, message):
    with pytest.raises(InputError, match=message):
        loaded(load_sweep(detection_sweep(voc), change))
