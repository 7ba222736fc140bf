"""How often a ledger of tries takes a second table for new, though it has rows of the first.

Both are drawn from one of the twenty real tables, five times.
"""

from collections import Counter

import pandas as pd
from twenty_tables import TABLES

from riskbound.data import InMemory, ReadOptions
from riskbound.data.readers import read
from riskbound.runs.tries.footprint import Footprint, Overlap
from riskbound.runs.tries.table_keys import TableKeys

N_DRAWS = 5
MOST_ROWS = 1000


def described(rows):
    keys = TableKeys(read(InMemory(rows.reset_index(drop=True)), ReadOptions()))
    labels = rows.iloc[:, -1]
    return keys, Footprint.of(keys, labels.to_numpy(), [labels.name])


def second_tables(whole, first, others):
    """Yield each kind of second table, with its name."""
    yield "other rows", others
    for share in 0.03, 0.05, 0.1:
        shared = first[: round(share * len(first))]
        yield f"other rows, and {share:.0%} of the first table", pd.concat([others, shared])
    shuffled = first.sample(frac=1, random_state=0)
    fractions = shuffled.select_dtypes("float").columns
    most_varied = shuffled.iloc[:, :-1].nunique().idxmax()
    yield "the first table, shuffled", shuffled
    yield "the same as float32", shuffled.astype(dict.fromkeys(fractions, "float32"))
    yield "the same, rounded to two decimals", shuffled.round(2)
    yield "the same without its most varied column", shuffled.drop(columns=most_varied)
    yield "5% of the first table", shuffled[: len(first) // 20]
    yield "the whole table that it came from", whole


if __name__ == "__main__":
    taken_for_new = Counter()
    for table in TABLES:
        frame = table.load()
        size = min(MOST_ROWS, len(frame) // 2)
        for seed in range(N_DRAWS):
            whole = frame.sample(frac=1, random_state=seed)
            first, others = whole[:size], whole[size : 2 * size]
            _, known = described(first)
            for name, second in second_tables(whole, first, others):
                taken_for_new[name] += known.overlap(*described(second)) is Overlap.NONE
    print(f"| the second table | taken for new, of {N_DRAWS * len(TABLES)} |\n| --- | --- |")
    for name, count in taken_for_new.items():
        print(f"| {name} | {count} |")
