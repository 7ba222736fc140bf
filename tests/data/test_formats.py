import gzip
import json
import zipfile
from dataclasses import asdict
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import sparse
from sklearn import datasets
from sklearn.utils import Bunch

from riskbound.data import ReadOptions, Schema, arff, load, load_like, readers, text

HEAD = "@relation r\n@attribute a numeric\n@attribute b string\n@attribute k {n,y}\n@data\n"
WORDS = "@relation r\n@attribute k {n,y}\n@attribute u real\n@attribute v real\n@data\n"


@pytest.fixture
def write(tmp_path):
    def write(content, name):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return str(tmp_path / name)

    return write


@pytest.fixture
def read(write):
    return lambda content, name, **reading: load(write(content, name), ReadOptions(**reading))


@pytest.fixture
def large(monkeypatch):
    """Any sparse ARFF counts as large."""
    monkeypatch.setattr(arff, "MOST_FILLED_CELLS", 0)


def said(rows):
    return " ".join(rows.notes)


@pytest.mark.parametrize(
    "content",
    [
        HEAD + "0.5,p,n\n?,q,y\n",
        HEAD.replace("numeric", "INTEGER") + "0.5,p,n\n?,q,y",
        HEAD.replace("numeric", "real [0.0, 1.0]") + ".5,p,n,{1}\n?,q,y {1.0}\n",
        HEAD.replace("numeric", "integer[0,1] % why,\n% because,") + "5e-1,p,n,\n,q,y\n",
        HEAD.replace(" ", "\t").replace("@attribute", " @ATTRIBUTE") + "0.5\tp\tn\n? q  y\n",
        HEAD.replace(" {n,y}", "{ 'n' \"y\" }") + "'0.5' , \"p\", n% it's\n  % so,\n\n , 'q','y'\n",
        (HEAD + "{0 0.5, 1 p}\n{2 y,0 ?,1 'q'},{1}\n").replace("\n", "\r\n"),
        "\ufeff% 1 2:3\n" + HEAD.replace("@data\n", "@Data ") + "0.5,p,n\r{0 ? 1 q 2 y}\r",
    ],
)
@pytest.mark.parametrize("name", ["rows.arff", "rows.txt"])
def test_arff_spellings_give_the_same_rows(content, name, read):
    rows = read(content, name)
    np.testing.assert_array_equal(rows.X["a"], [0.5, np.nan])
    assert (rows.X["b"].tolist(), rows.y.tolist(), rows.notes) == (["p", "q"], ["n", "y"], [])


def test_arff_quotes_and_escapes(read):
    cells = [r"'it\'s, {50\%}'", r'"a\tb\\"', r"'\101\u00fc'", "5%", "1%-2%"]
    content = HEAD.replace(" b ", r" 'b\'s' ") + "".join(f"1, {cell}, n\n" for cell in cells)
    assert read(content, "a.arff").X["b's"].tolist() == [
        "it's, {50%}",
        "a\tb\\",
        "Aü",
        "5%",
        "1%-2%",
    ]


@pytest.mark.parametrize(
    ("kind", "date"),
    [
        ("date", "2020-01-02T03:04:05"),
        ("DATE 'yyyy-MM-dd HH'", "2020-01-02 03"),
        ("date yyyy", "2020"),
    ],
)
def test_arff_dates_are_categories(kind, date, read):
    rows = read(HEAD.replace("string", kind) + f"1,'{date}',n\n", "a.arff")
    assert rows.X["b"].tolist() == [date]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEAD + "1,p,n\n\n'50% off',1,n,7\n", "line 8 has 4 values where there are 3"),
        (HEAD + "1,p\n", "line 6 has 2 values"),
        (HEAD + "x,p,n\n", "line 6 has 'x' in the numeric attribute 'a'"),
        (HEAD + "'?',p,n\n", r"line 6 has '\?' in the numeric"),
        (HEAD + "1,p,N\n", "line 6 has 'N', which attribute 'k' does not declare"),
        (HEAD + "1,',n\n", "line 6 has a stray '"),
        (HEAD + "1,p,n,{5}\n", r"line 6 has the weight \{5\}"),
        (HEAD + "{0 1} {0}\n", r"line 6 has the weight \{0\}"),
        (HEAD + "{}, {2}\n", r"line 6 has the weight \{2\}"),
        (HEAD + "{3 1}\n", "line 6 has the index 3"),
        (HEAD + "{0 1,0 2}\n", "line 6 gives an index twice"),
        (HEAD + "{0 1,1\n", "line 6 is not a sparse row"),
        (HEAD.replace("string", "relational"), "line 3 declares 'b' relational"),
        (HEAD.replace("string", "text"), "line 3 gives 'b' the unknown type 'text'"),
        (HEAD.replace("y}", "\ny}"), "line 4 must end the values of 'k'"),
        (HEAD.replace(" b ", " a ") + "1,p,n\n", "Two columns"),
        (HEAD, "no rows"),
        ("a b\n1 2\n", "lacks ARFF's @attribute lines"),
    ],
)
def test_arff_refusals_name_the_cause(content, message, read):
    with pytest.raises(ValueError, match=message):
        read(content, "a.arff")


