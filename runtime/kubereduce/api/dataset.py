"""The public operations on datasets.

Transformations only extend a plan. Actions, which are `cache` and all that return no dataset, run it. Every function is
captured as it stands at the call that takes it.
"""

from __future__ import annotations

import numbers
import operator
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, Unpack, overload

from kubereduce.api import tables, verbs
from kubereduce.api.arguments import (
    CallOptions,
    checked_calls,
    how_many,
    require_callable,
    require_mapper,
    require_plain_function,
    whole,
)
from kubereduce.api.labels import label_for, label_here, label_of
from kubereduce.base.errors import KubereduceError, ProgramError
from kubereduce.engine.planning import plan
from kubereduce.engine.settings import MAX_PARTITIONS
from kubereduce.pairs.operations import Folding, Grouping, earlier
from kubereduce.pairs.rows import brief
from kubereduce.pairs.values import snapshot

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa

    FrameMapper = Callable[[pl.DataFrame], pl.DataFrame | pl.LazyFrame | None]

K = TypeVar("K")
V = TypeVar("V")
K2 = TypeVar("K2")
V2 = TypeVar("V2")
K3 = TypeVar("K3")
V3 = TypeVar("V3")
A = TypeVar("A")
Pairs = Iterable[tuple[K, V]] | None
Mapper = Callable[[K, V], Pairs[K2, V2]]
AnyMapper = Callable[[K, V], Pairs[K2, V2] | Awaitable[Pairs[K2, V2]] | AsyncIterable[tuple[K2, V2]]]
Reducer = Callable[[K, Iterator[V]], Iterable[tuple[K2, V2]] | None]

_JOINS = {"inner": (False, False), "left": (True, False), "right": (False, True), "outer": (True, True)}
_FILTERING_JOINS = {"semi": ("inner", verbs.matched), "anti": ("left", verbs.unmatched)}


