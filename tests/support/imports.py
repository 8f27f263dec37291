"""Small files in each format that an import reads, and the means to read them."""

import io
import json
import zipfile
from xml.sax.saxutils import escape

from threadkeep.formats.reading import FileReader

TALK = [
    ("Zoë", "Where do the bees spend the winter?"),
    ("Piet", "One place: the orchard, behind the café."),
    ("Zoë", "How many hives are there?"),
    ("Piet", "12"),
]


def each_turn(pattern):
    return "".join(pattern.format(n=n, name=name, text=text) for n, (name, text) in enumerate(TALK, 1))


TEXTS = [
    ("vtt", "WEBVTT\n\n" + each_turn("{n}\n00:00:0{n}.000 --> 00:00:0{n}.900\n{name}: {text}\n\n")),
    ("vtt", "WEBVTT\n\n" + each_turn("a-b/{n}-0\n0:0:{n}.32 --> 0:0:{n}.900\n<v {name}>{text}</v>\n\n")),
    ("srt", each_turn("{n}\n00:00:0{n},000 --> 00:00:0{n},900\n[{name}]: {text}\n\n")),
    ("otter", each_turn("{name}  1:02:1{n}  \n{text}\n\n") + "Transcribed by https://otter.ai\n"),
    ("teams", "Bees\n1m 2s\n\nZoë started transcription\n" + each_turn("\n{name}   0:0{n}\n{text}\n")),
    ("teams", each_turn("0:0:{n}.0 --> 0:0:{n}.90\n{name}\n{text}\n")),
    ("csv", "Text,Start Time,Speaker Name\n" + each_turn('"{text}",00:00:0{n}:10,{name}\n')),
    ("csv", "Bees;;\n;;\nDatum;Sprecher;Text\n" + each_turn("2{n}.03.2025;{name};{text}\n;;\n")),
    ("whatsapp", each_turn("3/2{n}/25, 1:0{n} PM - {name}: {text}\n")),
    ("whatsapp", each_turn("[2{n}.03.25, 13:00:0{n}] {name}: {text}\n")),
    ("line", "[LINE] Bees\n\nFri, 03/21/2025\n" + each_turn("1:0{n}PM\t{name}\t{text}\n")),
    ("stamped", "Bees\n" + each_turn("[2025/03/21 13:0{n}] {name}: {text}\n")),
    ("transcript", each_turn("{name}: {text}\n")),
]


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), as_bytes(content), zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def docx(*paragraphs, body=""):
    for paragraph in paragraphs:
        runs = "<w:br/>".join(f"<w:t>{escape(line)}</w:t>" for line in paragraph.split("\n"))
        body += f"<w:p><w:r>{runs}</w:r></w:p>"
    return zipped(
        {
            "word/document.xml": f'<w:document xmlns:w="w"><w:body>{body}</w:body></w:document>',
            "word/footer1.xml": '<w:ftr xmlns:w="w"><w:p><w:t>Page 1</w:t></w:p></w:ftr>',
            "word/media/avatar.png": b"\x89PNG",
        }
    )


def as_bytes(content):
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content)).encode()


def read_all(content, *assistants, **options):
    """The chats, and the reader with what it assumed and left out."""
    reader = FileReader(assistants, **options)
    return list(reader.read(io.BytesIO(as_bytes(content)), "file")), reader


def read_one(content, *assistants, **options):
    [chat], _ = read_all(content, *assistants, **options)
    return chat


def said(chat):
    return [(line.name or line.role, line.content) for line in chat.lines]


def times(chat):
    return [line.created_at and f"{line.created_at:%F %T}" for line in chat.lines]


def _librechat(id, parent, text, minute, **more):
    return {
        "messageId": id,
        "parentMessageId": parent,
        "isCreatedByUser": id.startswith("q"),
        "text": text,
        "createdAt": f"2025-03-21T13:0{minute}:00Z",
        **more,
    }


def _grok(id, parent, sender, message, second):
    time = {"$date": {"$numberLong": str(1742562000_000 + second * 1000)}}
    fields = {"_id": id, "parent_response_id": parent, "sender": sender, "message": message}
    return {"response": fields | {"create_time": time}}


