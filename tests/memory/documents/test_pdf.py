import textwrap
import zlib

import pytest
from fpdf import FPDF

from threadkeep.errors import InvalidRequestError, TooLargeError
from threadkeep.memory.documents import pdf as isolated
from threadkeep.memory.documents.reading import read_document
from threadkeep.text.documents import page_texts

LEFT = textwrap.wrap("The left column tells how Ana learnt to weld in Porto, and goes on at length. " * 4, 45)
RIGHT = textwrap.wrap("The right column follows it, with the ships that she has mended since then. " * 3, 45)
ROWS = [("Employer", "Role", "Years"), *((f"Shipyard {n}", "Senior welder", f"201{n}") for n in range(5))]
DATED = [
    (f"Senior welder at the shipyard number {n} in Porto", f"From September 201{n} until December 202{n}")
    for n in range(5)
]
CHINESE = ["王小明，後端工程師。", "負責資料庫遷移與 Python 服務。"]


def pages_of(data):
    return [text.splitlines() for _, text in page_texts(read_document("a.pdf", bytes(data)).passages)]


def by_hand(content, font=b"/Subtype/Type1/BaseFont/Helvetica"):
    stream = zlib.compress(content)
    return (
        b"%%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n"
        b"2 0 obj<</Type/Pages/Count 1/Kids[3 0 R]>>endobj\n"
        b"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents 4 0 R"
        b"/Resources<</Font<</F<</Type/Font%s>>>>>>>>endobj\n"
        b"4 0 obj<</Filter/FlateDecode/Length %d>>stream\n%s\nendstream endobj\ntrailer<</Root 1 0 R>>"
    ) % (font, len(stream), stream)


def test_columns_and_tables_read_in_order():
    pdf = FPDF()
    pdf.set_font("Helvetica", size=11)
    pdf.set_encryption(owner_password="only against editing")
    cells = [(x, 30 + 6 * n, line) for x, lines in ((10, LEFT), (110, RIGHT)) for n, line in enumerate(lines)]
    title = "A title that runs right across both of the columns, from one side to the other"
    for drawn in (cells, sorted(cells, key=lambda cell: cell[1])):
        pdf.add_page()
        for cell in ((10, 20, title), *drawn, (10, 200, title)):
            pdf.text(*cell)
    for rows in (ROWS, [row[:2] for row in ROWS], DATED):
        pdf.add_page()
        with pdf.table(rows):
            pass
    assert pages_of(pdf.output()) == [
        *[[title, *LEFT, *RIGHT, title]] * 2,
        *([" ".join(row) for row in rows] for rows in (ROWS, [row[:2] for row in ROWS], DATED)),
    ]


def test_words_that_are_only_set_apart_keep_their_spaces():
    content = b"BT/F 11 Tf 50 800 Td[(Certified)-280(w)15(elder)-280(since)-280(2011,)-280(full-)]TJ"
    lines = pages_of(by_hand(content + b" 0 -13 Td(time.)Tj ET"))
    assert lines == [["Certified welder since 2011, full-", "time."]]


@pytest.mark.parametrize(
    ("cmap", "ordering", "encoding"),
    [(b"ETen-B5-H", b"CNS1", "big5"), (b"UniGB-UCS2-H", b"GB1", "utf-16-be")],
)
def test_a_cjk_font_with_no_table_of_its_own(cmap, ordering, encoding):
    font = (
        b"/Subtype/Type0/BaseFont/Song/Encoding/%s/DescendantFonts[<</Type/Font/Subtype/CIDFontType0"
        b"/BaseFont/Song/CIDSystemInfo<</Registry(Adobe)/Ordering(%s)/Supplement 2>>>>]"
    ) % (cmap, ordering)
    shown = b" 0 -16 Td".join(b"<%s>Tj" % line.encode(encoding).hex().encode() for line in CHINESE)
    assert pages_of(by_hand(b"BT/F 12 Tf 50 800 Td%s ET" % shown, font)) == [CHINESE]


def test_radicals_are_read_as_the_characters_that_they_look_like():
    font = b"/Subtype/Type1/BaseFont/Helvetica/Encoding<</Differences[65/uni2EA0/uni2F63/uni2ED1/uni2EE9]>>"
    assert pages_of(by_hand(b"BT/F 11 Tf 50 800 Td(ABCD)Tj ET", font)) == [["民生長黄"]]


def test_a_reader_that_stalls_or_dies_is_only_an_error(monkeypatch):
    data = by_hand(b"BT/F 11 Tf 50 800 Td(Hello)Tj ET")
    with monkeypatch.context() as patch, pytest.raises(TooLargeError, match="too much time"):
        patch.setattr(isolated, "MAX_SECONDS", 0)
        pages_of(data)
    monkeypatch.setenv("PYTHONHOME", "/nowhere")
    with pytest.raises(InvalidRequestError, match="could not be read"):
        pages_of(data)
