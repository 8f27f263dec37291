"""What the fake providers share about tool calls and images."""

import base64
import hashlib
import io
import json
import re
from dataclasses import dataclass, field

MAGIC = {"image/png": b"\x89PNG", "image/jpeg": b"\xff\xd8\xff", "image/gif": b"GIF8", "image/webp": b"RIFF"}


@dataclass
class Call:
    """A call that a scripted reply makes. Give `arguments` as text to send it broken."""

    name: str
    arguments: dict | str = field(default_factory=dict)

    @property
    def text(self):
        is_text = isinstance(self.arguments, str)
        return self.arguments if is_text else json.dumps(self.arguments, ensure_ascii=False)

    @property
    def fragments(self):
        return re.findall(r".{1,7}", self.text, re.DOTALL)


def media_type_of(data):
    return next((kind for kind, magic in MAGIC.items() if data.startswith(magic)), None)


def decoded(data):
    return base64.b64decode(data.replace("-", "+").replace("_", "/"), validate=True)


def size_of(data):
    import PIL.Image

    return PIL.Image.open(io.BytesIO(data)).size


def signature_of(*signed):
    return base64.b64encode(hashlib.sha256(json.dumps(signed, sort_keys=True).encode()).digest()).decode()


def message_of(role, content, calls=(), images=()):
    more = {"tool_calls": list(calls), "images": list(images)}
    return {"role": role, "content": content} | {key: value for key, value in more.items() if value}


def result_of(call_id, content, is_error=False):
    return {"role": "tool", "content": content, "tool_call_id": call_id} | (
        {"is_error": True} if is_error else {}
    )


def prompt_call(call_id, name, arguments):
    text = json.dumps(arguments, ensure_ascii=False)
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": text}}
