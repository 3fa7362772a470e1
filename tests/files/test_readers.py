"""What a model gets of each format, as an attachment and in a knowledge base."""

import io
import zipfile
from datetime import datetime
from pathlib import Path

import pytest
from openpyxl import Workbook
from openpyxl.chart import BarChart
from openpyxl.comments import Comment
from openpyxl.drawing.image import Image as SheetImage
from PIL import Image, ImageDraw

from botworker.attachments.intake import Unusable, prepare
from botworker.files.html import page_text
from botworker.knowledge.formats import chunks_in
from tests.support.files import SCAN, docx, pdf, picture, xlsx

PRICES = "| Artikel | Preis |\n| --- | --- |\n| Größe | 9,90 € |"


def opened(content):
    return Image.open(io.BytesIO(content))


def png(image):
    image.save(written := io.BytesIO(), "PNG")
    return written.getvalue()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Größe;9,90 €", "cp1252"),
        ("ok\n" * 100_000 + "Größe;9,90 €", "utf-8"),
        ("Fehler: Datenträger voll\n", "utf-16"),
        ("error: disk full\n", "utf-16-le"),
        ("Größe", "utf-8-sig"),
        ("Привет, мир 胃胃胃胃", "utf-16"),
        ("„Viel Spaß“, grüßt Jörg", "cp1252"),  # The bytes of ß“ are also a letter of UTF-8.
        ("Ошибка: файл не найден", "cp1251"),
        ("错误：找不到文件，请重试。", "gbk"),
        ("未找到", "gbk"),
    ],
    ids=lambda value: value[-12:],
)
def test_text_is_read_in_the_encoding_that_it_was_saved_in(text, encoding):
    content = text.replace("\n", "\r\n").encode(encoding)
    assert prepare(content).text == text
    assert chunks_in("a.txt", content)[-1].content.endswith(text.strip()[-12:])


@pytest.mark.parametrize("text", ["Größe: 9 €", "Ошибка: файл не найден", "错误：找不到文件"])
def test_damage_to_utf8_costs_only_the_damaged_characters_and_is_named(text):
    whole, euro = text.encode(), "€".encode()
    for content, expected in [
        (whole + b" caf\xe9 ok", f"{text} caf\ufffd ok"),
        (b"\xef\xbb\xbf" + whole + b" \xff ok", f"{text} \ufffd ok"),
        (whole + euro[:2], f"{text}\ufffd"),
        (euro[1:] + whole, f"\ufffd\ufffd{text}"),
    ]:
        read, left_out = prepare(content), []
        [chunk] = chunks_in("a.txt", content, on_left_out=left_out.append)
        assert (read.text, chunk.content) == (expected, expected)
        assert [read.left_out] == left_out == ["its damaged characters were not read"]
    assert prepare(f"{text}\ufffd".encode()).left_out is None
    assert prepare("José".encode() + b" \xff ok").text == "José \ufffd ok"


def test_a_log_in_colour_is_text():
    assert prepare(b"\x1b[1;31mFAILED\x1b[0m one\n").text == "FAILED one\n"


@pytest.mark.parametrize(
    "text",
    [
        "Artikel;Preis\r\nGröße;9,90 €\r\n",
        'Artikel, Preis\nGröße, "9,90 €"',
        "Artikel\tPreis\t\n\t\t\nGröße\t9,90 €\t\n",
        "sep=;\nArtikel;Preis\nGröße;9,90 €",
        "Preise, netto\n\nArtikel;Preis\nGröße;9,90 €",
    ],
)
def test_a_csv_is_a_table_however_it_was_saved(text):
    [chunk] = chunks_in("a.csv", text.encode("cp1252"))
    assert chunk.content.removeprefix("Preise, netto\n\n") == PRICES


@pytest.mark.parametrize(
    ("top", "header"),
    [
        ("Exported,today\n\nBoat,Oars,Seats", "| Boat | Oars | Seats |\n| --- | --- | --- |"),
        (",Oars,Seats", "|  | Oars | Seats |\n| --- | --- | --- |"),
        ("Boat,Oars", "| Boat | Oars |  |\n| --- | --- | --- |"),
        ("Boat,Has,\n,Oars,Seats", "| Boat | Has |  |\n| --- | --- | --- |\n|  | Oars | Seats |"),
    ],
)
def test_the_header_that_is_repeated_is_the_one_that_names_the_columns(top, header):
    last = chunks_in("a.csv", (top + "\nskiff,2,1" * 100).encode())[-1]
    assert last.content.partition("\n| skiff")[0] == header