def test_word_vectors_have_their_class_first(read):
    rows = read(WORDS + "{1 2}\n{0 y,2 1}\n", "a.arff")
    assert (rows.X.to_dict("list"), rows.y.tolist()) == ({"u": [2, 0], "v": [0, 1]}, ["n", "y"])
    assert "The label is 'k'" in said(rows)
    assert read(WORDS + "{1 2}\n{0 y,2 1}\n", "a.arff", label="v").y.tolist() == [0, 1]


def test_a_large_sparse_arff_stays_sparse(read):
    head = "@relation r\n" + "".join(f"@attribute w{j} real\n" for j in range(10_000))
    body = "".join(f"{{{i} {i + 1},10000 {'ny'[i % 2]}}}\n" for i in range(6000))
    rows = read(head + "@attribute k {n,y}\n@data\n" + body, "a.arff")
    assert (sparse.diags_array(np.arange(1.0, 6001), shape=(6000, 10_000)) != rows.X).nnz == 0
    assert rows.y.tolist() == ["n", "y"] * 3000


@pytest.mark.usefixtures("large")
def test_sparse_arff_leaves_the_label_out_of_the_features(read):
    content = WORDS.replace("k {n,y}", "k {0,1}") + "{1 2,2 7}\n{0 1,1 3}\n{1 ?,2 5}\n"
    rows = read(content, "a.arff", label="U")
    assert (rows.X.toarray().tolist(), rows.y.tolist()) == ([[0, 7], [1, 0]], [2, 3])
    assert "1 attributes of the values {0, 1} as numbers" in said(rows)


@pytest.mark.usefixtures("large")
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (WORDS + "{2 4}\n{0 y,1 ?}\n", "line 7 has a missing value or an inf.* in 'u'.*drop='1'"),
        (WORDS.replace("u real", "u {p,q}") + "{2 4}\n{0 y,1 q}\n", "attribute 'u'.*drop='1'"),
    ],
)
def test_gaps_and_categories_need_a_dense_table(content, message, read, monkeypatch):
    assert list(read(content, "a.arff", label="k").X) == ["u", "v"]
    monkeypatch.setattr("riskbound.data.source.MOST_CELLS", 5)
    with pytest.raises(ValueError, match=message):
        read(content, "a.arff", label="k")
    assert read(content, "a.arff", label="k", drop=["1"]).X.toarray().tolist() == [[0, 4], [0, 0]]


def test_further_arff_rows_take_the_form_of_the_models(read, write, monkeypatch):
    content = WORDS + "{1 2}\n{0 y,2 1}\n"
    named = read(content, "a.arff").schema
    monkeypatch.setattr(arff, "MOST_FILLED_CELLS", 0)
    thin = read(content, "a.arff").schema
    assert list(readers.read(write(content, "b.arff"), ReadOptions(), named).frame) == [
        "k",
        "u",
        "v",
    ]
    cells = readers.read(write(WORDS + "?,3,4\n", "c.arff"), ReadOptions(), thin)
    assert cells.sparse.toarray().tolist() == [[3, 4]]
    with pytest.raises(ValueError, match="it has 1 features and the model 2"):
        readers.read(write(WORDS.replace("@attribute v real\n", ""), "d.arff"), ReadOptions(), thin)


@pytest.mark.parametrize("name", ["a.arff.gz", "a.svm.gz", "a.gz"])
def test_an_endless_line_is_refused(name, read, monkeypatch):
    monkeypatch.setattr(text, "MOST_LINE_CHARACTERS", 1000)
    with pytest.raises(ValueError, match="line 1 is over the limit of 1,000 characters"):
        read(gzip.compress(b"1 " + b"12:0.5 " * 30_000), name)


