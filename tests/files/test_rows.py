import bz2
import gzip
import io
import json
import lzma
import os
import time
import tracemalloc
import zipfile
from pathlib import Path

import openpyxl
import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hsri_eval import InputError
from hsri_eval.files import text
from hsri_eval.files.columns import Columns
from hsri_eval.files.literals import parse_literal
from hsri_eval.files.rows import read_rows
from hsri_eval.files.write import write_rows

ROWS = [{"id": "1", "reply": 'Café, "B";\nreally'}, {"id": "2", "reply": ""}]
CSV = 'id,reply\n1,"Café, ""B"";\nreally"\n2,\n'
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in files.items():
            archive.writestr(name, member)
    return content.getvalue()


FORMS = {
    "csv": CSV.encode(),
    "byte-order mark and CRLF": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac line ends": CSV.replace("\n", "\r").encode(),
    "UTF-16": LINES.encode("utf-16"),
    "UTF-16 with no mark": CSV.encode("utf-16-be"),
    "UTF-32 with no mark": CSV.encode("utf-32-le"),
    "semicolons, a title": 'sep=;\nReplies, "March;;\n\n;ID;Reply \n0;1;"Café, ""B"";\nreally"\n;;\n1;2;\n'.encode(),
    "tabs": 'id\treply\n1\t"Café, ""B"";\nreally"\n2\t\n'.encode(),
    "JSON Lines with blank lines": LINES.replace("}\n", "}\n\n").encode(),
    "JSON Lines pasted from a chat": f"```json\n{LINES}```\n".encode(),
    "a JSON list": json.dumps(ROWS, indent=2).encode(),
    "Python literals": "\n".join(map(repr, ROWS)).encode(),
    "gzip": gzip.compress(LINES.encode()),
    "bzip2": bz2.compress(CSV.encode()),
    "xz": lzma.compress(LINES.encode()),
    "zstd": pyarrow.compress(LINES.encode(), "zstd", asbytes=True),
    "zip from a Mac": zipped({"folder/": "", "folder/replies.csv": CSV, "__MACOSX/._replies.csv": "x"}),
}


def read(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    return [
        {"id": row.name("id"), "reply": row.text("reply")}
        for row in read_rows(tmp_path / "file", Columns(["id", "reply"]))
    ]


@pytest.mark.parametrize("form", FORMS)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form):
    assert read(tmp_path, FORMS[form]) == ROWS


@pytest.mark.parametrize(
    ("reply", "encoding"), [("It\u2019s crème brûlée", "cp1252"), ("So \u2220A = 40\u00b0", "utf-8")]
)
def test_excels_own_encoding_is_read_and_utf_8_is_never_taken_for_it(tmp_path, reply, encoding):
    assert read(tmp_path, f"id,reply\r\n1,{reply}\r\n".encode(encoding))[0]["reply"] == reply


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet("Replies")
    for row in (["Replies of March"], [], ["ID", "Reply"], [7, 'A, "or"\nB'], [2**60, "C"]):
        sheet.append(row)
    book.save(tmp_path / "r.xlsx")
    first, second = read_rows(tmp_path / "r.xlsx", Columns(["id", "reply"]))
    assert (first.name("id"), first.text("reply"), first.place) == ("7", 'A, "or"\nB', "line 4")
    with pytest.raises(InputError, match="rounded number"):
        second.name("id")


@pytest.mark.parametrize("name", ["replies.csv.gz", "replies.bz2", "replies.zip"])
def test_a_file_that_a_browser_unpacked_reads_under_its_old_name(tmp_path, name):
    (tmp_path / name).write_text(CSV, encoding="utf-8")
    assert text.read_text(tmp_path / name) == CSV


@pytest.mark.parametrize("form", ["gzip", "bzip2", "xz", "zstd", "zip from a Mac"])
def test_an_archive_that_was_cut_off_anywhere_is_called_damaged(tmp_path, form):
    for length in range(8, len(FORMS[form])):
        with pytest.raises(InputError, match="is damaged"):
            read(tmp_path, FORMS[form][:length])


def test_a_file_that_cannot_be_opened_is_not_called_damaged(tmp_path):
    for path, cause in ((tmp_path / "absent", "No such file"), (tmp_path, "Is a directory")):
        with pytest.raises(InputError, match=f"Cannot read {path}: {cause}"):
            list(read_rows(path, Columns(["id"])))


def test_a_pipe_is_refused_and_not_read_without_its_first_rows():
    reading, writing = os.pipe()
    os.write(writing, b"".join(b'{"id": "%05d"}\n' % number for number in range(1000)))
    os.close(writing)
    with pytest.raises(InputError, match="is a pipe"):
        list(read_rows(Path(f"/dev/fd/{reading}"), Columns(["id"])))
    os.close(reading)


