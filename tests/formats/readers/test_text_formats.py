import pytest

from tests.support.imports import TALK, TEXTS, docx, each_turn, read_all, read_one, said, times, zipped
from threadkeep.errors import InvalidRequestError
from threadkeep.formats.chats import UnclearAssistantError

each_text = pytest.mark.parametrize(("format", "text"), TEXTS, ids=[format for format, _ in TEXTS])


def cues(*texts, mark=","):
    return "".join(
        f"{n}\n00:00:01{mark}000 --> 00:00:02{mark}000\n{text}\n\n" for n, text in enumerate(texts, 1)
    )


@each_text
def test_each_format_reads_the_same_however_it_was_saved(format, text):
    files = [text.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")]
    files += [text.replace("\n", end) for end in ("\r\n", "\r")]
    files += [text.rstrip(), f"\n\n{text}", zipped({"a/talk.txt": text}), docx(*text.split("\n"))]
    for file in files:
        chat = read_one(file, "zoë")
        assert (chat.format, said(chat)) == (format, TALK)
        assert [line.role for line in chat.lines] == ["assistant", "user"] * 2
    for case in (str.upper, str.lower):
        assert said(read_one(case(text), "Zoë")) == [(case(name), case(speech)) for name, speech in TALK]


@each_text
def test_without_an_assistant_the_refusal_carries_the_names(format, text):
    for assistants in ((), ("Nobody",)):
        with pytest.raises(UnclearAssistantError, match=r"Zoë, Piet\. .*--assistant") as refusal:
            read_one(text, *assistants)
        assert (refusal.value.speakers, said(refusal.value.chat)) == (["Zoë", "Piet"], TALK)


@each_text
def test_a_panel_keeps_every_name(format, text):
    before, _, after = text.rpartition("Zoë")
    chat = read_one(f"{before}Ida O'Hara{after}", "Zoë", "Ida O'Hara")
    assert [(line.name, line.role) for line in chat.lines] == [
        ("Zoë", "assistant"),
        ("Piet", "user"),
        ("Ida O'Hara", "assistant"),
        ("Piet", "user"),
    ]


@each_text
def test_a_transcript_that_quotes_another_format_stays_a_transcript(format, text):
    chat = read_one(f"User: What is this?\n{text}\nAssistant: A talk about bees.\nUser: Thanks.")
    assert (chat.format, [line.role for line in chat.lines]) == ("transcript", ["user", "assistant", "user"])


def test_one_who_speaks_once_in_a_plain_transcript_is_kept_and_a_lead_in_is_not():
    text = "Ana: Ready?\nBen: Yes.\nCy: Me too.\nAna: Why?\nBen: Rain.\nReason: It is wet."
    assert read_one(text, "Ana").speakers == ["Ana", "Ben", "Cy"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("면접관: 어떤 요리를 가장 잘하시나요?\n지원자: 똠얌꿍을 매일 아침 끓입니다.\n", "cp949"),
        ("田中: 週末はどこへ行きましたか？\n佐藤: 家族と一緒に海へ行きました。\n", "cp932"),
        ("田中: 週末はどこへ行きましたか？\n佐藤: 家族と一緒に海へ行きました。\n", "euc-jp"),
        ("Анна: Где вы работали раньше?\nБорис: Я пять лет работал в пекарне.\n", "cp1251"),
        ("Анна: Где вы работали раньше?\nБорис: Я пять лет работал в пекарне.\n", "koi8-r"),
    ],
    ids=lambda value: value if value.isascii() else "",
)
def test_an_older_encoding_is_found_and_said(text, encoding):
    [chat], reader = read_all(text.encode(encoding), text.partition(":")[0])
    assert said(chat) == [tuple(line.split(": ")) for line in text.splitlines()]
    assert "--encoding" in reader.notes[0]


