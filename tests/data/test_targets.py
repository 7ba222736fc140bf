"""A label that is a number to predict: when it is taken for one, and how it is read."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file, load_diabetes

from riskbound.data import Data, InMemory, ReadOptions, load, load_like
from riskbound.drift.profile import Profile
from riskbound.records.origin import DataSummary
from riskbound.runs.hashes import data_hash, row_fingerprints

PRICES = [1200.5, 80.25, -3.0, 15000.0]
TABLE = pd.DataFrame({"area": [1.5, 2.5, 4.0, 8.0], "price": PRICES})


@pytest.fixture
def written(tmp_path):
    def written(cells, name="rows.csv"):
        lines = [f"{area}\t{cell}" for area, cell in enumerate(cells)]
        (tmp_path / name).write_text("\n".join(["area\tprice", *lines]), encoding="utf-8")
        return str(tmp_path / name)

    return written


def read(source, **options):
    return load(source, ReadOptions(**{"label": "price", **options}))


def framed(y):
    return InMemory(pd.DataFrame({"x": np.arange(len(y)) % 7, "price": y}))


@pytest.mark.parametrize(
    "cells",
    [
        ["1200.5", "80.25", "-3", "1.5e4"],
        ["1.200,50", "80,25", "-3", "15.000"],
        ["$1,200.50", "$80.25", "($3)", "$15,000"],
        ["1 200,50 €", "80,25 €", "-3 €", "15 000 €"],
        ["1200.5%", "80.25%", "-3%", "15000%"],
    ],
)
def test_a_target_is_read_as_people_write_numbers(cells, written):
    rows = read(written(cells), is_regression=True)
    assert rows.y.dtype == np.float64
    assert rows.y.tolist() == PRICES
    assert rows.is_regression
    assert not rows.schema.classes


def test_every_format_gives_the_same_targets(tmp_path):
    TABLE.to_parquet(tmp_path / "a.parquet")
    TABLE.to_excel(tmp_path / "a.xlsx", index=False)
    TABLE.to_json(tmp_path / "a.json", orient="records")
    header = "@relation r\n@attribute area numeric\n@attribute price numeric\n@data\n"
    (tmp_path / "a.arff").write_text(header + TABLE.to_csv(index=False, header=False))
    np.savez(tmp_path / "a.npz", X=TABLE[["area"]], y=PRICES)
    dump_svmlight_file(TABLE[["area"]], PRICES, str(tmp_path / "a.svm"))
    for path in tmp_path.iterdir():
        label = None if path.suffix in (".npz", ".svm") else "price"
        assert read(str(path), label=label, is_regression=True).y.tolist() == PRICES, path


def test_rows_without_a_target_are_left_out(written):
    rows = read(written(["1.5", "", "NA", "2.5", "unknown", "-"]), is_regression=True)
    assert rows.y.tolist() == [1.5, 2.5]
    assert rows.X["area"].tolist() == [0, 3]
    assert rows.n_unlabelled == 4


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["1.5", "sold", "2"], {}, "Line 3 has 'sold' in column 'price', where a regression"),
        (["1.5", "2", "inf"], {}, "Line 4 has 'inf'.*finite"),
        (["low", "high", "low"], {}, "Name a column of numbers"),
        (["1.5", "2"], {"classes": ["2"]}, "classes= is for classes"),
        (["1.5", "2"], {"categorical": ["price"]}, "options are for a regression"),
        (["1.5", "2"], {"label": None}, "guessed to be 'price'.*label='price'"),
        (["1.5", "2"], {"label": None, "is_regression": None}, "only a guess.*label='price'"),
        (["1.5", "2"], {"is_regression": False}, "continuous.*options are for classes"),
    ],
)
def test_a_doubtful_target_names_its_cause(cells, options, message, written):
    with pytest.raises(ValueError, match=message):
        read(written(cells), **{"is_regression": True, **options})


def test_a_later_file_has_its_target_read_as_the_first_had(written):
    first = read(written(["1.200,50 €", "80,25 €"]), is_regression=True).schema
    assert load_like(written(["3.200 €", "7 €"]), ReadOptions(), first).y.tolist() == [3200, 7]
    with pytest.raises(ValueError, match="Convert it"):
        load_like(written(["$3", "$7"]), ReadOptions(), first)
    shares = read(written(["12.5%", "40%"]), is_regression=True).schema
    with pytest.raises(ValueError, match="had percent signs"):
        load_like(written(["0.125", "0.4"]), ReadOptions(), shares)


def test_predictions_are_numbers_too():
    table = TABLE.assign(said=["1,000.5", "80", "0", "1e4"])
    rows = read(InMemory(table), predictions="said")
    assert rows.predictions.tolist() == [1000.5, 80, 0, 10_000]
    assert load_like(InMemory(table), ReadOptions(predictions="said"), rows.schema).is_regression
    with pytest.raises(ValueError, match="Row 2 has no prediction"):
        read(InMemory(TABLE.assign(said=[1, None, 2, 3])), predictions="said")
    with pytest.raises(ValueError, match=r"predictions are continuous.*interval=0\.9"):
        read(InMemory(TABLE.assign(price=[1, 2, 1, 2], said=PRICES)), predictions="said")


def test_whole_numbers_are_told_apart_by_their_counts():
    rng = np.random.default_rng(0)
    quantities = [
        load_diabetes().target.astype(int),
        1000 * rng.lognormal(5, 0.4, 5000).round().astype(int),
        rng.negative_binomial(1, 0.03, 20_000),
        rng.triangular(0, 35, 110, 30_000).astype(int),
        rng.integers(50_000, 900_000, 60),
    ]
    assert all(read(framed(y)).is_regression for y in quantities)
    uneven = rng.choice(200, 20_000, p=rng.dirichlet(np.full(200, 3)))
    padded = [f"{code:05d}" for code in quantities[0]]
    for y in (rng.integers(200, size=5000), uneven, rng.integers(26, size=900), padded):
        assert not read(framed(y)).is_regression
    ages = read(framed(rng.normal(45, 9, 2000).round()))
    assert not ages.is_regression
    assert "interval=0.9" in ages.notes[0]


def test_numbers_that_could_be_either_need_an_option():
    rng = np.random.default_rng(0)
    codes = framed(rng.choice(rng.choice(90_000, 150, replace=False), 3000))
    with pytest.raises(ValueError, match=r"interval=0\.9.*categorical='price'"):
        read(codes)
    assert len(read(codes, categorical=["price"]).schema.classes) == 150
    assert read(codes, is_regression=True).is_regression
    halves = read(framed([0.5, 1.5, 0.5]), categorical=["price"])
    assert halves.y.tolist() == ["0.5", "1.5", "0.5"]
    assert load_like(framed([1.5]), ReadOptions(), halves.schema).y.tolist() == ["1.5"]


def test_what_is_stored_of_a_regression_shows_no_row():
    y = np.random.default_rng(0).normal(1000, 100, 300)
    rows = read(framed(y))
    summary = DataSummary.of(rows, "rows")
    assert summary.classes == []
    assert "a number to predict in the column 'price'" in str(summary)
    profile = Profile.from_json(Profile.of(rows.X, y).to_json())
    assert not set(profile.answers.cuts) & set(y)
    assert not profile.notes(rows.X, y[::-1] + 1)
    assert "prediction has shifted" in profile.notes(rows.X, y + 80)[0]
    keys = row_fingerprints(rows.X)
    assert data_hash(rows, keys) != data_hash(read(framed(np.nextafter(y, 0))), keys)


def test_an_index_in_another_order_is_refused():
    shuffled = TABLE["price"].iloc[[2, 0, 3, 1]]
    with pytest.raises(ValueError, match="same index in different orders"):
        Data.of(TABLE[["area"]], shuffled, is_regression=True)
    for y in (shuffled.to_numpy(), shuffled.set_axis(list("abcd"))):
        assert Data.of(TABLE[["area"]], y, is_regression=True).y.tolist() == shuffled.tolist()
