from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile

from training.data.schema import Schema

from support import read

BANDS = np.random.default_rng(0).integers(0, 4096, (4, 13, 8, 10)).astype(np.uint16)


def page_by_page(file, image):
    for band in image:
        tifffile.imwrite(file, band, append=True)
    tifffile.imwrite(file, image[0, ::2, ::2], append=True)  # A thumbnail.


def last(image):
    return np.ascontiguousarray(image.transpose(1, 2, 0))


WRITERS = {
    "colour": (3, lambda file, x: tifffile.imwrite(file, last(x), photometric="rgb")),
    "compressed": (
        3,
        lambda file, x: tifffile.imwrite(file, last(x), photometric="rgb", compression="lzw"),
    ),
    "png": (3, lambda file, x: file.write_bytes(imagecodecs.png_encode(last(x)))),
    "pages": (13, lambda file, x: tifffile.imwrite(file, x, photometric="minisblack")),
    "appended": (13, page_by_page),
    "planes": (13, lambda file, x: tifffile.imwrite(file, x, photometric=1, planarconfig=2)),
    "bands": (4, lambda file, x: tifffile.imwrite(file, last(x), photometric=1, planarconfig=1)),
}


def write(kind):
    channels, writer = WRITERS[kind]
    Path("images").mkdir()
    for number, image in enumerate(BANDS[:, :channels]):
        writer(Path(f"images/{number}.{'png' if kind == 'png' else 'tif'}"), image)
    return BANDS[:, :channels]


@pytest.mark.parametrize("kind", WRITERS)
def test_every_band_is_read_in_its_full_depth(kind):
    images = write(kind)
    np.testing.assert_allclose(read("images").x, read(images, channels="first").x, atol=1e-5)


def test_a_file_with_other_bands_is_skipped_by_name():
    write("pages")
    for number in range(8):
        tifffile.imwrite(f"images/1{number}.tif", BANDS[0], photometric="minisblack")
    tifffile.imwrite("images/odd.tif", BANDS[0, :5], photometric="minisblack")
    assert "odd.tif: it has 5 channels, not 13" in read("images").text


def test_a_schema_of_format_1_still_reads_the_first_page_alone():
    write("pages")
    assert read("images", schema=Schema(keeps_depth=False)).x.shape == (4, 1, 8, 10)
