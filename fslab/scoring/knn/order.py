"""Less work on a long table: leave out copies of rows, and sort the rest along one column."""

from typing import NamedTuple

import numpy as np

from fslab.jit import inline, jit_in_place
from fslab.scoring.folds import Folds
from fslab.scoring.knn.columns import Table
from fslab.simd import item

UNSORTED = -1
ROWS_PER_BUCKET = 8
GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # multiplying by it mixes bits upwards


class Order(NamedTuple):
    """The rows that each fold searches, and the queries that it answers, laid out as in `Folds`."""

    train: np.ndarray  # int32
    turns: np.ndarray  # int32, the entries of `Folds.train` that they come from
    train_start: np.ndarray
    queries: np.ndarray  # int32
    query_start: np.ndarray
    axis: int  # the column along which both roughly rise, or UNSORTED


def given_order(folds: Folds) -> Order:
    turns = np.arange(folds.train.size, dtype=np.int32)
    return Order(folds.train, turns, folds.train_start, folds.test, folds.test_start, UNSORTED)


def unrolled(table: Table, order: Order) -> tuple[Table, Order]:
    """A copy of the table with each fold's rows side by side, so that they are read in runs."""
    rows = np.concatenate([order.train, order.queries])
    train, queries = np.split(np.arange(rows.size, dtype=np.int32), [order.train.size])
    copy = Table(table.columns.take(rows, axis=1), table.recipes, table.targets[rows])
    return copy, order._replace(train=train, queries=queries)


def rank_buckets(values: np.ndarray) -> np.ndarray:
    """Small whole numbers that rise with a column's values. Its gaps go where the mean is.

    Equal values may come in any order, since no answer depends on the order of the search.
    """
    gaps = np.isnan(values)
    if gaps.any():
        values = np.where(gaps, np.nansum(values) / max(values.size - gaps.sum(), 1), values)
    buckets = np.empty(values.size, np.int32)
    buckets[np.argsort(values)] = np.arange(values.size) // ROWS_PER_BUCKET
    return buckets


def find_originals(columns: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """For each row, the first row that is the same in the `chosen` columns."""
    n_rows = columns.shape[1]
    originals, slot_bits = np.empty(n_rows, np.int32), (2 * n_rows).bit_length()
    slots, hashes = np.full(1 << slot_bits, -1, np.int32), np.zeros(n_rows, np.uint64)
    _find_originals(columns.view(np.uint64), chosen, hashes, slots, 64 - slot_bits, originals)
    return originals


@jit_in_place
def _find_originals(
    bits: np.ndarray,
    chosen: np.ndarray,
    hashes: np.ndarray,
    slots: np.ndarray,
    shift: int,
    originals: np.ndarray,
) -> None:
    n_rows = hashes.size
    for column in chosen:
        for row in range(n_rows):
            mixed = hashes[row] ^ item(bits, column * n_rows + row)
            hashes[row] = (mixed ^ mixed >> np.uint64(32)) * GOLDEN
    for row in range(n_rows):
        slot = np.int64(hashes[row] >> np.uint64(shift))
        while item(slots, slot) >= 0 and item(hashes, item(slots, slot)) != hashes[row]:
            slot = (slot + 1) & (slots.size - 1)
        if item(slots, slot) < 0:
            slots[slot] = row
        originals[row] = item(slots, slot)
        if originals[row] != row:
            for column in chosen:  # equal hashes are no proof
                start = column * n_rows
                if item(bits, start + row) != item(bits, start + item(slots, slot)):
                    originals[row] = row


def arrange(
    folds: Folds, originals: np.ndarray, buckets: np.ndarray, axis: int, k: int
) -> tuple[Order, np.ndarray]:
    """An order by `buckets`, and for each entry of `folds.test` the query that answers it.

    Of identical training rows only the first k can be neighbours, and identical queries have
    one answer.
    """
    turns, train_start, _ = _thinned(folds.train, folds.train_start, originals, buckets, k)
    entries, query_start, answerers = _thinned(folds.test, folds.test_start, originals, buckets, 1)
    train, queries = folds.train.take(turns), folds.test.take(entries)
    return Order(train, turns, train_start, queries, query_start, axis), answerers


def _thinned(
    rows: np.ndarray, starts: np.ndarray, originals: np.ndarray, buckets: np.ndarray, copies: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    kept, stand_ins = np.empty((2, rows.size), np.int32)
    kept_start, counts = np.zeros_like(starts), np.empty((2, originals.size + 1), np.int32)
    _thin(rows, starts, originals, buckets, copies, counts, kept, kept_start, stand_ins)
    return kept[: kept_start[-1]], kept_start, stand_ins


@jit_in_place
def _thin(
    rows: np.ndarray,
    starts: np.ndarray,
    originals: np.ndarray,
    buckets: np.ndarray,
    copies: int,
    counts: np.ndarray,
    kept: np.ndarray,
    kept_start: np.ndarray,
    stand_ins: np.ndarray,
) -> None:
    """A counting sort of each fold's entries by bucket, with at most so many copies of a row.

    `stand_ins` gets, for each entry, the position in `kept` of itself or of a copy.
    """
    seen, next_in_bucket = counts[0], counts[1]
    n_buckets = originals.size // ROWS_PER_BUCKET + 1
    for fold in range(starts.size - 1):
        _zero(seen, originals.size)
        _zero(next_in_bucket, n_buckets)
        for entry in range(starts[fold], starts[fold + 1]):
            row = item(rows, entry)
            original = np.uint32(item(originals, row))
            seen[original] += 1
            stand_ins[np.uint64(entry)] = is_kept = seen[original] <= copies
            next_in_bucket[np.uint32(item(buckets, row))] += is_kept
        position = kept_start[fold]
        for bucket in range(n_buckets):
            next_in_bucket[bucket], position = position, position + next_in_bucket[bucket]
        kept_start[fold + 1] = position
        for entry in range(starts[fold], starts[fold + 1]):
            row = item(rows, entry)
            original, own = np.uint32(item(originals, row)), np.uint32(item(buckets, row))
            if item(stand_ins, entry):
                seen[original] = position = next_in_bucket[own]
                kept[np.uint32(position)] = entry
                next_in_bucket[own] += 1
            stand_ins[np.uint64(entry)] = seen[original]


@inline
def _zero(values: np.ndarray, count: int) -> None:
    for index in range(count):
        values[index] = 0
