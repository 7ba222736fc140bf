import csv
import gzip
import json
import re
import tempfile
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest

from riskbound.data import ReadOptions, load, load_like, source, text
from riskbound.data.dataset import Schema
from riskbound.options import spelled_as_flags

NUMBERS = np.random.default_rng(0).normal(size=(40, 3)).round(3)
LABELS = ["cat", "dog"] * 20
ROWS = [",".join([*map(str, row), label]) for row, label in zip(NUMBERS, LABELS, strict=True)]
BODY = "\n".join(ROWS) + "\n"
GERMAN = "amount;rate;y\n2.967;2,5;yes\n1.200;3;no\n950;0,5;no\n"


@pytest.fixture
def write(tmp_path):
    def write(content, name="rows.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return str(tmp_path / name)

    return write


@pytest.fixture
def read(write):
    return lambda content, **reading: load(write(content), ReadOptions(**reading))


@pytest.fixture
def reread(write):
    def reread(rows, content, needs_label=False, name="new.csv", **reading):
        stored = Schema(**json.loads(json.dumps(asdict(rows.schema))))
        return load_like(
            write(content, name), ReadOptions(**reading), stored, needs_label=needs_label
        )

    return reread


def column_of(values):
    return "x,y\n" + "".join(f'"{value}",{i % 2}\n' for i, value in enumerate(values * 4))


@pytest.mark.parametrize(
    ("top", "note"),
    [
        ("400,402,404,y", "Line 1 is taken for the header"),
        ("1999,2004,2021,y", "Line 1 is taken for the header"),
        ("0.1,0.2,0.3,y", "Line 1 is taken for the header"),
        ("# made, by me, today, v2\na,b,c,y", "title above line 2"),
        ("# one\n# two, three, four, five, six\n# x,y,z\na,b,c,y", "title above line 4"),
        ("# a comment, with, commas", "title above line 2"),
        ("Survey, spring, 2024\na,b,c,y", "title above line 2"),
        ("# a,b,c,y", ""),
    ],
)
def test_what_stands_above_the_rows(top, note, read):
    rows = read(f"{top}\n{BODY}")
    np.testing.assert_array_equal(rows.X, NUMBERS)
    assert rows.y.tolist() == LABELS
    assert note in "".join(rows.notes[:1])


@pytest.mark.parametrize(
    ("content", "numbers", "remedy"),
    [
        ("town,y\nOslo,a\n", [2], "header=False"),
        ("town,y\nOslo,a\nRome,b\n", [2, 3], "header=False"),
        ("town,size,y\nOslo,big,a\nRome,small,b\nBern,big,a\n", [2, 3, 4], "header=False"),
        ("Oslo,a\nRome,b\nBern,a\n", [1, 2, 3], "header=True"),
        ("Oslo,a\nRome,b\nBern,b\n", [2, 3], "header=False"),
        ("unknown,1,a\n2,3,b\n4,5,a\n", [2, 3], "header=False"),
    ],
)
def test_a_doubtful_header_is_reported_and_can_be_overruled(content, numbers, remedy, read):
    rows = read(content)
    assert rows.numbers.tolist() == numbers
    assert f"pass {remedy}." in rows.notes[0]
    overruled = read(
        content,
        header=remedy == "header=True",
        categorical=[] if remedy == "header=True" else ["1"],
    )
    assert overruled.numbers[0] == 3 - numbers[0]


@pytest.mark.parametrize("separator", [";", "\t"])
@pytest.mark.parametrize("header", [True, False])
def test_more_commas_than_separators(separator, header, read):
    table = pd.DataFrame({"n": NUMBERS[:, 0], "t": ["a,b,c,d", "e,f,g,h"] * 20, "y": LABELS})
    rows = read(table.to_csv(index=False, sep=separator, header=header))
    assert rows.X.to_numpy().tolist() == table[["n", "t"]].to_numpy().tolist()


@pytest.mark.parametrize("separator", [";", "\t", "|"])
@pytest.mark.parametrize("bottom", ["", "Source: HR\n"])
def test_more_commas_than_separators_under_a_title(separator, bottom, read):
    table = pd.DataFrame({"n": NUMBERS[:, 0], "t": ["a,b", "c,d"] * 20, "y": LABELS})
    rows = read("Report\n" + table.to_csv(index=False, sep=separator, decimal=",") + bottom)
    assert rows.X.to_numpy().tolist() == table[["n", "t"]].to_numpy().tolist()


def test_a_short_first_row_is_not_skipped_as_a_title(read):
    with pytest.raises(ValueError, match="line 1 has 2 cells where the table has 4"):
        read("1,2\n" + BODY)


def test_a_second_possible_separator_is_reported_and_the_choice_carries_over(read, reread):
    content = "u|a,b,c,d|p\nv|e,f,g,h|q\nw|a,b,c,d|p\n"
    assert "Every row holds '|'" in read(content, header=False).notes[1]
    assert reread(read(content, separator="|", header=False), content).X["2"][0] == "a,b,c,d"


def test_a_first_row_of_a_rare_class_or_with_a_hash_is_a_row(read):
    assert read("0.31,-0.2,0.7,eel\n" + BODY).y.tolist() == ["eel", *LABELS]
    assert read("5,2,3,a\n4,?,6,b\n7,,9,a\n").numbers.tolist() == [1, 2, 3]
    assert read("#f00,1,a\nred,2,b\nred,3,a\n#0f0,4,b\n").numbers.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("names", [["a", "b", "c"], [0, 1, 2]])
def test_an_unnamed_index_is_left_out_aloud(names, read):
    table = pd.DataFrame(NUMBERS, columns=names).assign(y=LABELS).sample(frac=1, random_state=0)
    rows = read(table.to_csv())
    np.testing.assert_array_equal(rows.X, table[names])
    assert "row index" in rows.notes[-1]
    repeated = read(pd.concat([table, table]).to_csv())
    assert repeated.X.shape[1] == 4
    assert any("first column has no name" in note for note in repeated.notes)


@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
@pytest.mark.parametrize("cell", ["a|b", "a|b|c|d|e", "a;b", "a, b", "it's", "a b", '5" nail'])
def test_text_that_holds_other_separators(separator, cell, read):
    table = pd.DataFrame({"n": NUMBERS[:, 0], "t": [cell, cell, cell, "c"] * 10, "y": LABELS})
    assert read(table.to_csv(index=False, sep=separator)).X["t"].tolist() == table["t"].tolist()


@pytest.mark.parametrize("separator", [";", "\t", "|"])
def test_decimal_commas_without_a_header(separator, read):
    rows = read(BODY.replace(",", separator).replace(".", ","))
    np.testing.assert_array_equal(rows.X, NUMBERS)


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ('"see above,1,a', '12" pipe,2,b'),
        ('"see above,1,a', 'pipe 12",2,b'),
        ('"see above,1,a', "ok,2,b"),
        ('ok,1,"a', 'ok,2,b"'),
        ('",1,a', '",2,b'),
    ],
)
@pytest.mark.parametrize("between", [0, 5])
def test_stray_quotes_swallow_no_rows(opening, closing, between, read):
    plain = ["ok,1,a", "ok,2,b"]
    lines = ["note,n,y", *plain * 2, opening, *plain * between, closing, *plain]
    with pytest.raises(ValueError, match="line 6 opens a quote"):
        read("\n".join(lines) + "\n")