def test_cues_are_joined_and_a_colon_in_speech_is_no_name():
    text = cues(
        "Ana: We start\nat 4:30.",
        "One thing: flour.",
        "Remember: <i>salt</i>.",
        "Ben: 40",
        "1999",
        "Ana: Oh.",
    )
    assert said(read_one(text, "Ana")) == [
        ("Ana", "We start at 4:30. One thing: flour. Remember: salt."),
        ("Ben", "40 1999"),
        ("Ana", "Oh."),
    ]
    assert read_one(cues("Ana: Why?", "Ben: Well.", "One thing: flour.", "Ana: Oh."), "Ana").speakers == [
        "Ana",
        "Ben",
    ]
    zoom = "WEBVTT\n\nNOTE a\n\n" + cues(
        "d'Arc, Jo (she/her): a < b > c", "ben's iPad [2]: R&D: yes", mark="."
    )
    assert said(read_one(zoom, "ben's iPad [2]")) == [
        ("d'Arc, Jo (she/her)", "a < b > c"),
        ("ben's iPad [2]", "R&D: yes"),
    ]
    teams = "WEBVTT\n\n" + cues("<v Zo&#235;>Tip: x &lt;b&gt;\ny</v> <v.loud A &amp; B>No.</v>", mark=".")
    assert said(read_one(teams, "Zoë")) == [("Zoë", "Tip: x <b> y"), ("A & B", "No.")]


def test_subtitles_say_what_they_lack():
    [chat], reader = read_all("WEBVTT\n\n" + cues("Hello.", "Bye.\n\nLost.", mark=".") + "0:x --> 0:y\nGone.")
    assert said(chat) == [("user", "Hello. Bye.")]
    assert +reader.skipped == {
        "passages outside any cue": 1,
        "cues that are blank or damaged": 1,
        "messages that name no speaker (kept, as a user's)": 1,
    }


def test_otter_dates_its_turns_from_the_header():
    text = (
        "Bees\nFri, Mar 21, 2025 1:00PM • 45:12\n\nSUMMARY KEYWORDS\nhives\n\nSPEAKERS\nSpeaker 1\n\n"
        "Speaker 1  0:02\nWhen?\n\nUnknown Speaker  1:02:10\n6:45\n\nOr else at 7:15\n"
    )
    chat = read_one(text, "Speaker 1", timezone="Europe/Paris")
    assert said(chat) == [("Speaker 1", "When?"), ("Unknown Speaker", "6:45\n\nOr else at 7:15")]
    assert (chat.title, times(chat)) == ("Bees", ["2025-03-21 12:00:02", "2025-03-21 13:02:10"])


@pytest.mark.parametrize(
    ("day", "notice"),
    [
        ("March 21, 2025, 1:03PM", "Zoë stopped transcription"),
        ("21 March 2025, 01:03pm", "Roe, Kim stopped transcription"),
        ("21. März 2025, 01:03PM", "Zoë hat die Transkription beendet"),
        ("2025年3月21日 下午1:03", "Zoë 已停止謄寫"),
    ],
)
def test_a_teams_document_has_a_date_and_no_notices(day, notice):
    turns = [f"\n{name}   0:0{n}\n{text}\nUm." for n, (name, text) in enumerate(TALK)]
    file = docx("Bees-20250321_140300-Meeting Recording", day, "2m 4s", f"\n{notice}", *turns, f"\n{notice}")
    for each in (file, zipped({"Bees.docx": file})):
        chat = read_one(each, "Zoë")
        assert said(chat) == [(name, f"{text}\nUm.") for name, text in TALK]
        assert (chat.title, times(chat)[1]) == ("Bees", "2025-03-21 13:03:01")


@pytest.mark.parametrize(
    "table",
    [
        "sep=;\n" + "Locuteur;Texte\n" + each_turn("{name};{text}\n"),
        "ID\t SPEAKER \tmessage\n" + each_turn("{n}\t{name}\t{text}\n"),
        "Interviewer: Zoë;\nName;Inhalt\n" + each_turn("{name};{text}\n"),
        "speaker,text\n" + each_turn("{name},{text}\n"),
        "| Speaker | Text |\n|---|---|\n" + each_turn("| {name} | {text} |\n"),
        "Idő;Beszélő;Szöveg\n" + each_turn("00:0{n};{name};{text}\n"),
        each_turn('2025-03-21 13:0{n},{name},"{text}"\n'),
    ],
)
def test_a_table_is_read_whatever_its_headings(table):
    chat = read_one(table, "Zoë")
    assert (chat.format, said(chat)) == ("csv", TALK)