def test_each_passage_of_a_long_table_has_its_header():
    rows = [("Boat", "Oars"), *((f"boat {n}", str(n)) for n in range(200))]
    html = "".join(f"<tr><td><p>{a}</p></td><td><p>{b}</p></td></tr>" for a, b in rows)
    files = {
        "a.html": f"<table>{html}</table>".encode(),
        "a.csv": "\n".join(map(",".join, rows)).encode(),
        "a.docx": docx("Fleet", "", rows),
        "a.xlsx": xlsx({"Fleet": rows}),
    }
    for name, content in files.items():
        texts = [chunk.content for chunk in chunks_in(name, content)]
        assert {text.partition("\n")[0] for text in texts} == {"| Boat | Oars |"}, name
        assert (len(texts) > 1, texts[-1].endswith("| boat 199 | 199 |")) == (True, True), name


def test_cells_that_span_keep_their_columns_and_a_layout_table_is_no_table():
    spans = """<table><caption>Fees</caption><tr><th>Plan<th>Term<th>Fee
        <tr><td rowspan=2>Basic<td>month<td>5<tr><td>a | year<td>50<tr><td colspan=2>Trial<td>0"""
    assert page_text(spans).split("\n") == [
        *("Fees", "", "| Plan | Term | Fee |", "| --- | --- | --- |"),
        *("| Basic | month | 5 |", r"| Basic | a \| year | 50 |", "| Trial |  | 0 |"),
    ]
    assert page_text("<table><tr><td>Menu<td><h1>Boats</h1>Row.") == "Menu\n\n# Boats\n\nRow."


def test_a_workbook_keeps_its_values_and_not_its_hidden_sheets():
    day = datetime.fromisoformat("2026-03-01")
    rows = [["Fees"], [], ["Plan", "Fee", "From"], ["Basic", 0.1 + 0.2, day], [None, 12, "later"]]
    read = prepare(xlsx({"Fees": rows, "Pay": [["secret"]]}, hidden=["Pay"], merged=["A4:A5"]))
    assert read.text.endswith("| --- |\n| Basic | 0.3 | 2026-03-01 |\n| Basic | 12 | later |")
    assert read.text.startswith("# Fees\n\nFees\n\n| Plan | Fee | From |")
    assert read.left_out == "its hidden sheets were not read"


def test_a_word_file_is_an_attachment_with_its_table():
    content = docx("Shop", "Prices:", [("Artikel", "Preis"), ("Größe", "9,90 €")])
    assert prepare(content).text == f"# Shop\n\nPrices:\n\n{PRICES}"


def test_a_word_file_keeps_its_margins_and_notes_and_names_what_is_left_out():
    line = "<w:p><w:r><w:t>{}</w:t></w:r></w:p>".format
    marks = """</w:t><w:footnoteReference w:id="7"/><w:endnoteReference w:id="2"/></w:r>
        <oMath xmlns="http://schemas.openxmlformats.org/officeDocument/2006/math"/><w:r><w:t>"""
    watermark = '<textpath xmlns="urn:schemas-microsoft-com:vml" string="DRAFT"/>'
    content = docx(
        "Fees",
        f"5 €{marks}",
        footer1=line("Valid</w:t><w:tab/><w:t>to Ma</w:t></w:r><w:r><w:t>y"),
        header1=line("Boat club") + line(""),
        header2=line("Boat club") + line(f"</w:t><w:pict>{watermark}</w:pict><w:t>"),
        footnotes=f'<w:footnote w:id="7">{line("With tax.")}</w:footnote>',
        endnotes=f'<w:endnote w:id="2">{line("Each month.")}</w:endnote>',
        comments=f'<w:comment w:id="1">{line("Too cheap")}</w:comment>',
    )

    read = prepare(content)

    assert read.text.split("\n\n") == [
        *("Page header: Boat club", "Page header: DRAFT", "Page footer: Valid to May"),
        *("# Fees", "5 €[1][2]", "# Notes", "[1] With tax.", "[2] Each month."),
    ]
    assert read.left_out == "its equations were not read; its comments were not read"
    assert prepare(docx("Fees", "5 €", comments="")).left_out is None