def test_long_cells_and_cells_of_several_lines(read):
    texts = ["Hello, Ann\nbye", 'a "b"\n\nc, d\ne, f', "x" * 150_000, "p", "q", "r"]
    limit = csv.field_size_limit()
    rows = read(pd.DataFrame({"text": texts, "y": LABELS[:6]}).to_csv(index=False))
    assert (rows.X["text"].tolist(), rows.numbers.tolist()) == (texts, [3, 7, 8, 9, 10, 11])
    assert "several lines in 2 rows, first from line 2" in rows.notes[-1]
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize(
    "values",
    [
        ["9‰"],
        ["$5", "€1,200.50", "free"],
        ["<5 €", "7-9 €", ">9 €"],
        ["20°C", "25°C"],
        ["1 km/h", "2 km/h", "3 km/h", "4.5 km/h"],
        ["6 months", "12 months", "18 months", "24 months"],
    ],
)
def test_amounts_with_units_are_refused(values, read):
    with pytest.raises(ValueError, match=r"Line 2 has .* in column 'x'.*Remove the units"):
        read(column_of(values))
    assert read(column_of(values), categorical=["x"]).X["x"].tolist() == values * 4


@pytest.mark.parametrize(
    ("values", "is_noted"),
    [
        (["5 kg", "300 g"], True),
        (["3G", "4G", "5G"], True),
        (["A11", "A12", "A13", "A14"], False),
        (["10-19", "20-29"], False),
        (["20.06.2024", "01.05.2024"], False),
    ],
)
def test_categories_that_may_be_amounts_are_pointed_out(values, is_noted, read):
    rows = read(column_of(values))
    assert rows.schema.categorical == ["x"]
    assert any("no attack moves" in note for note in rows.notes) == is_noted


