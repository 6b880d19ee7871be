"""Reads Pascal VOC annotations: one XML file for each image."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

from training.core.errors import InputError
from training.core.files import IMAGE_SUFFIXES, reading
from training.data.readers.folders import visible_files
from training.detection.annotations import AnnotatedImage, Box, Role, label_of

CORNERS = ("xmin", "ymin", "xmax", "ymax")
IMAGES = "JPEGImages"


def annotation_files(folder: Path) -> list[Path]:
    return [file for file in visible_files(folder) if file.suffix.lower() == ".xml"]


def listed_files(listing: Path, root: Path) -> list[Path]:
    """The annotations of the images that a file of ImageSets names, one on each line."""
    with reading(listing, "a list of images"):
        lines = listing.read_text(encoding="utf-8-sig").splitlines()
    by_name = {_key(file.stem): file for file in annotation_files(root)}
    files = []
    for name in dict.fromkeys(filter(None, map(str.strip, lines))):
        path = PureWindowsPath(name)  # It takes both kinds of slash.
        file = by_name.get(_key(path.name)) or by_name.get(_key(path.stem))
        if file is None:
            raise InputError(f"{listing} lists '{name}', but {root} has no {path.name}.xml.")
        files.append(file)
    return files


def read_voc(files: Iterable[Path], root: Path) -> list[AnnotatedImage]:
    """The images are looked for under `root`."""
    images = defaultdict(list)
    # A VOC folder also has masks, which are named like its photos.
    for image in visible_files(root / IMAGES if (root / IMAGES).is_dir() else root):
        if image.suffix.lower() in IMAGE_SUFFIXES:
            images[_key(image.stem)].append(image)
    return [_read_one(file, root, images) for file in files]


def _read_one(file: Path, root: Path, images: dict[str, list[Path]]) -> AnnotatedImage:
    with reading(file, "Pascal VOC annotations"):
        document = ElementTree.parse(file).getroot()
        if document.tag != "annotation":
            raise ValueError(f"it starts with <{document.tag}>, not <annotation>")
        boxes = [_box(element) for element in document.findall("object")]
        width, height = (_number(document, f"size/{side}", 0) for side in ("width", "height"))
    # The name inside is often stale, as files are renamed in pairs.
    named = PureWindowsPath((document.findtext("filename") or "").strip())
    found = images.get(_key(file.stem)) or images.get(_key(named.stem)) or []
    if len(found) > 1:
        found = [image for image in found if image.parent == file.parent] or found
    if len(found) != 1:
        problem = f"could be {found[0]} or {found[1]}" if found else f"is not under {root}"
        raise InputError(f"The image of {file}, '{named.name or file.stem}', {problem}.")
    id = found[0].relative_to(root).as_posix()
    return AnnotatedImage.checked(found[0], id, boxes, (width, height), str(file))


def _box(element: ElementTree.Element) -> Box:
    if not (label := label_of(element.findtext("name") or "")):
        raise ValueError("an <object> has no <name>")
    left, top, right, bottom = (_number(element, f"bndbox/{corner}") for corner in CORNERS)
    is_difficult = (element.findtext("difficult") or "").strip().lower() in ("1", "true")
    return Box(label, (left, top, right, bottom), Role.DIFFICULT if is_difficult else Role.OBJECT)


def _number(element: ElementTree.Element, path: str, default: float | None = None) -> float:
    if text := (element.findtext(path) or "").strip():
        return float(text)
    if default is None:
        raise ValueError(f"an <{element.tag}> has no <{path}>")
    return default


def _key(name: str) -> str:
    """macOS spells accents in file names in its own way."""
    return unicodedata.normalize("NFC", name)
