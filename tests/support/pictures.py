"""Small real images."""

import base64
import hashlib
from io import BytesIO

from PIL import Image

from tests.support.server import succeeded


def picture(colour="teal", size=(40, 30), format="PNG", **options):
    Image.new("RGB", size, colour).save(file := BytesIO(), format, **options)
    return file.getvalue()


def post_image(chat, data, name="picture.png", media_type="image/png"):
    files = {"file": (name, data, media_type)}
    return chat.server.http.post(f"{chat.path}/images", files=files, headers=chat.headers)


def upload(chat, data):
    return succeeded(post_image(chat, data))["id"]


def part(url):
    return {"type": "image_url", "image_url": {"url": url}}


def inline(data):
    return part(f"data:image/png;base64,{base64.b64encode(data).decode()}")


def hashed(data):
    return part(f"sha256:{hashlib.sha256(data).hexdigest()}")