def test_dates_do_not_decide_the_decimal_mark(read):
    rows = read("from;to;x;y\n01.02.2024;03.02.2024;1,5;a\n04.02.2024;05.02.2024;2.000;b\n")
    assert rows.X["x"].tolist() == [1.5, 2000]


def test_a_column_may_have_its_own_decimal_mark(read):
    rows = read("a;b;y\n2,89;0.5;p\n1,5;0.25;q\n")
    assert rows.X.to_numpy().tolist() == [[2.89, 0.5], [1.5, 0.25]]
    assert "'a' has its own decimal mark" in rows.notes[0]


@pytest.mark.parametrize(
    "classes", [["had", "hAd", "hid"], ["NA", "EU", "null"], ["1", "01", "2"], ["0.5", "1.5", "2"]]
)
def test_declared_classes_stay_apart(classes, tmp_path, reread):
    table = pd.DataFrame({"x": [1.0, 2, 3], "y": pd.Categorical(classes)})
    table.to_parquet(tmp_path / "rows.parquet")
    rows = load(str(tmp_path / "rows.parquet"), ReadOptions())
    assert rows.y.tolist() == classes
    if classes[0].isalpha():
        assert reread(rows, table.to_csv(index=False), True).y.tolist() == classes


def test_a_wild_cell_is_named(read):
    notes = read("a,b,c,y\n" + BODY + "0.5,-9999,0.5,cat\n").notes
    assert len(notes) == 1
    assert "Line 42 has -9999 in column 'b'" in notes[0]
    assert "sd or %" in notes[0]


def test_honest_heavy_tails_are_not_called_wild(public_data):
    assert load(str(public_data("spambase.csv.gz")), ReadOptions()).notes == []


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("amount;rate\n3.200;2\n", [3200, 2]),
        ("rate;amount;version\n2;3.200;1.5\n", [3200, 2]),
        ("amount;rate\n3200;1,250\n", [3200, 1.25]),
        ("3.200;2\n", [3200, 2]),
        ("3,5;2,5;yes\n", [3.5, 2.5]),
        ("3.200;\n", [3200, np.nan]),
        ("amount,rate\n3.200,2.5\n", [3.2, 2.5]),
        ("amount\trate\n3200\t1,250\n", [3200, 1.25]),
    ],
)
def test_a_further_file_is_read_as_the_first(content, expected, read, reread):
    np.testing.assert_array_equal(reread(read(GERMAN), content).X, [expected])


def test_options_overrule_the_first_file_and_doubt_is_refused(read, reread):
    rows = read(GERMAN)
    assert rows.schema.dialect == {"separator": ";", "decimal": ",", "header": True}
    assert reread(rows, "amount;rate\n3.200;2\n", decimal=".").X["amount"].tolist() == [3.2]
    with pytest.raises(ValueError, match=r"point in '3\.200' may mark decimals or thousands"):
        reread(rows, "amount,rate\n3.200,2\n")
    with pytest.raises(ValueError, match="may mark decimals or thousands"):
        reread(read("amount;y\n2967;a\n950;b\n"), "amount;note\n3.200;x\n")
    with pytest.raises(ValueError, match="4 columns and no header"):
        reread(rows, "1;2;3;4\n")