def test_a_table_gives_roles_dates_and_several_chats():
    table = (
        "chat_id,date,time,role,content\n"
        '1,21.03.2025,1:05 PM,user,"Say ""hi"",\n\ntwice"\n1,21.03.2025,13:06,assistant,Hi\n'
        "2,01.04.2025,09:00,user,Again\n2,01.04.2025,09:01,assistant,No\n"
    )
    [first, second], _ = read_all(table)
    assert said(first) == [("user", 'Say "hi",\n\ntwice'), ("assistant", "Hi")]
    assert (times(first)[0], times(second)[0]) == ("2025-03-21 13:05:00", "2025-04-01 09:00:00")
    with pytest.raises(InvalidRequestError, match="broken at line 3"):
        read_one('speaker,text\nAna,"Hi\nBen,Hello\n')


@pytest.mark.parametrize(
    "head",
    [
        "3/21/25, 9:05\u202fPM - ",
        "21/03/2025, 9:05 p.\xa0m. - ",
        "21/03/2025 à 21:05 - ",
        "21.3.2025 klo 21.05 - ",
        "21.03.25, 9:05 abends - ",
        "21/3/25, 9:05 de la noche - ",
        "21-03-2025 21:05 - ",
        "2025-03-21 21:05 - ",
        "2025/3/21 晚上9:05 - ",
        "2025. 3. 21. 오후 9:05 - ",
        "21/3/2568 21:05 - ",
        "٢١\u200f/٣\u200f/٢٠٢٥، ٩:٠٥ م - ",
        "[21/03/2025, 9:05:00\u202fPM] ",
        "[2025/3/21 下午9:05:00] ",
        "[21-03-25 21:05:00] ",
        "21.03.25 21.05.00: ",
    ],
)
def test_whatsapp_in_each_locale(head):
    notice = "Bees: \u200eZoë created this group" if "- " not in head[-2:] else 'Zoë named it "Bees: 2025"'
    lines = [notice, "\u202a+31 6 1234\u202c: Bring:\n\nPiet: smoke", "Zoë 🐝: <Media omitted>"]
    chat = read_one("".join(f"{head}{line}\n" for line in lines), "Zoë 🐝")
    assert said(chat) == [("+31 6 1234", "Bring:\n\nPiet: smoke"), ("Zoë 🐝", "<Media omitted>")]
    assert (chat.format, times(chat)) == ("whatsapp", ["2025-03-21 21:05:00"] * 2)


def test_a_whatsapp_zip_keeps_media_lines_and_reads_no_attachment():
    text = (
        "[21.03.25, 12:00:00] Claude: \u200eClaude is a contact.\r\n"
        "\u200e[21.03.25, 12:00:01] Claude: \u200e<attached: 01-notes.txt>\r\n"
        "[21.03.25, 12:00:02] Ben: Fine \u200e<This message was edited>\r\n"
    )
    file = zipped({"_chat.txt": text, "01-notes.txt": "User: a\nAI: b", "02.jpg": b""})
    [chat], reader = read_all(file, "Ben")
    assert said(chat) == [("Claude", "<attached: 01-notes.txt>"), ("Ben", "Fine")]
    assert +reader.skipped == {"other files in the zip": 2, "notices of the program that wrote the file": 1}
    with pytest.raises(UnclearAssistantError):
        read_one(file)


@pytest.mark.parametrize(
    ("days", "option", "last", "assumed"),
    [
        (["3/4/25", "13/4/25"], None, "2025-04-13", None),
        (["4/13/25", "5/6/25"], "dmy", "2025-05-06", None),
        (["3/4/25", "3/5/25"], None, "2025-03-05", "mdy"),
        (["3/4/25", "3/5/25"], "dmy", "2025-05-03", None),
        (["3/4/25"], None, "2025-04-03", "dmy"),
        (["4/4/25"], None, "2025-04-04", None),
        (["25/04/18", "25/04/19"], None, "2025-04-19", "ymd"),
    ],
)
def test_the_order_of_day_and_month_is_settled_by_the_file_or_said(days, option, last, assumed):
    text = "".join(f"{day}, 10:00 - {name}: Hi\n" for day in days for name in ("Ana", "Ben"))
    [chat], reader = read_all(text, "Ana", date_order=option, timezone="Asia/Taipei")
    assert (times(chat)[-1], reader.assumed.get("date_order")) == (f"{last} 02:00:00", assumed)
    assert ("--date-order" in reader.notes[0], "Asia/Taipei" in reader.notes[-1]) == (bool(assumed), True)