class Dataset(Generic[K, V]):
    """An ordered sequence of `(key, value)` pairs. Unless cached, it is recomputed at each use."""

    def __init__(self, engine: plan.Actions, node: plan.Node) -> None:
        self._engine = engine
        self._node = node

    @overload
    def map(self, fn: AnyMapper[K, V, K2, V2], **calls: Unpack[CallOptions]) -> Dataset[K2, V2]: ...

    @overload
    def map(self, fn: Callable[[], AnyMapper[K, V, K2, V2]], **calls: Unpack[CallOptions]) -> Dataset[K2, V2]: ...

    def map(
        self,
        fn: Callable[..., Any],
        *,
        max_errors: int = 0,
        errors_to: str | None = None,
        concurrency: int = 1,
        retries: int = 0,
        reuse: bool = True,
    ) -> Dataset[Any, Any]:
        """`fn(key, value)` yields pairs, or returns a list of them or None. Costs one call a pair, and no shuffle.

        It may be an `async def`, or a class, which each worker builds once. A worker makes `concurrency` calls at a
        time, and the pairs keep their order. A record on which it raises is tried `retries` more times, and then up to
        `max_errors` such records are set aside, in the folder `errors_to` of the output.
        """
        calls = checked_calls(max_errors, errors_to, concurrency, retries)
        require_mapper(fn)
        mapped = self._then(plan.Transform, label_of(fn), "map", self._engine.capture_mapper(fn, reuse), calls)
        if calls and (calls.max_errors or calls.keeps_failed):
            self._engine.tolerate(mapped._node, calls.max_errors, errors_to)
        return mapped

    def map_partitions(
        self, fn: Callable[[Iterator[tuple[K, V]]], Iterable[tuple[K2, V2]] | None], *, reuse: bool = True
    ) -> Dataset[K2, V2]:
        """`fn(pairs)` yields pairs. Costs one call a task, so it suits set-up and tear-down. No shuffle."""
        require_callable(fn=fn)
        return self._then(plan.Transform, label_of(fn), "map_partitions", self._engine.capture(fn, reuse))

    def map_batches(
        self,
        fn: FrameMapper | Callable[[], FrameMapper],
        schema: Mapping[str, Any] | Literal["file"] | None = None,
        *,
        batch_size: int | None = None,
        reuse: bool = True,
    ) -> Dataset[Any, Any]:
        """`fn(frame)` returns a frame with the columns `key` and `value`. Costs one call for a few MiB of input.

        Text arrives as the column `line`, a table as its own columns, and pairs as `key` and `value`. Every frame has
        the same schema. For JSON and for pairs, finding it costs a pass, which `schema` saves by giving each column's
        Polars type. With `schema="file"`, files whose columns differ are not brought to one schema.
        `fn` may be a class, which each worker builds once. No frame has more than `batch_size` rows.
        """
        require_mapper(fn)
        rows = None if batch_size is None else whole("batch_size", batch_size, 1, 10**9)
        declared = None
        if isinstance(schema, Mapping) and schema and all(isinstance(name, str) for name in schema):
            declared = self._engine.capture(dict(schema))
        elif schema not in (None, "file"):
            raise ProgramError(
                f'schema must map the names of columns to their types, or be "file", not {brief(schema)}'
            )
        return self._then(
            plan.MapBatches, label_of(fn), self._engine.capture_mapper(fn, reuse), declared, schema == "file", rows
        )

    def filter(self, fn: Callable[[K, V], object], *, reuse: bool = True) -> Dataset[K, V]:
        """The pairs for which `fn(key, value)` is true. Costs what `map` does."""
        require_plain_function(fn=fn)
        return self._mapped(label_for("filter", fn), verbs.filtering(fn), reuse)

    def map_values(self, fn: Callable[[V], V2], *, reuse: bool = True) -> Dataset[K, V2]:
        """`(key, fn(value))` for each pair. Costs what `map` does."""
        require_plain_function(fn=fn)
        return self._mapped(label_for("map_values", fn), verbs.mapping_values(fn), reuse)

    def key_by(self, fn: Callable[[V], K2], *, reuse: bool = True) -> Dataset[K2, V]:
        """`(fn(value), value)` for each pair. Costs what `map` does."""
        require_plain_function(fn=fn)
        return self._mapped(label_for("key_by", fn), verbs.keying(fn), reuse)

    def sample(self, fraction: float, seed: int = 0) -> Dataset[K, V]:
        """Each pair with the chance `fraction`, in order. Its position and the seed decide, at any split size.

        Positions cost a pass: files are read twice, and pairs that have to be computed are stored first.
        """
        if isinstance(fraction, bool) or not isinstance(fraction, numbers.Real) or not 0 <= fraction <= 1:
            raise ProgramError(f"fraction must be a number from 0 to 1, not {brief(fraction)}")
        return self._then(plan.Sample, label_here("sample"), float(fraction), whole("seed", seed, 0, (1 << 63) - 1))

    def repartition(self, n: int) -> Dataset[K, V]:
        """The same pairs in the same order, in `n` even parts: so many tasks for the next step, or files for a write.

        Costs writing them to scratch storage once, and no sort.
        """
        return self._then(plan.Repartition, label_here("repartition"), whole("n", n, 1, MAX_PARTITIONS))

    @overload
    def map_reduce(
        self,
        mapper: Mapper[K, V, K2, V2],
        reducer: Reducer[K2, V2, K3, V3],
        combiner: Reducer[K2, V2, K2, V2] | None = None,
        sort_values: bool | Callable[[V2], Any] = False,
        partitions: int | None = None,
        partitioner: Callable[[K2, int], int] | None = None,
        *,
        reuse: bool = True,
    ) -> Dataset[K3, V3]: ...

    @overload
    def map_reduce(
        self,
        mapper: None,
        reducer: Reducer[K, V, K3, V3],
        combiner: Reducer[K, V, K, V] | None = None,
        sort_values: bool | Callable[[V], Any] = False,
        partitions: int | None = None,
        partitioner: Callable[[K, int], int] | None = None,
        *,
        reuse: bool = True,
    ) -> Dataset[K3, V3]: ...

    @overload
    def map_reduce(
        self,
        mapper: Mapper[K, V, K2, V2],
        reducer: None,
        combiner: Reducer[K2, V2, K2, V2] | None = None,
        sort_values: bool | Callable[[V2], Any] = False,
        partitions: int | None = None,
        partitioner: Callable[[K2, int], int] | None = None,
        *,
        reuse: bool = True,
    ) -> Dataset[K2, V2]: ...

    @overload
    def map_reduce(
        self,
        mapper: None,
        reducer: None,
        combiner: Reducer[K, V, K, V] | None = None,
        sort_values: bool | Callable[[V], Any] = False,
        partitions: int | None = None,
        partitioner: Callable[[K, int], int] | None = None,
        *,
        reuse: bool = True,
    ) -> Dataset[K, V]: ...

    def map_reduce(
        self,
        mapper: Mapper[K, V, Any, Any] | None,
        reducer: Reducer[Any, Any, Any, Any] | None,
        combiner: Reducer[Any, Any, Any, Any] | None = None,
        sort_values: bool | Callable[[Any], Any] = False,
        partitions: int | None = None,
        partitioner: Callable[[Any, int], int] | None = None,
        *,
        reuse: bool = True,
    ) -> Dataset[Any, Any]:
        """One round. Costs a shuffle of every mapped pair, or of what the combiner leaves.

        `reducer(key, values)` gets a key's values as a stream, in input order or stably sorted by `sort_values`.
        The combiner runs any number of times, and may not change the key. `partitioner(key, partitions)` returns a
        partition. A mapper or reducer of None passes pairs through.
        """
        optional = {"reducer": reducer, "combiner": combiner, "partitioner": partitioner}
        require_callable(**{name: function for name, function in optional.items() if function is not None})
        if not isinstance(sort_values, bool):
            require_callable(sort_values=sort_values)
        if partitions is not None:
            partitions = whole("partitions", partitions, 1, MAX_PARTITIONS)
        mapped: Dataset[Any, Any] = self if mapper is None else self.map(mapper, reuse=reuse)
        return mapped._shuffle(Grouping(reducer, combiner, sort_values, partitioner), partitions, reuse=reuse)

    def reduce_by_key(self, op: Callable[[V, V], V], *, reuse: bool = True) -> Dataset[K, V]:
        """One value a key. `op` must be associative, and may mutate its arguments.

        Costs a shuffle of about one value a key a task. `operator.add`, `min` and `max` on numbers run in columns.
        """
        require_callable(op=op)
        return self._shuffle(Folding(op), reuse=reuse)

    def fold_by_key(self, zero: V, op: Callable[[V, V], V], *, reuse: bool = True) -> Dataset[K, V]:
        """Like `reduce_by_key`, and at its cost, with a copy of `zero` applied once a key, on the left."""
        require_callable(op=op)
        return self._shuffle(Folding(op, (zero,)), reuse=reuse)

    def aggregate_by_key(
        self, zero: A, add: Callable[[A, V], A], merge: Callable[[A, A], A], *, reuse: bool = True
    ) -> Dataset[K, A]:
        """One accumulator a key, under the laws of `aggregate`. Costs a shuffle of about one a key a task."""
        require_callable(add=add, merge=merge)
        return self._shuffle(Folding(merge, (zero,), add), reuse=reuse)

    def count_by_key(self) -> Dataset[K, int]:
        """`(key, n)`. Costs a shuffle of one number a key a task."""
        label = label_here("count_by_key")
        return self._mapped(label, verbs.ones)._shuffle(Folding(operator.add), label=label)

    def group_by_key(self) -> Dataset[K, list[V]]:
        """`(key, its values in order)`. Costs a shuffle of every pair, and each list must fit in a worker's memory."""
        return self._shuffle(Grouping(verbs.listed), label=label_here("group_by_key"))

    def distinct(self) -> Dataset[K, V]:
        """The first of each set of equal pairs. Costs a shuffle of each task's distinct pairs, at twice their size."""
        label = label_here("distinct")
        firsts = self._mapped(label, verbs.keyed_by_pair)._shuffle(Folding(earlier), label=label)
        return firsts._mapped(label, verbs.under_own_key)

    def reduce(self, op: Callable[[V, V], V], *, reuse: bool = True) -> V:
        """All values as one, in order. `op` must be associative, and may mutate its arguments. Costs one pass."""
        require_callable(op=op)
        return self._fold(Folding(op), reuse)  # type: ignore[no-any-return]

    def fold(self, zero: V, op: Callable[[V, V], V], *, reuse: bool = True) -> V:
        """The left fold from a copy of `zero`, which is applied once. `op` must be associative. Costs one pass."""
        require_callable(op=op)
        return self._fold(Folding(op, (zero,)), reuse)  # type: ignore[no-any-return]

    def aggregate(self, zero: A, add: Callable[[A, V], A], merge: Callable[[A, A], A], *, reuse: bool = True) -> A:
        """All values in one accumulator. Costs one pass.

        `zero` must be neutral, and `add(a, x)` must equal `merge(a, add(zero, x))`. Both may mutate their arguments.
        """
        require_callable(add=add, merge=merge)
        return self._fold(Folding(merge, (zero,), add), reuse)  # type: ignore[no-any-return]

    @overload
    def join(self, other: Dataset[K, V2], how: Literal["inner"] = "inner") -> Dataset[K, tuple[V, V2]]: ...

    @overload
    def join(self, other: Dataset[K, V2], how: Literal["left"]) -> Dataset[K, tuple[V, V2 | None]]: ...

    @overload
    def join(self, other: Dataset[K, V2], how: Literal["right"]) -> Dataset[K, tuple[V | None, V2]]: ...

    @overload
    def join(self, other: Dataset[K, V2], how: Literal["outer"]) -> Dataset[K, tuple[V | None, V2 | None]]: ...

    @overload
    def join(self, other: Dataset[K, V2], how: Literal["semi", "anti"]) -> Dataset[K, V]: ...

    def join(self, other: Dataset[K, V2], how: str = "inner") -> Dataset[K, Any]:
        """`(key, (left, right))` for each match. A missing side is None, and None keys never match.

        Costs a shuffle of both sides, or none where one is small enough to send to every worker. "semi" and "anti" give
        the left pairs that have, or lack, a match. They first reduce the right side to its distinct keys.
        """
        if how not in (kinds := [*_JOINS, *_FILTERING_JOINS]):
            raise ProgramError(f"unknown join {brief(how)}: choose from {', '.join(kinds)}")
        label, right = label_here("join"), self._node_of(other)
        if how in _JOINS:
            return self._then(plan.Join, label, *_JOINS[how], parents=(self._node, right))
        how, choose = _FILTERING_JOINS[how]
        keys = other._mapped(label, verbs.ones)._shuffle(Folding(earlier), label=label)
        most = right.pairs if isinstance(right, plan.Cached) else None
        return self._then(plan.Join, label, *_JOINS[how], most, parents=(self._node, keys._node))._mapped(label, choose)

    def union(self, other: Dataset[K, V]) -> Dataset[K, V]:
        """These pairs, then the other's. Costs nothing."""
        sides = self._node, self._node_of(other)
        left, right = (side.parents if isinstance(side, plan.Union) else (side,) for side in sides)
        return self._then(plan.Union, "", parents=left + right)

    def sort_by_key(self, reverse: bool = False) -> Dataset[K, V]:
        """A stable total order, across part files too. Costs a shuffle of every pair."""
        return self._then(plan.Sort, label_here("sort_by_key"), bool(reverse))

    def cache(self) -> Dataset[K, V]:
        """Compute now, and keep the pairs for as long as the returned dataset is referred to.

        Costs writing them to scratch storage once. Workers also keep them in memory where there is room.
        """
        return Dataset(self._engine, self._engine.cache(self._node, label_here("cache")))

    def collect(self) -> list[tuple[K, V]]:
        """All pairs, in order. They must fit in the coordinator's memory."""
        return self._engine.collect(self._node, None, label_here("collect"))

    def take(self, n: int) -> list[tuple[K, V]]:
        """The first `n` pairs. Costs only the tasks it takes to find them, after any shuffle that they need."""
        n = how_many("take", n)
        return self._engine.collect(self._node, n, label_here("take")) if n else []

    def top(self, n: int, key: Callable[[V], Any] | None = None) -> list[tuple[K, V]]:
        """The `n` pairs with the largest values, or the largest `key(value)`: largest first, and of equals the earlier.

        What it ranks by must be a valid key, and ranks as keys sort. Costs one pass, and `n` pairs from each buffer.
        """
        n, label = how_many("top", n), label_here("top")
        if key is not None:
            require_plain_function(key=key)
        best = self._mapped(label, verbs.ranking(key))._then(plan.Sort, label, True, 1, n)
        try:
            return [pair for _, pair in self._engine.collect(best._node, n, label)] if n else []
        except ProgramError as error:
            if error.failure and label in error.failure.task and "cannot be a key" in str(error):
                raise ProgramError(f"top ranks by the value, or by what key= returns, and {error}") from None
            raise

    def show(self, n: int = 10) -> None:
        """Print the first `n` pairs as a table. Costs what `take` does."""
        n = how_many("show", n)
        pairs = self._engine.collect(self._node, n + 1, label_here("show"))
        print(tables.as_text(pairs[:n]) + ("\n..." if len(pairs) > n else ""))

    def to_polars(self) -> pl.DataFrame:
        """All pairs as `key` and `value`, typed as for `map_batches`. Costs one pass, and the coordinator's memory."""
        return tables.as_polars(self._engine.blocks(self._node, label_here("to_polars")))

    def to_pandas(self) -> pd.DataFrame:
        """Like `to_polars`, and at its cost. Tuples, lists and dicts are Python's objects."""
        tables.require_pandas()
        return tables.as_pandas(tables.as_polars(self._engine.blocks(self._node, label_here("to_pandas"))))

    def count(self) -> int:
        """The number of pairs. Costs one pass."""
        return self._engine.count(self._node, label_here("count"))

    def write(
        self,
        name: str | None = None,
        format: str | None = None,
        *,
        partition_by: str | Sequence[str] | None = None,
        schema: Mapping[str, Any] | pa.Schema | None = None,
        csv_guard: bool | None = None,
    ) -> None:
        """Write to the job's output, or to the folder `name` in it. Costs one pass now.

        Nothing is visible until `main` returns, and then all writes commit together. The columns of `partition_by`
        become folders such as `day=2025-01-01`. `schema` gives every column and its type, such as
        `{"id": "int32", "tags": list[str]}`. `csv_guard=False` leaves out the apostrophe that keeps a spreadsheet from
        running a cell. By default, the job's setting applies.
        """
        options = plan.WriteOptions(name, format, partition_by, schema, csv_guard)
        self._engine.write(self._node, options, label_here("write"))

    def __repr__(self) -> str:
        """Its plan. Nothing runs."""
        try:
            return self._engine.explain(self._node)
        except KubereduceError as error:
            return f"<Dataset: {error}>"

    def __reduce__(self) -> Any:
        raise TypeError("it refers to a dataset, which only main can use: join with it, or broadcast its collect()")

    def _then(
        self, kind: Callable[..., plan.Node], label: str, *fields: Any, parents: tuple[plan.Node, ...] = ()
    ) -> Dataset[Any, Any]:
        return Dataset(self._engine, kind(self._engine.next_id(), parents or (self._node,), *fields, label=label))

    def _mapped(self, label: str, mapper: verbs.Step, reuse: bool = True) -> Dataset[Any, Any]:
        return self._then(plan.Transform, label, "map", self._engine.capture(mapper, reuse))

    def _shuffle(
        self, operation: Grouping | Folding, partitions: int | None = None, label: str = "", reuse: bool = True
    ) -> Dataset[Any, Any]:
        """A verb gives its own `label`."""
        if isinstance(operation, Folding):
            label, combiner = label or label_of(operation.merge), label or label_of(operation.add or operation.merge)
        else:
            label = label or (label_of(operation.reducer) if operation.reducer else label_here("map_reduce"))
            combiner = label_of(operation.combiner) if operation.combiner else ""
        return self._then(plan.Shuffle, label, self._engine.capture(operation, reuse), partitions or 0, combiner)

    def _fold(self, folding: Folding, reuse: bool) -> Any:
        label = label_of(folding.add or folding.merge)
        if partials := self._engine.partials(self._node, self._engine.capture(folding, reuse), label):
            return folding.finish(partials)
        if folding.zero is None:
            raise ProgramError("reduce of an empty dataset has no value: use fold, which takes a zero")
        return snapshot(folding.zero[0])

    def _node_of(self, other: Dataset[Any, Any]) -> plan.Node:
        if not isinstance(other, Dataset) or other._engine is not self._engine:
            got = "one of another job" if isinstance(other, Dataset) else brief(other)
            raise ProgramError(f"expected a dataset of this job, but got {got}")
        return other._node