def test_further_files_of_one_column_or_of_text_alone(read, reread):
    assert reread(read("x;y\n1,5;a\n2;b\n"), "x\n3,5\n").X["x"].tolist() == [3.5]
    towns = read("town,y\nNew York,a\nOslo,b\nOslo,a\nOslo,b\n")
    assert reread(towns, "town\nNew York\nLos Angeles\n").X["town"].tolist()[0] == "New York"
    assert reread(towns, "New York\n").X["town"].tolist() == ["New York"]
    headless = read("p,x,u\ne,y,u\np,x,v\ne,y,v\n", label="1")
    assert reread(headless, "e,z,w\n", True).X.to_numpy().tolist() == [["z", "w"]]
    assert reread(headless, "z,w\n").X.to_numpy().tolist() == [["z", "w"]]


@pytest.mark.parametrize("usual", ["cp1252", "utf-16", "utf-16-le"])
def test_a_given_separator_carries_over_and_an_encoding_does_not(usual, read, reread):
    content = "town:x:y\nZürich, CH:1:a\nKöln, DE:2:b\n"
    rows = read(content.encode(usual), separator=":", encoding=usual)
    for encoding in ("utf-16", "utf-8", "utf-8-sig"):
        pd.testing.assert_frame_equal(reread(rows, content.encode(encoding)).X, rows.X)


def test_the_sheet_carries_over_where_it_exists(tmp_path):
    table = pd.DataFrame({"x": [1.125, 2.125], "y": ["a", "b"]})
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.concat([table, table]).to_excel(book, sheet_name="Large", index=False)
        table.to_excel(book, sheet_name="Small", index=False)
    table.to_excel(tmp_path / "b.xlsx", index=False)
    schema = load(str(tmp_path / "a.xlsx"), ReadOptions(sheet="small")).schema
    for name in ("a.xlsx", "b.xlsx"):
        assert load_like(str(tmp_path / name), ReadOptions(), schema).X["x"].tolist() == [
            1.125,
            2.125,
        ]


def test_the_largest_sheet_carries_over(tmp_path):
    table = pd.DataFrame({"x": [1.5, 2.5], "y": ["a", "b"]})
    for name, n_others in ("a.xlsx", 1), ("b.xlsx", 9):
        with pd.ExcelWriter(tmp_path / name) as book:
            pd.DataFrame({"remark": ["r"] * n_others}).to_excel(book, sheet_name="Log", index=False)
            table.to_excel(book, sheet_name="Rows", index=False)
    schema = load(str(tmp_path / "a.xlsx"), ReadOptions()).schema
    rows = load_like(str(tmp_path / "b.xlsx"), ReadOptions(), schema)
    assert rows.X["x"].tolist() == [1.5, 2.5]
    assert "'Rows', as for the model" in rows.notes[0]


def test_further_labels_are_spelled_as_the_first(read, reread):
    rows = read(GERMAN)
    fresh = reread(rows, "amount;rate;y\n1;2;Yes\n1;2;NO\n1;2;maybe\n", True)
    assert fresh.y.tolist() == ["yes", "no", "maybe"]
    assert "1 rows have a class that the model's file did not have (maybe" in fresh.notes[1]
    assert reread(rows, "amount;rate;y\n1;2;Yes\n", True, classes=["yes", "no"]).y[0] == "yes"
    assert reread(read("x,y\n1,1\n2,more\n"), "x,y\n3,1\n", True).y.tolist() == ["1"]
    with pytest.raises(ValueError, match=r"Line 2 has 'Yes'.*classes 0, 1"):
        reread(read("x,y\n1,1\n2,0\n"), "x,y\n3,Yes\n", True)


