import io
import json
import struct
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from training.core.errors import InputError
from training.data.images.decoding import UnreadableImage, decode

from support import read

# Red above blue, so that a turn or a swap of channels shows.
PIXELS = np.zeros((32, 32, 3), np.uint8)
PIXELS[:16, :, 0] = PIXELS[16:, :, 2] = 255
PICTURE = Image.fromarray(PIXELS)


def save(name, image=PICTURE, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    image.save(name, **options)


def check_shows_the_picture(found):
    assert np.abs(found.astype(int) - PIXELS.transpose(2, 0, 1)).mean() < 8


def test_every_format_mode_size_and_letter_case_gives_the_same_picture():
    for name in ("a.JPG", "b.jpeg", "c.Png", "d.webp", "e.TIF", "f.tiff", "g.BMP", "x/y/é h.png"):
        save(f"photos/{name}")
    for mode, suffix in (("P", "png"), ("RGBA", "png"), ("CMYK", "jpg"), ("CMYK", "tif")):
        save(f"photos/{mode}.{suffix}", PICTURE.convert(mode))
    save("photos/wide.png", PICTURE.resize((200, 100)))
    exif = Image.Exif()
    exif[0x0112] = 6
    save("photos/turned.jpg", PICTURE.rotate(90), exif=exif)
    for junk in (".DS_Store", "._a.JPG", "notes.txt"):
        Path("photos", junk).write_bytes(b"\x00\x05\x16\x07")

    found = read("photos")

    assert (found.x.shape, found.skipped, found.labels) == ((14, 3, 32, 32), {}, None)
    assert "x/y/é h.png" in found.ids
    for image in found.x:
        check_shows_the_picture(image)


def test_sixteen_bits_and_transparency_look_as_in_a_viewer():
    ramp = np.tile(np.arange(0, 256, 17, dtype=np.uint8), (16, 1))
    save("grey/8.png", Image.fromarray(ramp))
    save("grey/16.png", Image.fromarray(ramp.astype(np.uint16) * 257))
    save("grey/clear.png", Image.new("LA", (16, 16), (0, 0)))
    sixteen, eight, clear = read("grey").x
    assert eight.shape == (1, 16, 16)
    np.testing.assert_allclose(sixteen, eight, atol=1e-6)
    assert (clear == eight.max()).all()


def test_twelve_bit_values_in_sixteen_bit_files_use_the_whole_range():
    save("scans/a.tif", Image.fromarray(np.arange(4096, dtype=np.uint16).reshape(64, 64)))
    x = read("scans").x
    assert (x.min(), x.max(), len(np.unique(x))) == (0, 1, 4096)


def test_folder_names_are_labels_only_when_asked():
    for name in ("cats/1.png", "cats/more/2.png", "dogs/1.png"):
        save(f"pets/{name}")
    assert read("pets").labels is None
    assert read("pets", labels="folders").labels == ["cats", "cats", "dogs"]


def test_unreadable_images_are_named_and_skipped_up_to_a_tenth():
    for number in range(18):
        save(f"photos/{number:02}.png")
    Path("photos/empty.jpg").touch()
    Path("photos/cut.png").write_bytes(Path("photos/00.png").read_bytes()[:60])
    found = read("photos")
    assert len(found.x) == 18
    assert "cut.png" in found.text
    assert "empty.jpg" in found.text
    Path("photos/text.png").write_text("not an image")
    with pytest.raises(InputError, match=r"More than 10%.*cut\.png"):
        read("photos")


def test_too_many_pixels_are_refused_from_the_header():
    def part(kind, content):
        body = kind + content
        return struct.pack(">I", len(content)) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">IIBBBBB", 50_000, 50_000, 8, 2, 0, 0, 0)
    with pytest.raises(UnreadableImage, match=r"more than [\d,]+ pixels"):
        decode(b"\x89PNG\r\n\x1a\n" + part(b"IHDR", header) + part(b"IDAT", b""), 32)


def test_an_empty_folder_is_refused():
    Path("empty").mkdir()
    with pytest.raises(InputError, match="holds nothing"):
        read("empty")


def test_a_table_of_paths_is_read_from_its_own_folder():
    save("set/img/a.png")
    save("set/img/b.png")
    Path("set/list.csv").write_text("file,kind\nimg/a.png,x\nimg\\b.png,y\n")
    found = read("set/list.csv", labels="kind")
    assert (found.x.shape, found.labels) == ((2, 3, 32, 32), ["x", "y"])


def test_parquet_in_the_hugging_face_layout():
    content = io.BytesIO()
    PICTURE.save(content, "PNG")
    images = [{"bytes": content.getvalue(), "path": name} for name in ("a.png", "b.png")]
    features = {"info": {"features": {"label": {"names": ["cat", "dog"]}}}}
    table = pa.table({"image": images, "label": [1, 0]})
    pq.write_table(
        table.replace_schema_metadata({"huggingface": json.dumps(features)}), "d.parquet"
    )
    found = read("d.parquet", labels="label")
    assert (found.ids, found.labels) == (["a.png", "b.png"], ["dog", "cat"])
    check_shows_the_picture(found.x[1])


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 13])
def test_arrays_with_channels_first_or_last(channels):
    first = np.random.default_rng(0).integers(0, 256, (5, channels, 8, 8), dtype=np.uint8)
    np.testing.assert_array_equal(read(first).x, first)
    np.testing.assert_array_equal(read(first.transpose(0, 2, 3, 1)).x, first)


def test_an_ambiguous_array_must_be_told_where_its_channels_are():
    images = np.random.default_rng(0).random((5, 8, 8, 8))
    with pytest.raises(InputError, match=r"data\.channels"):
        read(images)
    assert read(images, channels="last").x.shape == (5, 8, 8, 8)


@pytest.mark.parametrize(("scale", "shift"), [(16, 0), (255, 0), (2000, -1000)])
def test_an_arrays_unit_does_not_matter(scale, shift):
    images = np.random.default_rng(0).random((5, 8, 8))
    np.testing.assert_allclose(read(images * scale + shift).x, read(images).x, atol=1e-6)


def test_pillow_images_read_like_their_files():
    found = read([PICTURE, PICTURE.convert("RGBA"), PICTURE.convert("CMYK")])
    assert len(found.x) == 3
    for image in found.x:
        check_shows_the_picture(image)