@pytest.mark.parametrize(
    ("day", "clock"),
    [
        ("2025/3/21（週五）", "上午12:05"),
        ("2025/03/21(金)", "0:05"),
        ("2025.03.21 金曜日", "午前0:05"),
        ("2025년 3월 21일 금요일", "오전 12:05"),
        ("Friday, March 21, 2025", "12:05 AM"),
        ("ศ. 21/03/2568 BE", "00:05"),
    ],
)
def test_line_in_each_locale(day, clock):
    rows = ['Ana\t"Say ""hi""\n\n2025/01/01"', "\tBen left.", "Cy joined.", 'Ben\t"Hi"\tyou']
    text = f"[LINE] Bees\nSaved on: 2025/04/01 10:00\n\n2025/03/01\n\n{day}\n" + "".join(
        f"{clock}\t{row}\n" for row in rows
    )
    chat = read_one(text, "Ana")
    assert said(chat) == [("Ana", 'Say "hi"\n\n2025/01/01'), ("Ben", '"Hi"\tyou')]
    assert times(chat) == ["2025-03-21 00:05:00"] * 2


@pytest.mark.parametrize(
    "label",
    [
        "[2025-03-21 21:05:00] {}: ",
        "[2025/3/21 21:05] {}：",
        "[21/03/2025 9:05 pm] [{}]: ",
        "[Mar 21, 2025 9:05 PM] **{}:** ",
        "2025-03-21T13:05:00.250Z {}: ",
        "2025-03-21 21:05 - {}: ",
        "[2025-03-21 14:05:00+01:00] <{}> ",
        "{} (2025-03-21 21:05): ",
    ],
)
def test_a_stamp_is_a_date_and_no_speaker(label):
    text = (
        f"Round 2\n{label.format('Interviewer')}Why?\n{label.format('Candidate')}At 19:55.\nColour: green\n"
    )
    chat = read_one(text, timezone="Asia/Taipei")
    assert said(chat) == [("Interviewer", "Why?"), ("Candidate", "At 19:55.\nColour: green")]
    assert (chat.title, times(chat)) == ("Round 2", ["2025-03-21 13:05:00"] * 2)


@pytest.mark.parametrize("title", ["Meeting  10:30", "Name, text", "2025/03/21"])
@pytest.mark.parametrize("aside", ["Lunch  12:30", "Python: five years.", "| name | text |\n| a | b |"])
def test_a_line_that_looks_like_another_format_does_not_change_a_transcript(title, aside):
    chat = read_one(
        f"{title}\nRenée: I’ve baked.\n{aside}\nBen: Yes, well.\nRenée: Why?".encode("cp1252"), "Ben"
    )
    assert chat.title == title
    assert said(chat) == [("Renée", f"I’ve baked.\n{aside}"), ("Ben", "Yes, well."), ("Renée", "Why?")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Speaker 1: 10:30 suits me.\nAna: Good.", [("Speaker 1", "10:30 suits me."), ("Ana", "Good.")]),
        ("Ana  0:01\nWhen?\n\nBen  0:05\nAt  6:45\n", [("Ana", "When?"), ("Ben", "At  6:45")]),
        (cues("Ana：你好", "重點是：準時", "李四：好"), [("Ana", "你好 重點是：準時"), ("李四", "好")]),
        (
            "WEBVTT\n\n" + cues("Ana: a", "Ana: b", "c", "ben's iPad: d", mark="."),
            [("Ana", "a b c"), ("ben's iPad", "d")],
        ),
        (
            "Tijd;Spreker;Uitspraak\n0:01;Ana;Hoe gaat het?\n0:05;Luc;Goed, dank je.",
            [("Ana", "Hoe gaat het?"), ("Luc", "Goed, dank je.")],
        ),
        (
            "\u200e[3/14/25, 1:15:00] Trip: \u200eAna added you\n"
            "\u200e[3/14/25, 1:16:00] Ana: \u200eBild weggelassen",
            [("Ana", "Bild weggelassen")],
        ),
    ],
)
def test_names_are_told_from_what_resembles_them(text, expected):
    assert said(read_one(text, "Ana")) == expected


