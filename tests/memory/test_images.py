import random
import struct
import zlib
from io import BytesIO

import pytest
from PIL import Image, ImageFile

from tests.support.pictures import picture
from threadkeep.errors import InvalidRequestError, TooLargeError
from threadkeep.memory.images import read_image

FORMATS = ("PNG", "JPEG", "WEBP", "GIF")


def noise(format):
    Image.frombytes("RGB", (64, 48), random.Random(1).randbytes(64 * 48 * 3)).save(file := BytesIO(), format)
    return file.getvalue()


def frames(format):
    return picture(format=format, save_all=True, append_images=[Image.new("RGB", (40, 30), "red")])


def claiming(width, height):
    png = picture()
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


@pytest.mark.parametrize("format", FORMATS)
def test_each_type_is_read_whole_and_refused_when_cut_short(format):
    data = noise(format)
    file = read_image(data)
    assert (file.media_type, file.width, file.height, file.data) == (f"image/{format.lower()}", 64, 48, data)
    for length in (3, 20, len(data) // 2, len(data) - 20):
        with pytest.raises(InvalidRequestError):
            read_image(data[:length])


@pytest.mark.parametrize("format", FORMATS)
def test_a_damaged_file_is_read_or_refused_and_never_crashes(format):
    chance, refused = random.Random(2), 0
    for _ in range(60):
        data = bytearray(picture(format=format))
        data[chance.randrange(min(len(data), 60))] ^= chance.randrange(1, 256)
        try:
            assert read_image(bytes(data)).width > 0
        except (InvalidRequestError, TooLargeError):
            refused += 1
    assert refused


def test_animations_are_refused_but_a_cameras_second_frame_is_not():
    for format in ("GIF", "PNG", "WEBP"):
        with pytest.raises(InvalidRequestError, match="animated"):
            read_image(frames(format))
    assert read_image(frames("MPO")).media_type == "image/jpeg"


def test_other_types_are_refused():
    svg = b'<svg xmlns="http://www.w3.org/2000/svg"/>'
    for data in (b"", svg, b"<html></html>", picture(format="BMP"), picture(format="TIFF")):
        with pytest.raises(InvalidRequestError, match="not a PNG, JPEG, WebP or GIF"):
            read_image(data)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_the_size_is_checked_before_anything_is_decoded(monkeypatch):
    bombs = [claiming(10_000, 5_001), claiming(10_000, 10_000), claiming(100_000, 100_000)]
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda _: pytest.fail("decoded"))
    for data in (*bombs, picture() + bytes(20 * 2**20)):
        with pytest.raises(TooLargeError):
            read_image(data)
