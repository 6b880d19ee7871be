"""Reads COCO annotations, and those of LVIS: one JSON file for all images."""

import json
from collections import defaultdict
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from training.core.errors import InputError, listing
from training.core.files import exists, reading
from training.detection.annotations import AnnotatedImage, Box, Role, label_of

Id = int | str


class _Image(BaseModel):
    id: Id
    file_name: str = ""
    coco_url: str = ""
    width: float | None = None
    height: float | None = None

    @property
    def name(self) -> str:
        """LVIS has only the address, which ends in COCO's folder and file."""
        return self.file_name.replace("\\", "/") or "/".join(self.coco_url.split("/")[-2:])


class _Annotation(BaseModel):
    image_id: Id
    category_id: Id
    bbox: tuple[float, float, float, float]
    iscrowd: bool = False


class _Category(BaseModel):
    id: Id
    name: str = Field(pattern=r"\S")


class _Document(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def read_coco(file: Path, root: Path | None = None) -> list[AnnotatedImage]:
    """The images are looked for in `root`, or else in the usual places near the file."""
    document = _parsed(file)
    labels = {str(category.id): label_of(category.name) for category in document.categories}
    known, boxes = {str(image.id) for image in document.images}, defaultdict(list)
    if len(known) < len(document.images):
        raise InputError(f"{file} gives the same id to several images.")
    for number, item in enumerate(document.annotations):
        for what, id, ids in (
            ("image", item.image_id, known),
            ("category", item.category_id, labels),
        ):
            if str(id) not in ids:
                raise InputError(f"{file}: annotations[{number}] names the unknown {what} {id!r}.")
        left, top, width, height = item.bbox
        corners, role = (left, top, left + width, top + height), Role.OBJECT
        role = Role.CROWD if item.iscrowd else role
        boxes[str(item.image_id)].append(Box(labels[str(item.category_id)], corners, role))
    folders = _image_folders(file, root)
    return [
        AnnotatedImage.checked(
            _image_file(image.name, folders, file),
            image.name,
            boxes[str(image.id)],
            (image.width or 0, image.height or 0),
            str(file),
        )
        for image in document.images
    ]


def _parsed(file: Path) -> _Document:
    with reading(file, "COCO annotations"):
        try:
            return _Document.model_validate(json.loads(file.read_bytes()))
        except ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(map(str, problem["loc"])) or "the whole"
            raise ValueError(f"{place}: {problem['msg']}") from None


def _image_folders(file: Path, root: Path | None) -> list[Path]:
    split = file.stem.rpartition("_")[2]  # instances_train2017.json is of train2017/.
    here = file.absolute().parent
    bases = [root] if root else [here, here.parent]
    below = (split, f"images/{split}", "", "images", "data")
    return [folder for base in bases for name in below if (folder := base / name).is_dir()]


def _image_file(name: str, folders: list[Path], origin: Path) -> Path:
    # Tools also write the path that an image had on the annotator's machine.
    places = (folder / each for each in (name, Path(name).name) for folder in folders)
    if found := next((place for place in places if exists(place) and place.is_file()), None):
        return found
    raise InputError(
        f"{origin} names the image '{name}', which is not in {listing(folders)}. If the images "
        "lie elsewhere, give their folder as --data, and this file as --labels."
    )