def test_a_workbook_keeps_its_errors_and_names_what_is_left_out():
    book = Workbook()
    for row in [("Plan", "Fee"), ("Basic", "#DIV/0!"), ('t="e"', "#SPILL!"), ("Sum", "=B2+B3")]:
        book.active.append(row)
    book.active["B3"].data_type = "e"
    book.active["A2"].comment = Comment("Too cheap", "Ann")
    book.active.add_chart(BarChart())
    book.active.add_image(SheetImage(io.BytesIO(picture())))
    book.save(written := io.BytesIO())

    read = prepare(written.getvalue())

    assert read.text.endswith('| Basic | #DIV/0! |\n| t="e" | #SPILL! |\n| Sum |  |')
    assert read.left_out.split("; ") == [
        "formulas with no saved result were not read",
        "its pictures were not read",
        "its comments were not read",
        "its charts, drawings and embedded files were not read",
    ]
    # As a spreadsheet saves them: with a number, an error, or an empty text as the result.
    results = [("n", "3"), ("e", "#N/A"), ("str", "")]
    cells = "".join(f'<c t="{kind}"><f>A9</f><v>{value}</v></c>' for kind, value in results)
    saved, plain = io.BytesIO(), zipfile.ZipFile(io.BytesIO(xlsx({"Fees": [["a", "b"]]})))
    with zipfile.ZipFile(saved, "w") as archive:
        for name in plain.namelist():
            row = f'</row><row r="2">{cells}</row>'.encode()
            archive.writestr(name, plain.read(name).replace(b"</row>", row))
    read = prepare(saved.getvalue())
    assert (read.text.splitlines()[-1], read.left_out) == ("| 3 | #N/A |", None)


@pytest.mark.slow
def test_a_pdf_keeps_its_forms_values_and_no_scan_vanishes():
    content, left_out = pdf("Application", SCAN, "End", form={"Name": "Jürgen"}), []

    read, chunks = prepare(content), chunks_in("a.pdf", content, on_left_out=left_out.append)

    assert ("Name: Jürgen" in read.text, chunks[0].content) == (True, "Application\n\nName: Jürgen")
    assert "# Page 2\n\n(This page is a scan. It is picture 1.)" in read.text
    assert opened(*read.pictures).getpixel((400, 500)) == pytest.approx((0, 128, 128), abs=3)
    assert left_out == ["page 2 is a scan, and was not read"]
    assert prepare(pdf(*[SCAN] * 10)).left_out == "pages 9, 10 are scans, and were not read"


@pytest.mark.slow
def test_a_long_screenshot_is_cut_into_tiles_that_leave_nothing_out():
    tall = Image.linear_gradient("L").resize((1280, 6000))

    tiles = [opened(tile) for tile in prepare(png(tall)).pictures]

    assert ({tile.width for tile in tiles}, max(t.height for t in tiles) <= 1024) == ({900}, True)
    tops, ends = ([t.getpixel((0, y % t.height))[0] for t in tiles] for y in (0, -1))
    assert (tops[0], ends[-1]) == (0, 255)
    assert all(top < end for top, end in zip(tops[1:], ends, strict=False))
    endless = prepare(picture((1000, 30_000)))
    assert (len(endless.pictures), "so long" in endless.left_out) == (8, True)


@pytest.mark.parametrize("inks", [["white"], ["black"], ["white", "black"]])
def test_writing_on_a_transparent_ground_stands_out(inks):
    image = Image.new("RGBA", (100, 20))
    for number, ink in enumerate(inks):
        ImageDraw.Draw(image).rectangle((number * 20, 0, number * 20 + 9, 19), ink)

    flat = opened(prepare(png(image)).content).convert("L")

    ground = flat.getpixel((90, 5))
    assert all(abs(flat.getpixel((n * 20 + 5, 5)) - ground) > 120 for n in range(len(inks)))


def test_sixteen_bits_of_grey_keep_their_shade():
    content = png(Image.new("I;16", (8, 8), 0x4000))
    assert opened(prepare(content).content).getpixel((0, 0)) == (64, 64, 64)


def test_a_phones_photo_becomes_an_upright_jpeg():
    """The file is 96 by 64 pixels of teal, marked as turned by a quarter."""
    photo = opened(prepare(Path(__file__).with_name("turned.heic").read_bytes()).content)
    assert (photo.format, photo.size, dict(photo.getexif())) == ("JPEG", (64, 96), {})
    assert opened(prepare(picture(kind="AVIF")).content).size == (64, 48)


def test_an_office_file_that_cannot_be_read_is_refused_with_its_cause():
    for cause, content in {
        "old Office format": b"\xd0\xcf\x11\xe0" + bytes(600),
        "damaged": docx("a", "b")[:100],
        "holds no text": xlsx({"Empty": []}),
    }.items():
        with pytest.raises(Unusable, match=cause):
            prepare(content)