def test_a_schema_without_a_dialect_still_reads_its_file(read, reread):
    for content in (BODY, "a,b,c,y\n" + BODY, "0,1,2,3\n" + BODY, GERMAN):
        rows = read(content)
        bare = replace(rows, schema=replace(rows.schema, dialect={}, classes=(), columns=()))
        pd.testing.assert_frame_equal(reread(bare, content, True).X, rows.X)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1," * 5000, "line 1 is over the limit of 1,000 characters"),
        ("a,b\n" + "1,2\n" * 9 + "x" * 5000, "line 11 is over the limit of 1,000 characters"),
        ('a,b\n1,"' + "1,2\n" * 5000, "line 2 opens a quote that is not closed"),
        ("\n" * 5000, "empty, at least in its first"),
        ("1,2\n" * 5000, "limit of 500 rows"),
        ("1," * 50 + "1\n", "limit of 20 columns"),
        ("1,2,3,4,5,6\n" * 400, "limit of 2,000 cells"),
    ],
    ids=range(7),
)
def test_text_past_a_limit(content, message, write, monkeypatch):
    monkeypatch.setattr(text, "MOST_LINE_CHARACTERS", 1000)
    if "quote" not in message:
        for name, limit in ("MOST_ROWS", 500), ("MOST_COLUMNS", 20), ("MOST_CELLS", 2000):
            monkeypatch.setattr(source, name, limit)
    with pytest.raises(ValueError, match=message):
        load(write(gzip.compress(content.encode()), "rows.csv.gz"), ReadOptions())


@pytest.mark.parametrize(
    ("content", "in_python", "as_flags"),
    [
        ("a;k\n1,234;x\n5,678;y\n", "decimal=',' or decimal='.'", '--decimal "," or --decimal "."'),
        ("a,a,k\n1,2,x\n", "pass header=False if", "pass --no-header if"),
        ("a,k\nZürich,x\n".encode("cp1252"), "encoding='cp1252' or", "--encoding cp1252 or"),
    ],
)
def test_a_remedy_is_spelled_for_its_reader(content, in_python, as_flags, read):
    with pytest.raises(ValueError, match=re.escape(in_python)):
        read(content)
    with spelled_as_flags(), pytest.raises(ValueError, match=re.escape(as_flags)):
        read(content)


def test_paths_are_not_patterns_and_nothing_is_left_behind(tmp_path, write, monkeypatch):
    (scratch := tmp_path / "temp[1]*").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    assert load(write(GERMAN, "rows[1].csv"), ReadOptions()).X.shape == (3, 2)
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("late", "value"), [("2,150", None), ("2,15", 2.15), ("2.150", 2.15), ("1.002,5", 1002.5)]
)
def test_a_mark_means_the_same_wherever_it_first_appears(late, value, read, monkeypatch):
    monkeypatch.setattr("riskbound.data.delimited.SAMPLE_LINES", 20)
    lines = [*(f"{i};{i % 3};{'ab'[i % 2]}" for i in range(30)), f"{late};1;a"]
    for order, place in (lines, -1), (lines[::-1], 0):
        content = "w;k;y\n" + "\n".join(order)
        if value is None:
            with pytest.raises(ValueError, match="'2,150' may mark decimals or thousands"):
                read(content)
        else:
            rows = read(content)
            assert rows.X["w"].iloc[place] == value
            assert rows.schema.dialect["decimal"] == ("," if "," in late else ".")


def test_na_among_codes_is_a_class_or_a_gap_as_the_user_says(read):
    content = "x,region\n" + "".join(f"{i},{['EU', 'NA', 'APAC'][i % 3]}\n" for i in range(30))
    with pytest.raises(ValueError, match="'NA' may be a class like"):
        read(content)
    assert read(content, classes=["EU", "NA", "APAC"]).y.tolist().count("NA") == 10
    assert len(read(content, classes=["EU", "APAC"])) == 20
    assert len(read(content.replace("EU", "YES").replace("APAC", "NO"))) == 20


def test_a_header_that_repeats_among_text_is_refused(read):
    with pytest.raises(ValueError, match="Line 12 repeats the header"):
        read(("colour,y\n" + "red,a\nblue,b\n" * 5) * 2, header=True)
