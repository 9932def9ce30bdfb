import csv
import gzip
import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

from sketchgaze.errors import InputError
from sketchgaze.tables import TextFile, lines, read_table, write_table
from sketchgaze.tables.cells import numbers_or_texts, to_flags

CLEAN = "who,kind,x_px,n\n007,NA,1234.5,1\nP2,größe 猫,-0.25,\n"
EXPECTED = {"who": ["007", "P2"], "kind": ["NA", "größe 猫"], "x_px": [1234.5, -0.25], "n": [1, np.nan]}
SEMICOLONS = CLEAN.replace(",", ";")
COMMAS = SEMICOLONS.replace(".", ",")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "t.csv"

    def read(content, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, ["who", "x_px"], numbers=["x_px", "n"], texts=["kind"], **options)

    return read


SAVED = {
    "clean": CLEAN,
    "gzip under another name": gzip.compress(CLEAN.encode()),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": SEMICOLONS,
    "decimal commas": COMMAS,
    "decimal commas and tabs": COMMAS.replace(";", "\t"),
    "quoted decimal commas": CLEAN.replace("1234.5", '"1234,5"').replace("-0.25", '"-0,25"'),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": COMMAS.replace("1234", "1.234"),
    "thousands spaces": COMMAS.replace("1234", "1\u00a0234"),
    "minus sign and exponent": CLEAN.replace("-0.25", "−2.5E-1"),
    "header case and spaces": CLEAN.replace("who,kind,x_px,n", "WHO , Kind,X (px),N"),
    "title rows": 'Who, "exactly\n# saved today\n,,,\n\n' + CLEAN,
    "sep line": "sep=;\n" + SEMICOLONS,
    "blank rows": CLEAN.replace("\nP2", "\n\n  \n,,,\nP2") + ",,,\n\n",
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separator on the header": CLEAN.replace("\n", ",\n", 1),
    "trailing separator on one row": CLEAN.replace(",1\n", ",1,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes after spaces": CLEAN.replace(",NA", ', "NA"'),
    "R's missing value": CLEAN.replace(",\n", ",NA\n"),
    "header repeated by joining": CLEAN.replace("\nP2", "\nwho,kind,x_px,n\nP2"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16, high byte first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "a dash for a missing value": CLEAN.replace(",\n", ",-\n"),
}


@pytest.mark.parametrize("keep_whole", [False, True])
@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(read, content, keep_whole, caplog):
    pd.testing.assert_frame_equal(read(content, keep_whole=keep_whole), pd.DataFrame(EXPECTED), check_exact=True)
    assert not caplog.text


FAULTS = {
    "word": (CLEAN.replace("-0.25", "about 3"), r"line 3: x_px is 'about 3', which is not a number"),
    "word below a title and a gap": ("T\n" + CLEAN.replace("\nP2", "\n\nP2").replace("-0.25", "x"), "line 5: x_px"),
    "infinity": (CLEAN.replace("-0.25", "inf"), "line 3: x_px is 'inf'"),
    "overflow": (CLEAN.replace("-0.25", "1e999"), "line 3: x_px is '1e999', which is too large"),
    "ambiguous comma": ("who;x_px\na;2\nb;1,234\n", r"line 3: x_px is '1,234', which could be 1.234 .* or 1234"),
    "ambiguous point": ("who;x_px\na;1.234\n", r"line 2: x_px is '1.234', which could be"),
    "two marks": (COMMAS.replace("-0,25", "-0.25"), r"line 3: x_px is '-0.25', with a decimal point, but .*line 2"),
    "a mark for each column": ("who;x_px;n\na;1,5;2\nb;3;0.5\n", r"line 3: n is '0.5', with a decimal point, but x_px"),
    "bare decimal commas": (COMMAS.replace(";", ","), "line 2: 5 cells where the header has 4.*decimal comma"),
    "short row": (CLEAN + "P3,a\n", "line 4: 2 cells where the header has 4, in 'P3,a'"),
    "doubled column": (CLEAN.replace(",n\n", ",X_PX\n"), "line 1: columns 3 and 4 are both x_px"),
    "missing column": (CLEAN.replace("x_px", "x"), "line 1: no column x_px. The columns are 'who', 'kind', 'x'"),
    "open quote": ('x_px,who\n1,"a\n2,b\n3,c\n', "line 2: a quoted cell does not end"),
    "Latin-1": (CLEAN.replace(" 猫", "").encode("latin-1"), "line 3 is not UTF-8 text.*`encoding="),
    "Latin-1 at the very end": (b"x_px,who\n1,caf\xe9", "line 2 is not UTF-8"),
    "UTF-16 without a mark": (CLEAN.encode("utf-16-le"), "not UTF-8 text.*`encoding="),
    "empty": ("\n", "is empty"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-12], "damaged gzip"),
    "wrong checksum": (gzip.compress(CLEAN.encode())[:-8] + bytes(8), "damaged gzip"),
}


@pytest.mark.parametrize(("content", "message"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_named_with_its_place(read, content, message):
    with pytest.raises(InputError, match=f"t.csv.*{message}"):
        read(content)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-16", "utf-8-sig"])
def test_a_named_encoding_gives_way_only_to_a_byte_order_mark(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(lines, "BATCH_BYTES", 7)
    (tmp_path / "t.csv").write_bytes("who,Größe\nkäfer,süß\n".encode(encoding))
    file = TextFile(tmp_path / "t.csv", "utf-16-le" if encoding == "utf-16-le" else "cp1252")
    assert read_table(file, ["who"], others=True).to_dict("list") == {"who": ["käfer"], "Größe": ["süß"]}


def test_a_workbook_is_known_by_its_content_and_its_sheet_is_named(read, caplog):
    with pd.ExcelWriter(book := io.BytesIO(), engine="openpyxl") as writer:
        for name, rows in (("empty", {}), ("data", EXPECTED), ("notes", {"a": [1]})):
            pd.DataFrame(rows).to_excel(writer, sheet_name=name, index=False)
    pd.testing.assert_frame_equal(read(book.getvalue()), pd.DataFrame(EXPECTED), check_exact=True)
    assert "Only the first, 'data', is read" in caplog.text


def test_three_hours_at_2000_hz_are_within_the_limit():
    assert lines.MAX_LINES > 1.2 * 3 * 3600 * 2000


def test_what_settles_the_decimal_mark_may_be_far_down(read):
    rows = "who;x_px\n" + "a;1.234\n" * 2000
    assert read(rows + "b;0.5\n")["x_px"].iloc[0] == 1.234
    assert read(rows + "b;0,5\n")["x_px"].iloc[0] == 1234


def test_a_fault_far_down_is_found(read):
    rows = "x_px,who\n" + "1.5,a\n" * 2000
    for ending, message in (('1,"a\n2,b\n', "quoted"), ("inf,a\n", "not a number"), ('1,"a', "quoted")):
        with pytest.raises(InputError, match=f"line 2002: .*{message}"):
            read(rows + ending)


def test_other_columns_come_as_text_under_their_own_names(read):
    rows = read("Who,Cue Type ,x_px,,item\na, valid ,1,,007\n", others=True)
    assert rows.to_dict("list") == {"who": ["a"], "x_px": [1], "Cue Type": ["valid"], "item": ["007"]}
    with pytest.raises(InputError, match="columns 3 and 4 are both"):
        read("who,x_px,cue,cue\na,1,b,c\n", others=True)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [(["1", "-20"], [1, -20]), (["0.5", "", "NA", "1e-05"], [0.5, np.nan, np.nan, 1e-5]), (["0,5", "2"], [0.5, 2])],
)
def test_a_column_of_numbers_becomes_numbers(texts, expected):
    pd.testing.assert_series_equal(numbers_or_texts(pd.Series(texts)), pd.Series(expected))


@pytest.mark.parametrize(
    "texts", [["007", "8"], ["1.1", "1.10"], ["1,234"], ["1,234", "0.5"], ["12e3"], ["1" * 17], ["None", "1"], [""]]
)
def test_a_column_that_numbers_would_change_stays_text(texts):
    assert numbers_or_texts(pd.Series(texts)).tolist() == texts


def test_flags_are_read_in_any_usual_spelling():
    assert to_flags(pd.Series(["TRUE", "1.0", "yes", "0.0", "", "NA"]), str).tolist() == [True] * 3 + [False] * 3
    with pytest.raises(InputError, match="1: pilot is 'maybe'"):
        to_flags(pd.Series(["1", "maybe"], name="pilot"), str)


def test_rows_know_their_lines(read):
    assert read("T\n" + CLEAN.replace("\nP2", "\n\nP2"), by_line=True).index.tolist() == [3, 5]
    assert read(CLEAN.replace("NA", '"N\nA"'), by_line=True).index.tolist() == [2, 4]


def test_a_header_alone_gives_typed_columns(read):
    for content in ("who,x_px", "who,x_px\n"):
        assert read(content).dtypes.tolist() == pd.DataFrame({"who": ["a"], "x_px": [1.0]}).dtypes.tolist()


def test_a_file_cut_short_can_keep_its_whole_rows(read, caplog):
    assert len(read(CLEAN + "P3,a", keep_whole=True)) == 2
    assert "cut short at line 4" in caplog.text
    values = np.random.default_rng(0).random(20_000)
    packed = gzip.compress(("who,x_px\n" + "".join(f"a,{value}\n" for value in values)).encode())
    kept = read(packed[: len(packed) // 2], keep_whole=True)["x_px"]
    assert len(kept) > 9000
    assert np.array_equal(kept, values[: len(kept)])
    with pytest.raises(InputError, match="line 4"):
        read(CLEAN + "P3,a\nP4,b,1,1\n", keep_whole=True)


@pytest.mark.parametrize(("filler", "limit"), [(b"a", "65,536 bytes"), (b"\n", "30,000,000 lines")])
def test_limits_are_met_inside_gzip_in_little_memory(read, filler, limit):
    bomb = gzip.compress(b"who,x_px\n") + gzip.compress(filler * 1_000_000) * 500
    tracemalloc.start()
    with pytest.raises(InputError, match=f"limit of {limit}"):
        read(bomb)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6


def test_a_line_may_be_as_long_as_the_limit(read):
    row = "a" * (lines.MAX_LINE_BYTES - 2) + ",1"
    assert len(read(f"who,x_px\r\n{row}\r\n{row}\r\n")) == 2
    with pytest.raises(InputError, match="line 3: longer"):
        read(f"who,x_px\r\n{row}\r\na{row}\r\n")


@pytest.mark.parametrize("text", ["=1+1", "+1", "-cmd", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1"])
def test_no_written_cell_is_a_formula(tmp_path, text):
    write_table(pd.DataFrame({text: [text], "n": [-1.5], "mixed": [True]}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file)) == [["'" + text, "n", "mixed"], ["'" + text, "-1.5", "True"]]


def test_writing_is_repeatable_and_never_overwrites(tmp_path):
    frame = pd.DataFrame({"a": [1, 2, 3], "b": [True, 1, None], "c": ["x", None, ""]})
    for name in ("a.csv.gz", "b.csv.gz"):
        write_table(frame, tmp_path / name)
    assert (tmp_path / "a.csv.gz").read_bytes() == (tmp_path / "b.csv.gz").read_bytes()
    assert gzip.decompress((tmp_path / "a.csv.gz").read_bytes()) == b"a,b,c\n1,True,x\n2,1,\n3,,\n"
    with pytest.raises(InputError, match="already exists"):
        write_table(frame, tmp_path / "a.csv.gz")


TEXTS = st.text("a '\"=-,;\t\r\n猫\u00a0", max_size=5) | st.text(max_size=5).filter(lambda text: "\0" not in text)


@settings(max_examples=150)
@given(st.lists(st.tuples(TEXTS, st.floats(allow_infinity=False), st.integers(-(2**53), 2**53)), min_size=1))
def test_reading_undoes_writing(tmp_path_factory, rows):
    frame, path = pd.DataFrame(rows, columns=["who", "x", "n"]), tmp_path_factory.mktemp("round") / "t.csv"
    write_table(frame, path)
    back = read_table(path, ["who"], numbers=["x", "n"])
    pd.testing.assert_frame_equal(back, frame.astype({"n": float}), check_exact=True)


PIECES = [
    *',,,;\t\n\n\r" .-e0123',
    "1.5",
    "1,5",
    "1.234",
    "nan",
    "NA",
    "-nan",
    "+1",
    "inf",
    "a",
    "\0",
    "\x0c",
]


@settings(max_examples=200)
@given(st.sampled_from(",;\t"), st.lists(st.lists(st.sampled_from(PIECES), max_size=4), min_size=2, max_size=2))
def test_any_row_is_read_or_refused_alike_in_batches_of_any_size(read, separator, cells):
    rows = [["who", "x_px"], ["a", "1.5"], ["".join(cell) for cell in cells], ["b", "2"]]
    content = "".join(separator.join(row) + "\n" for row in rows)

    def outcome():
        try:
            return read(content, by_line=True).to_csv()
        except InputError:
            return "refused"

    whole = outcome()
    assert whole == "refused" or ("2,a,1.5" in whole and ",b,2.0" in whole)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "BATCH_BYTES", 7)
        assert outcome() == whole