PAIR = [("Ana", "Hi"), ("Ben", "42")]
SUBTITLES = cues("Ana: Hi", "Ben: 42")
VARIANTS = {
    "names with odd brackets": (
        "WEBVTT\n\n" + cues("Ana: Hi", "1) Li: a", "Al (x (y)): b", "Jo (Ops: EU): c", mark="."),
        [("Ana", "Hi"), ("1) Li", "a"), ("Al (x (y))", "b"), ("Jo (Ops: EU)", "c")],
    ),
    "arrows and angles in speech": (
        "WEBVTT\n\n" + cues("Ana: a <b and c> d", "Ben: x --> y", mark="."),
        [("Ana", "a <b and c> d"), ("Ben", "x --> y")],
    ),
    "no blank lines": ("WEBVTT\n" + SUBTITLES.replace(",", ".").replace("\n\n", "\n"), PAIR),
    "doubled line ends": (SUBTITLES.replace("\n", "\r\r\n"), PAIR),
    "no cue numbers": (SUBTITLES[2:].replace("\n2\n", "\n"), PAIR),
    "a word before a colon": (
        cues("Ana: Hi", "Ben: Two things.", "Budget: we are over.", "Ana: Oh"),
        [("Ana", "Hi"), ("Ben", "Two things. Budget: we are over."), ("Ana", "Oh")],
    ),
    "two timed turns, single-spaced": ("Ana 0:02\nHi\n\nBen 0:10\n42\n", PAIR),
    "timed names in brackets": ("[Ana] 14:02:11\nHi\n\n[Ben] 14:02:15\n42\n", PAIR),
    "one Teams turn": (
        docx("Bees", "4m 5s", "Ana   0:04\nHi\nThen we stopped transcription", "Ana stopped transcription"),
        [("Ana", "Hi\nThen we stopped transcription")],
    ),
    "a first column with colons": (
        "message,speaker\nNote: a,Ana\nRe: b,Ben\n",
        [("Ana", "Note: a"), ("Ben", "Re: b")],
    ),
    "a group with a colon, and an edit": (
        "[3.4.25, 21:05:01] Rom: 2025: \u200eAna hat die Gruppe erstellt\n"
        "[3.4.25, 21:05:02] Ana: Hi \u200e<Diese Nachricht wurde bearbeitet.>\n[3.4.25, 21:05:03] Ben: 42\n",
        PAIR,
    ),
    "a timetable in a LINE message": (
        '[LINE] Ben\n\n2025/03/21(Fri)\n21:05\tAna\t"Plan\n10:00\tMeet\nBye"\n21:06\tBen\t42\n',
        [("Ana", "Plan\n10:00\tMeet\nBye"), ("Ben", "42")],
    ),
    "a transcript with times": (
        "Start 10:30\nAna: Hi\nBen: 42\nLunch 12:30",
        [PAIR[0], ("Ben", "42\nLunch 12:30")],
    ),
    "a transcript under a day": ("2025.03.21 Friday\n21:05 Ana: Hi\n21:06 Ben: 42", PAIR),
    "a speaker quoted in a log": (
        "[2025-03-21 21:05] Ana: You wrote\nBen: no\n[2025-03-21 21:06] Ben: 42\n"
        "[2025-03-21 21:07] Ana: Oh\n",
        [("Ana", "You wrote\nBen: no"), ("Ben", "42"), ("Ana", "Oh")],
    ),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_keeps_its_speakers_and_their_words(variant):
    file, expected = VARIANTS[variant]
    assert said(read_one(file, "Ana")) == expected


def test_a_tables_day_holds_until_the_next():
    chat = read_one("Date;Time;Name;Text\n21.03.25;10:00;Ana;Hi\n;10:05;Ben;Yo\n", "Ana")
    assert times(chat) == ["2025-03-21 10:00:00", "2025-03-21 10:05:00"]


def test_lines_desktop_export_finds_where_each_name_ends():
    text = (
        "2025.03.21 Friday\n21:05 Ana Roe Ready?\n21:06 Ben Ito ok: yes\nand you\n"
        "21:07 Ben Ito unsent a message.\n"
        "2025.03.22 星期六\n09:00 Ben Ito ok: go\n09:01 芷晴 早 安\n09:02 芷晴已收回訊息\n"
    )
    [chat], reader = read_all(text, "Ana Roe")
    assert said(chat) == [
        ("Ana Roe", "Ready?"),
        ("Ben Ito", "ok: yes\nand you"),
        ("Ben Ito", "ok: go"),
        ("芷晴", "早 安"),
    ]
    assert times(chat)[1:3] == ["2025-03-21 21:06:00", "2025-03-22 09:00:00"]
    assert sorted((+reader.skipped).values()) == [1, 2]