@pytest.mark.parametrize(
    "content",
    [
        "+1 1:0.5 3:2\n-1\n-1 2:1\n",
        "# about\r\n1\t1:.5\t3:2e0 # so\r\n\r\n-1 \r\n  -1.0 2:1",
        "1 3:2 1:0.5\r-1\r-1e0 2:+1\r",
        "1 qid:1 1:0.5 3:2\n-1 qid:1\n-1 qid:2 2:1\n",
        "1 0:0.5 2:2\n-1\n-1 1:1\n",
    ],
)
def test_libsvm_spellings_give_the_same_rows(content, read):
    rows = read(content, "rows.txt")
    assert rows.X.toarray().tolist() == [[0.5, 0, 2], [0, 0, 0], [0, 1, 0]]
    assert (rows.y.tolist(), "groups='qid'" in said(rows)) == ([1, -1, -1], "qid" in content)


def test_libsvm_agrees_with_scikit_learn(tmp_path):
    X, path = sparse.random_array((40, 30), density=0.2, rng=0), str(tmp_path / "rows")
    datasets.dump_svmlight_file(X.toarray(), np.arange(40) % 3, path, query_id=np.arange(40) // 2)
    rows, (X, y) = load(path, ReadOptions(groups="qid")), datasets.load_svmlight_file(path)
    assert ((X != rows.X).nnz, rows.y.tolist()) == (0, y.tolist())
    assert rows.groups.tolist() == [str(i // 2) for i in range(40)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 1:1\n0,3 1:0.5 2:1\n1,3 1:2\n", "line 2 has several labels, '0,3'"),
        ("0, 3 1:0.5 2:1\n", "line 1 has several labels"),
        ("spam 1:1 2:1\nham 1:2 2:1\n", "line 1 starts with 'spam'"),
        ("1 1:1\n\n0 2:1 2:3\n", "line 3 gives feature 2 twice"),
        ("1 1:1\n0 2:x\n", "line 2 has '2:x'"),
        ("1 1:1\n0 2 3\n", "line 2 has '2'"),
        ("1 1:1\n0 -2:1\n", "line 2 has '-2:1', whose index is negative"),
        ("1 1:nan\n0 1:-inf\n", "line 1 has '1:nan'.*drop='1'"),
        ("".join(f"{i % 2} 0:{i} 1:4 2:6 3:1\n" for i in (1, 2, 3)), "precomputed kernel"),
    ],
)
def test_libsvm_refusals_name_the_cause(content, message, read):
    with pytest.raises(ValueError, match=message):
        read(content, "rows.txt")


def test_libsvm_rows_to_predict_need_no_labels(read, write):
    schema = read("1 1:1 3:1\n0 2:1\n", "a.txt").schema
    rows = load_like(write("1:5 3:6\n 2:7\n", "b.txt"), ReadOptions(), schema, needs_label=False)
    assert rows.X.toarray().tolist() == [[5, 0, 6], [0, 7, 0]]


def test_a_table_with_times_is_not_libsvm(read):
    rows = read("a,at,k\n1,2020-01-01 12:30,n\n2,2020-01-02 13:30,y\n", "a.csv")
    assert list(rows.X) == ["a", "at"]


@pytest.fixture
def sheet(tmp_path):
    def sheet(cells, **reading):
        book = openpyxl.Workbook()
        for row in [["a", "b", "k"], *([i + 0.125, 1000 * i, "ny"[i % 2]] for i in range(6))]:
            book.active.append(row)
        for address, value in cells.items():
            book.active[address] = value
        book.save(tmp_path / "a.xlsx")
        return load(str(tmp_path / "a.xlsx"), ReadOptions(**reading))

    return sheet


@pytest.mark.parametrize(("cell", "shown"), [("#DIV/0!", "#DIV/0!"), ("=1+1", "#UNCALCULATED!")])
def test_an_error_cell_is_not_a_gap(cell, shown, sheet):
    with pytest.raises(ValueError, match=f"Row 3 has '{shown}' in column 'a'"):
        sheet({"A3": cell})
    assert f"A3 ({shown})" in said(sheet({"A3": cell}, drop=["a"]))


def test_an_error_cell_in_ods(tmp_path):
    def cell(kind, value):
        return f"<table:table-cell {kind}><text:p>{value}</text:p></table:table-cell>"

    words = 'office:value-type="string"'
    error = cell(f'{words} office:string-value="" calcext:value-type="error"', "#REF!")
    first = [
        cell(words, "a"),
        *(cell(f'office:value-type="float" office:value="{i}"', i) for i in (1, 2)),
        error,
    ]
    rows = "".join(
        f"<table:table-row>{a}{cell(words, k)}</table:table-row>"
        for a, k in zip(first, "knyn", strict=True)
    )
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="s">{rows}</table:table>')
    with pytest.raises(ValueError, match="Row 4 has '#REF!' in column 'a'"):
        load(str(tmp_path / "a.ods"), ReadOptions())


@pytest.mark.parametrize("address", ["D2", "F2", "AB7"])
def test_a_remark_beside_the_table_is_left_out_and_named(address, sheet):
    rows = sheet({address: "checked"})
    assert (list(rows.X), rows.y.tolist()) == (["a", "b"], list("nynyny"))
    assert f"beside the table: {address}." in said(rows)


def test_a_named_column_is_read_however_empty(sheet):
    assert list(sheet({"E1": "c", "E4": 1}, label="k").X) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("typed", "decimal", "value"),
    [
        (2.5, ",", 2.5),
        (2.5, ".", 2.5),
        ("2,5", None, 2.5),
        ("2.500", ",", 2500),
        ("2,500", ".", 2500),
    ],
)
def test_a_decimal_mark_bears_on_text_cells_only(typed, decimal, value, sheet):
    rows = sheet({"B2": typed}, decimal=decimal)
    assert rows.X["a"].tolist() == [i + 0.125 for i in range(6)]
    assert rows.X["b"].tolist() == [value, 1000, 2000, 3000, 4000, 5000]