def test_reading_a_file_takes_room_for_its_bytes_and_its_text_and_no_more(tmp_path):
    content = b"a line of a large table\n" * 400_000
    (tmp_path / "large.csv").write_bytes(content)
    tracemalloc.start()
    try:
        read = text.read_text(tmp_path / "large.csv")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert read == content.decode()
    assert peak < 2.5 * len(content)


def test_a_cell_over_128_kb_and_a_line_separator_in_a_reply_survive(tmp_path):
    assert read(tmp_path, b"id,reply\n1," + b"x" * 300_000)[0]["reply"] == "x" * 300_000
    assert read(tmp_path, '{"id": 1, "reply": "a\u2028b"}'.encode())[0]["reply"] == "a\u2028b"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no rows"),
        ("id,reply\n1,Привет, как дела".encode("cp1251"), "line 2: byte 0xcf is not UTF-8"),
        ("id,reply\n1,é\n".encode() + b"2,\xe9", "line 3: byte 0xe9 is not UTF-8"),
        (b"\xef\xbb\xbfid,reply\n1,a\n2,Caf\xc3", "line 3: byte 0xc3 is not UTF-8"),
        (CSV.encode("utf-16")[:-1], "is not UTF-16"),
        (LINES.encode() + b'{"id": 3, "rep', "line 3 is not valid JSON"),
        (b'{"id": 1}', "line 1: reply is missing"),
        (b"id,reply,Reply\n1,a,b", "two columns are called reply"),
        (b"id,reply\n1,a\n2,b,c", "line 3 has 3 cells"),
        (b'id,reply\n1,"open\n2,b', "line 2 is not valid CSV"),
        (b"id,reply\n-2.76741E+17,a", "saved as a rounded number"),
        (gzip.compress(LINES.encode() * 50)[:-20], "is damaged at or after line"),
        (zipped({"a.csv": CSV, "b.csv": CSV}), "an archive of several files"),
        (b"PAR1 and then nothing", "is damaged"),
        (b'{"id": 1, "reply": "", "x": ' + b"[" * 40 + b"]" * 40 + b"}", "nested over 32 deep"),
        (b'{"id": ' + b"[" * 200_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_quickly_with_the_cause(tmp_path, content, message):
    started = time.process_time()
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)
    assert time.process_time() - started < 2


def test_an_archive_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_BYTES", 1 << 20)
    with pytest.raises(InputError, match="over 1 MB"):
        read(tmp_path, gzip.compress(b" " * (3 << 20)))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.text(),
        lambda v: st.lists(v) | st.dictionaries(st.text(), v),
        max_leaves=8,
    )
)
def test_python_and_json_literals_give_back_their_value(value):
    assert parse_literal(repr(value), "here") == parse_literal(json.dumps(value), "here") == value


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (
            "{'True': True, 'it': \"isn't None\", 'said': 'a \"b\"'}",
            {"True": True, "it": "isn't None", "said": 'a "b"'},
        ),
        ("['a', NaN, nan]", ["a", None, None]),
        ("['a' 'b']", ["a", "b"]),
        ("['a', \"b\\x21\", 'c\\'d']", ["a", "b!", "c'd"]),
    ],
)
def test_a_python_literal_keeps_the_words_and_quotation_marks_inside_its_strings(text, value):
    assert parse_literal(text, "here") == value


def test_a_list_that_numpy_shortened_is_refused():
    with pytest.raises(InputError, match="NumPy shortened"):
        parse_literal("['a/1.png' 'a/2.png' ... 'a/9.png']", "here")


@pytest.mark.parametrize("reply", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\tx"])
def test_a_formula_stays_text_in_a_sheet(tmp_path, reply):
    write_rows(tmp_path / "out.csv", [{"reply": reply, "score": -0.5}])
    assert (tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines()[1] == f'"\'{reply}",-0.5'


@pytest.mark.parametrize("compress", [bz2.compress, gzip.compress, lzma.compress])
def test_joined_archives_are_read_whole_and_damage_in_a_later_one_is_an_error(tmp_path, compress):
    first, second = (compress(b"".join(b'{"id": %d}\n' % n for n in range(start, start + 9000))) for start in (0, 9000))
    (tmp_path / "joined").write_bytes(first + second)
    assert [row.cells["id"] for row in read_rows(tmp_path / "joined", Columns(["id"]))] == list(range(18_000))
    for spoilt in (second[:4] + b"\xff" * 12 + second[16:], b"oops" + second[4:], second[:-20]):
        (tmp_path / "joined").write_bytes(first + spoilt)
        with pytest.raises(InputError, match="joined is damaged at or after line"):
            list(read_rows(tmp_path / "joined", Columns(["id"])))
