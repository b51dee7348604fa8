from collections import Counter
from itertools import groupby

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from labelled_data import listed

from radaredge.datasets import splits
from radaredge.edge.errors import InputError


def split(dataset, **where):
    return splits.split_dataset(dataset, validation_share=0.1, test_share=0.2, **where)


def places(part):
    return [row.index for row in part.rows]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.integers(2, 300), min_size=2, max_size=5))
def test_every_class_is_shared_out_in_proportion(sizes):
    parts = split(listed(label=[label for label, size in enumerate(sizes) for _ in range(size)]))
    assert sorted(places(parts.training) + places(parts.validation) + places(parts.test)) == [
        *range(sum(sizes))
    ]
    for label, size in enumerate(sizes):
        training, validation, test = (
            Counter(r.label for r in part.rows)[str(label)] for part in vars(parts).values()
        )
        assert training and validation
        assert abs(validation - 0.1 * size) <= 3
        assert abs(test - 0.2 * size) <= 5


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 8)), max_size=80))
def test_no_group_is_on_two_sides(extra):
    cells = [(label, group) for label in range(3) for group in (20, 21, 22)] + extra
    parts = split(listed(label=[label for label, _ in cells], group=[group for _, group in cells]))
    groups = [{row.group for row in part.rows} for part in vars(parts).values()]
    assert sum(map(len, groups)) == len(set.union(*groups))
    assert parts.training.classes == parts.validation.classes == ("0", "1", "2")


def test_neighbours_are_held_out_in_runs():
    held = set(places(split(listed(label="a" * 300 + "b" * 300, split=["train"] * 600)).validation))
    runs = [len(list(run)) for inside, run in groupby(range(600), held.__contains__) if inside]
    assert sum(runs) == 60
    assert min(runs) >= 6


def test_named_splits_are_obeyed_and_others_left_alone():
    dataset = listed(label="ababababab", split=["train"] * 4 + ["val"] * 2 + ["test"] * 2 + ["extra", ""])
    assert [places(part) for part in vars(split(dataset)).values()] == [[0, 1, 2, 3], [4, 5], [6, 7]]
    assert places(splits.test_rows(dataset)) == [6, 7]
    assert places(splits.test_rows(dataset, ["split=extra"])) == [8]


def test_unmarked_rows_train_where_only_the_test_rows_are_marked():
    parts = split(listed(label="ababab", split=["", "", "", "", "test", "test"]))
    assert sorted(places(parts.training) + places(parts.validation)) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("where", "used", "test"),
    [
        ({"train_where": ["label=a,b"]}, [0, 1, 2, 3, 8, 9], [4, 5, 6, 7]),
        ({"train_where": ["angle=15"]}, [4, 5, 6, 7], []),
        ({"train_where": ["angle=15,17,30"], "test_where": ["angle=30"]}, [*range(8)], [8, 9]),
        ({"train_where": ["angle=15,17"], "test_where": ["split=train"]}, [4, 5, 6, 7], [0, 1, 2, 3]),
    ],
)
def test_a_selection_never_trains_on_the_test_rows(where, used, test):
    dataset = listed(
        label="ababababab",
        split=["train"] * 4 + ["test"] * 4 + ["extra"] * 2,
        angle=[17] * 4 + [15] * 4 + [30] * 2,
    )
    parts = split(dataset, **where)
    assert sorted(places(parts.training) + places(parts.validation)) == used
    assert places(parts.test) == test


def test_all_rows_are_test_candidates_only_where_there_is_no_split():
    assert places(splits.test_rows(listed(label="ab"))) == [0, 1]
    with pytest.raises(InputError, match="--test-where"):
        splits.test_rows(listed(label="ab", split=["train", "train"]))


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"label": "aaab"}, r"class 'b' has one example to train on \(listed\[3\]\)"),
        ({"label": "aaaa"}, "two are needed"),
        ({"label": "aabb", "group": "pqrr"}, "no group of class 'b'"),
        ({"label": "aabb", "split": ["test"] * 4}, "no rows are left"),
    ],
)
def test_data_that_cannot_be_split_is_refused(columns, cause):
    with pytest.raises(InputError, match=cause):
        split(listed(**columns))