@pytest.mark.parametrize(
    "column",
    [
        pa.array([[1], [2]]),
        pa.array([{"x": 1}, {"x": 2}]),
        pa.array([[("x", 1)], []], pa.map_(pa.string(), pa.int8())),
        pa.array([b"\xff", b"a"]),
        pa.array([b"\xff", b"a"]).dictionary_encode(),
    ],
)
def test_parquet_names_a_column_that_is_not_plain(column, tmp_path):
    path, prices = str(tmp_path / "a.parquet"), [Decimal("1.250"), Decimal("-0.001")]
    parquet.write_table(pa.table({"a": prices, "b": column, "k": ["n", "y"]}), path)
    with pytest.raises(ValueError, match=r"column 'b' holds .*drop="):
        load(path, ReadOptions())
    rows = load(path, ReadOptions(drop=["B"]))
    assert rows.X.to_dict("list") == {"a": [1.25, -0.001]}
    assert readers.read(path, ReadOptions(), rows.schema).frame["k"].tolist() == ["n", "y"]


def test_a_stored_pandas_index_is_used_only_by_name(tmp_path):
    path = str(tmp_path / "a.parquet")
    pd.DataFrame({"k": ["n", "y"], "a": [0.5, 1], "b": [1, 2]}).set_index("k").to_parquet(path)
    assert "stored pandas index, 'k'" in said(load(path, ReadOptions()))
    rows = load(path, ReadOptions(label="k"))
    assert (list(rows.X), rows.y.tolist(), rows.notes) == (["a", "b"], ["n", "y"], [])


@pytest.mark.parametrize("is_sparse", [False, True])
def test_openml_never_guesses_among_targets(is_sparse, monkeypatch):
    X, y = pd.DataFrame({"a": [0.5, 1.5], "b": [0, 1]}), pd.DataFrame({"s": [3, 4], "t": [5, 6]})
    X, y = (sparse.csr_array(X.to_numpy()), y.to_numpy()) if is_sparse else (X, y)
    sets = (
        Bunch(data=X, target=None, target_names=[]),
        Bunch(data=X, target=y, target_names=["s", "t"]),
    )
    monkeypatch.setattr(datasets, "fetch_openml", lambda data_id, **_: sets[data_id])
    for source, message in ("openml:0", "has no target"), ("openml:1", "has the targets s, t"):
        with pytest.raises(ValueError, match=f"{message}.*label="):
            load(source, ReadOptions())
    rows = load("openml:1", ReadOptions(label="S"))
    assert (rows.X.shape, rows.y.tolist()) == ((2, 2), [3, 4])
    assert "Left out t:" in said(rows)