def activity(title, time, answer=None, **more):
    record = {"header": "Gemini Apps", "title": title, "time": f"2025-03-21T{time}:00.5Z", **more}
    return record | ({"safeHtmlItem": [{"html": answer}]} if answer else {})


def card(content, product="Gemini Apps"):
    return (
        f'<div class="outer-cell mdl-cell"><div class="header-cell"><p>{product}<br></p></div>'
        f'<div class="content-cell">{content}</div><div class="content-cell"><b>Products:</b></div></div>'
    )


_ROOT = "00000000-0000-0000-0000-000000000000"
_PARTS = [{"type": "think", "think": "Hm."}, {"type": "text", "text": {"value": "Clover."}}]
_ANSWERS = [_librechat("a2", "q", "", 2, content=_PARTS), _librechat("a1", "q", "Wrong.", 1)]
_REASONED = '<details type="reasoning" done="true">\n<summary>Thought</summary>\n> Hm.\n</details>\nClover.'
_CITED = 'Clover.<grok:render type="x">\n<argument name="id">2</argument>\n</grok:render>'
_WEBUI = {
    "q": {"parentId": None, "role": "user", "content": "Which flower?", "timestamp": 1742562000},
    "a1": {"parentId": "q", "role": "assistant", "content": _REASONED, "timestamp": 1742562001},
    "a2": {"parentId": "q", "role": "assistant", "content": "Wrong.", "timestamp": 1742562002},
}


def _grok_export(leaf, older, newer):
    responses = [
        _grok("q", None, "HUMAN", "Which flower?", 0),
        _grok("a2", "q", "grok-4", newer, 2),
        _grok("a1", "q", "ASSISTANT", older, 1),
    ]
    return {
        "conversations": [{"conversation": {"id": "c", "leaf_response_id": leaf}, "responses": responses}]
    }


def _tavern(asked, answered):
    records = [
        {"user_name": "unused", "character_name": "unused", "chat_metadata": {}},
        {"name": "Piet", "is_user": True, "send_date": asked, "mes": "Which flower?"},
        {"name": "Note", "is_user": False, "is_system": True, "mes": "Wrong."},
        {"name": "Bee", "is_user": False, "send_date": answered, "mes": "Clover.", "swipes": ["Wrong."]},
    ]
    return "\n".join(map(json.dumps, records))


# Each holds "Which flower?" and "Clover.", said on 21 March 2025.
EXPORTS = [
    ("librechat", {"messagesTree": [_librechat("q", _ROOT, "Which flower?", 0, children=_ANSWERS)]}),
    (
        "librechat",
        {"conversationId": "c", "messages": [_librechat("q", _ROOT, "Which flower?", 0), *_ANSWERS]},
    ),
    ("open-webui", [{"id": "c", "chat": {"history": {"messages": _WEBUI, "currentId": "a1"}}}]),
    ("open-webui", [{"chat": {"messages": [_WEBUI["q"], _WEBUI["a1"]]}}]),
    ("grok", _grok_export("a1", _CITED, "Wrong.")),
    ("grok", _grok_export(None, "Wrong.", _CITED)),
    ("sillytavern", _tavern("March 21, 2025 1:02pm", 1742562000_000)),
    ("sillytavern", _tavern("2025-3-21 @13h 02m 11s 40ms", "2025-03-21T13:03:00.000Z")),
    ("gemini", [activity("Prompted Which flower?", "13:00", "<p>Clover.</p>"), activity("Used it", "12:59")]),
    (
        "gemini",
        "<html><body>"
        + card("Prompted&nbsp;Which flower?<br>Mar 21, 2025, 1:00:00\u202fPM CET<br><p>Clover.</p>")
        + card("Searched for&nbsp;bees<br>Mar 21, 2025, 1:00:00 PM CET<br>", "Search"),
    ),
    (
        "ai-studio",
        {
            "systemInstruction": {},
            "chunkedPrompt": {
                "chunks": [
                    {"role": "user", "text": "Which flower?", "createTime": "2025-03-21T13:00:00Z"},
                    {"role": "model", "text": "Hm.", "isThought": True},
                    {
                        "role": "model",
                        "parts": [{"text": "Clo"}, {"text": "ver."}],
                        "createTime": "2025-03-21T13:00:00Z",
                    },
                ],
                "pendingInputs": [{"role": "user", "text": "Wrong."}],
            },
        },
    ),
]
