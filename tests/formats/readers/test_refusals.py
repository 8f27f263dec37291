import io
import json
import random

import pytest

from tests.support.imports import EXPORTS, TEXTS, activity, as_bytes, docx, read_all, zipped
from threadkeep.errors import InvalidRequestError, TooLargeError
from threadkeep.formats import reading
from threadkeep.formats.reading import FileReader

CHAT = "User: Hi\nAssistant: Hello"
SAMPLES = [*TEXTS, *EXPORTS, ("docx", docx(*TEXTS[4][1].split("\n\n"))), ("zip", zipped({"_chat.txt": CHAT}))]
SAMPLES += [
    ("line-desktop", "2025.03.21 Friday\n21:05 Zoë Hi all\n21:06 Piet Ek Yes\n21:07 Piet Ek No\nway\n")
]
PIECES = [
    *'\n\t:,;"[]<>{}-/ \u200e\x00',
    "-->",
    "99",
    "0",
    "9" * 30,
    "\n\n",
    "²",
    "٣",
    "<v ",
    "&#0;",
    "PM",
    "+99",
]
VALUES = [None, True, -1, 1e308, 10**30, "", "x", "9" * 12, [], [[]], [{}], {}, {"a": None}, "\ud83d"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\xef\xbb\xbf\r\n", "empty"),
        (b"{\\rtf1 Ana: Hi}", "an RTF file"),
        (b"\x1f\x8b\x08", "not a zip"),
        (b"\x00\x00\x00\x18ftypmp42", "a recording"),
        ("<!DOCTYPE html>\n<style>\ncolor: red;\nmargin: 0;\n", "a web page"),
        ("item,price\nbolt,3\nnut,4\n", "which columns"),
        ('```json\n[{"role": "user"}]\n```', "code fence"),
        ("Talk 3: bees;;\ntime;speaker\n0:01;Ana\n0:02;Ben\n", "which columns"),
        ("WEBVTT\n", "no cue"),
        ("[Script Info]\nTitle: Bees\nDialogue: 0,Ana,Hi\nDialogue: 0,Ben,Yo\n", "ASS or SBV"),
        ("0:00:01.000,0:00:02.000\nAna: Hi\n\n0:00:03.000,0:00:04.000\nBen: Yo\n", "ASS or SBV"),
        (zipped({"xl/workbook.xml": ""}), "Excel"),
        (zipped({"inner.zip": zipped({"a.txt": CHAT})}), "another zip"),
        (zipped({"inner.docx": zipped({"a.txt": CHAT})}), "another zip"),
        (docx("Only prose."), "no line starts with a speaker"),
        (docx(body="<w:p>" * 5000 + "</w:p>" * 5000), "damaged"),
        ('{"messagesTree":' + '[{"children":' * 50_000, "nested too deeply"),
        ([activity("Prompted a", "10:00", "<div>" * 3000)], "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_a_refusal_gives_the_real_cause(content, cause):
    with pytest.raises(InvalidRequestError, match=cause):
        read_all(content)


def test_limits_hold_inside_zips_and_documents(monkeypatch):
    monkeypatch.setattr(reading, "MAX_TRANSCRIPT_BYTES", 10_000)
    monkeypatch.setattr(reading, "MAX_IMPORT_BYTES", 50_000)
    long, short = CHAT + " la" * 4000, docx(CHAT + " la" * 3000)
    many = zipped({f"{n}.docx": short for n in range(6)})
    for file in (long, zipped({"a.txt": long}), docx(long), zipped({"a.docx": docx(long)}), many):
        with pytest.raises(TooLargeError):
            read_all(file)


def test_a_bad_file_in_a_zip_does_not_hold_up_the_others():
    chats, reader = read_all(zipped({"a.txt": "Read me first.", "b.txt": CHAT}))
    assert (len(chats), +reader.skipped) == (1, {"files in the zip in no known format": 1})
    found = FileReader().read(io.BytesIO(zipped({"a.json": '[{"a', "b.txt": CHAT})), "c.zip")
    assert next(found).title == "b"
    with pytest.raises(InvalidRequestError, match=r"a\.json: .*cut short"):
        next(found)


def mutated(sample, chance):
    if isinstance(sample, dict | list):
        sample = json.loads(json.dumps(sample))
        parent = sample
        while True:
            key = chance.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
            if not (parent[key] and isinstance(parent[key], dict | list)) or chance.random() < 0.2:
                parent[key] = chance.choice(VALUES)
                return sample
            parent = parent[key]
    data = bytearray(as_bytes(sample))
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(data) + 1)
        if isinstance(sample, bytes):
            data[at : at + 1] = chance.randbytes(1)
        else:
            data[at : at + chance.choice((0, 0, 1, 2, 30))] = chance.choice(PIECES).encode()
    return bytes(data)


@pytest.mark.parametrize(("format", "sample"), SAMPLES, ids=[format for format, _ in SAMPLES])
def test_a_damaged_file_is_read_or_cleanly_refused(format, sample):
    chance = random.Random(18)
    for _ in range(60):
        try:
            chats, _ = read_all(mutated(sample, chance), "Zoë")
        except (InvalidRequestError, TooLargeError) as refusal:
            assert refusal.message.endswith(".")
        else:
            for line in (line for chat in chats for line in chat.lines):
                assert isinstance(line.content, str)
                assert line.created_at is None or line.created_at.tzinfo