def test_a_run_with_decimal_commas_reads_a_workbook(read, sheet, tmp_path):
    schema = read("a;b;k\n0,5;1.200;n\n1,5;7;y\n", "a.csv").schema
    sheet({"B2": "3.200"})
    rows = load_like(str(tmp_path / "a.xlsx"), ReadOptions(), schema)
    assert rows.X.to_numpy().tolist()[:2] == [[0.125, 3200], [1.125, 1000]]


@pytest.mark.usefixtures("large")
def test_rows_to_predict_lose_the_column_of_the_models_label(read, write):
    schema = read(WORDS.replace("{n,y}", "real") + "{0 1,1 2}\n{2 3}\n", "a.arff", label="k").schema
    path = write(WORDS + "{0 ?,1 5,2 6}\n", "b.arff")
    assert load_like(path, ReadOptions(), schema, needs_label=False).X.toarray().tolist() == [
        [5, 6]
    ]


def parquet_of(**columns):
    stream = pa.BufferOutputStream()
    parquet.write_table(pa.table(columns), stream)
    return stream.getvalue().to_pybytes()


def further(path, rows, **reading):
    """Read for a model whose schema has been stored."""
    schema = Schema(**json.loads(json.dumps(asdict(rows.schema))))
    return load_like(path, ReadOptions(**reading), schema, needs_label=False)


@pytest.mark.parametrize("header", ["a;b;dose;k\n", ""])
@pytest.mark.parametrize("marks", [".,", ",."])
def test_a_column_keeps_its_own_decimal_mark(read, write, header, marks):
    def marked(rows):
        return header + rows.translate(str.maketrans(".,", marks))

    rows = read(marked("0.13;-0.13;3,16;low\n0.5;0.25;4,5;high\n"), "t.csv")
    for line, right in (
        ("0.25;0.11;3,125;low", [0.25, 0.11, 3.125]),
        ("1.250;2;3,16;low", [1.25, 2, 3.16]),
        ("0.25;0.11;3.5;low", [0.25, 0.11, 3.5]),
    ):
        assert further(write(marked(line), "n.csv"), rows).X.to_numpy().tolist() == [right]
    doubtful = write(marked("0.25;0.11;3.125;low"), "n.csv")
    with pytest.raises(ValueError, match="had its own decimal mark"):
        further(doubtful, rows)
    assert further(doubtful, rows, decimal=marks[0]).X.iloc[0, 2] == 3.125


def test_numbers_stored_as_text_follow_the_decimal_mark(read, write):
    rows = read("a;b;k\n1.500;0,5;n\n2.500;1,5;y\n", "t.csv", decimal=",")
    content = parquet_of(a=["3.200"], b=[Decimal("1.125")], k=["n"])
    strings = HEAD.replace("a numeric", "a string").replace("b string", "b real")
    for each, name in (content, "n.parquet"), (strings + "3.200,1.125,n\n", "n.arff"):
        assert further(write(each, name), rows).X.to_numpy().tolist() == [[3200, 1.125]]
        assert further(write(each, name), rows, decimal=".").X["a"][0] == 3.2
        assert read(each, name, decimal=",").X.to_numpy().tolist() == [[3200, 1.125]]
    points = further(write(parquet_of(a=["3.200"], b=["0.5"]), "n.parquet"), rows)
    assert points.X["a"][0] == 3.2
    assert "of other cells" in said(points)


def test_long_labels_stay_exact(read):
    a, b = 10**18 + 1, 10**18 + 2
    for content, name in (
        (f"x,k\n1,{a}\n2,{b}.0\n3,\n", "t.csv"),
        (f"{a} 1:1\n+{b} 1:2\n? 1:3\n", "t.svm"),
        (parquet_of(x=[1, 2, 3], k=[a, b, None]), "t.parquet"),
    ):
        assert read(content, name).y.tolist() == [a, b]
        assert read(content, name, classes=[str(b)]).y.tolist() == [b]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (f"x,k\n1,{10**19}\n2,1\n", "t.csv"),
        (f"x,k\n1,{10**25}\n2,1\n", "t.csv"),
        ("1e30 1:1\n1 1:2\n", "t.svm"),
        (HEAD.replace("{n,y}", "real") + f"1,p,{10**18 + 1}\n2,p,{10**18 + 2}\n", "t.arff"),
    ],
)
def test_labels_that_cannot_be_exact_are_refused(read, content, name):
    with pytest.raises(ValueError, match="too many digits"):
        read(content, name)


def test_codes_that_spell_one_number_stay_apart_or_are_reported(read):
    codes = ["0101", "101"]
    for content, name in (
        ('p,k\n"101","0101"\n"0101","101"\n', "t.csv"),
        (parquet_of(p=codes[::-1], k=codes), "t.parquet"),
    ):
        rows = read(content, name, predictions="p")
        assert (rows.y.tolist(), rows.predictions.tolist()) == (codes, codes[::-1])
    padded = "p,k\n1,01\n2,02\n"
    assert "one class '01' and '1'" in said(read(padded, "t.csv", predictions="p"))
    assert read(padded, "t.csv", predictions="p", keep_case=True).y.tolist() == ["01", "02"]
    assert read("x,k\n1,1\n2,1.0\n3,+1\n4,-0.0\n5,0\n", "t.csv").y.tolist() == [1, 1, 1, 0, 0]


def test_groups_are_exact_or_reported(read):
    rows = read(f"g,x,k\n{10**18 + 1},1,n\n{10**18 + 2},2,y\n", "t.csv", groups="g")
    assert len(set(rows.groups)) == 2
    for a, b in ("0101", "101"), ("1.1", "1.10"), ("Ann", "ann"):
        rows = read(f"g,x,k\n{a},1,n\n{b},2,y\n", "t.csv", groups="g")
        assert f"one group {a!r} and {b!r}" in said(rows)
    assert "too long" in said(read(HEAD + f"{10**18 + 1},p,n\n", "t.arff", groups="a"))


def test_columns_that_position_would_mismatch_are_refused(read, write, large, tmp_path):
    rows = read(WORDS + "{0 y,1 2}\n{2 3}\n", "t.arff")
    assert further(write(WORDS + "{1 5}\n", "n.arff"), rows).X.toarray().tolist() == [[5, 0]]
    swapped = WORDS.replace("u real\n@attribute v", "v real\n@attribute u")
    with pytest.raises(ValueError, match="names or order"):
        further(write(swapped + "{2 5}\n", "n.arff"), rows)
    with pytest.raises(ValueError, match="4 columns and the model's had 3"):
        further(write("7,1,2,0\n8,3,4,1\n", "n.csv"), read("1,2,0\n3,4,1\n", "t.csv"))
    for width in 2, 3:
        np.savez(tmp_path / f"{width}.npz", X=np.eye(2, width), y=[0, 1])
    with pytest.raises(ValueError, match="X has 3 columns"):
        further(str(tmp_path / "3.npz"), load(str(tmp_path / "2.npz"), ReadOptions()))


def test_libsvm_labels_alone_have_no_features(read):
    with pytest.raises(ValueError, match="no features"):
        read("1\n-1\n", "t.svm")


@pytest.mark.parametrize("top", ["", "Survey\nx|tags|k\n"])
def test_pipes_between_numbers_outrank_commas(read, top):
    rows = read(top + "0.5|a,b,c,d|p\n1.5|e,f,g,h|q\n" * 5, "t.csv")
    assert rows.X.to_numpy()[:2].tolist() == [[0.5, "a,b,c,d"], [1.5, "e,f,g,h"]]


def test_text_that_may_be_thousands_is_refused_in_every_format(read, sheet):
    content = parquet_of(a=["2,150", "1,041"], k=["n", "y"])
    for reading in lambda: read(content, "n.parquet"), lambda: sheet({"B2": "2,150"}):
        with pytest.raises(ValueError, match="'2,150' may mark decimals or thousands"):
            reading()
    assert read(content, "n.parquet", decimal=",").X["a"].tolist() == [2.15, 1.041]
    shown = parquet_of(a=["2,150", "1,041"], b=["0,5", "1"], k=["n", "y"])
    assert read(shown, "n.parquet").X["a"].tolist() == [2.15, 1.041]


def test_a_later_workbook_is_refused_too_if_no_mark_is_known(read, tmp_path):
    rows = read("a,k\n1,n\n2,y\n", "t.csv")
    pd.DataFrame({"a": ["2,150", 1], "k": ["n", "y"]}).to_excel(tmp_path / "n.xlsx", index=False)
    with pytest.raises(ValueError, match="'2,150' may mark decimals or thousands"):
        further(str(tmp_path / "n.xlsx"), rows)
