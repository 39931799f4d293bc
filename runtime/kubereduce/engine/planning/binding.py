"""Gives a planned stage its pieces, once the stages that it needs have run."""

import hashlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

from kubereduce.capture.broadcast import Blob
from kubereduce.engine.planning import plan, ranges
from kubereduce.engine.planning.graph import Findings, Flow, Fusion, Operation, Reduce, Reread, Sampled, Scan
from kubereduce.engine.planning.pieces import Branch, Held, SourcePiece, Stretch, cached_branch, section_sizes, size_of
from kubereduce.engine.protocol import tasks
from kubereduce.io.storage.scratch import Extent, Stored

_FINDINGS = 1, 2  # The second section of what a survey stores.


@dataclass(frozen=True)
class Product:
    """What a stage has made."""

    by_flow: list[list[tasks.TaskResult]]  # The winners' results.
    held: Held
    is_merged: bool = False  # Whether it is a merge level's, with a flow for each band of partitions.

    @property
    def results(self) -> list[tasks.TaskResult]:
        return [result for results in self.by_flow for result in results]

    @property
    def pairs(self) -> int:
        return sum(result.pairs for result in self.results)


Products = Mapping[str, Product]  # By the key of the stage.
Sources = list[tuple[Callable[[], tasks.Source], int]]  # Each with its size.


def branch_of(flow: Flow, products: Products) -> Branch:
    branch = _pieces(flow, products)
    needs = list(branch.needs)
    steps = [_step(step, products, needs) for step in flow.steps]
    return replace(branch, steps=tuple(steps), needs=tuple(needs))


def parts_of(origin: Scan | Reread, products: Products) -> tuple[Held, ...]:
    if isinstance(origin, Reread):
        return (products[origin.stage].held,)
    assert isinstance(origin.node, plan.Cached)
    return origin.node.parts


def findings_of(origin: Findings, products: Products) -> list[Product]:
    """One for each task that found something else than those before it."""
    distinct: dict[bytes, Product] = {}
    for product in map(products.__getitem__, origin.stages):
        for result in product.results:
            if result.survey:
                distinct.setdefault(result.survey, Product([[result]], product.held))
    return list(distinct.values())


def pairs_piece(objects: list[Stored], *sections: int) -> SourcePiece:
    """The pickled pairs in these objects."""
    source = partial(tasks.ReadPairs, [stored.extent(*sections) for stored in objects])
    return SourcePiece(
        source, " ".join(stored.name for stored in objects).encode(), sum(stored.size for stored in objects)
    )


def _pieces(flow: Flow, products: Products) -> Branch:
    match origin := flow.origin:
        case Scan(node=plan.Input() as node):
            branch = node.branch()
            return branch.for_survey() if origin.for_survey and branch.for_survey else branch
        case Reread(flow=int(number)):
            product = products[origin.stage]
            return cached_branch(
                (product.held,), (result.stored for result in product.by_flow[number] if result.stored)
            )
        case Scan() | Reread():
            parts = parts_of(origin, products)
            return cached_branch(parts, (stored for held in parts for stored in held.objects))
        case Findings():  # A task merges them, since that takes Polars, which the coordinator does without.
            found = findings_of(origin, products)
            return Branch(
                [pairs_piece(list(map(_stored, found)), *_FINDINGS)], needs=tuple(each.held for each in found)
            )
        case Sampled():
            return _sampled(origin, _pieces(replace(flow, origin=origin.whole), products), products[origin.stages[0]])
        case Reduce():
            return _reduce_side(origin.node, [products[key] for key in origin.stages])


def _sampled(origin: Sampled, whole: Branch, counted: Product) -> Branch:
    def source(piece: SourcePiece, first: int) -> tasks.Source:
        inner = piece.source()
        assert isinstance(inner, tasks.ReadSplit | tasks.ReadPairs | tasks.ReadCache | tasks.ReadFrames)
        return tasks.ReadSample(inner, first, *terms)

    terms = origin.node.fraction, origin.node.seed
    counts = [result.pairs for result in counted.results if result.stored or isinstance(origin.whole, Scan)]
    pieces = [
        replace(piece, source=partial(source, piece, first), identity=piece.identity + b"%a" % [first, terms], split="")
        for piece, first in zip(whole.pieces, [0, *accumulate(counts)][:-1], strict=True)
    ]
    return replace(whole, pieces=pieces)


def _step(step: Operation | Fusion, products: Products, needs: list[Held | Blob]) -> tasks.Step:
    """Adds to `needs` what must stay alive while it runs."""
    if isinstance(step, Fusion):
        return tasks.Maps([_apply(each, needs) for each in step.operations])
    match node := step.node:
        case plan.Transform():
            return _apply(step, needs)
        case plan.MapBatches():
            frames = tasks.MapFrames(node.function.id, step.counter, by_file=node.by_file)
            if node.batch_size:
                frames = tasks.MapFewRows(frames.code, frames.counter, by_file=node.by_file, batch_size=node.batch_size)
            needs.append(node.function)
            if node.declared:
                frames.declared = node.declared.id
                needs.append(node.declared)
            if step.after and (survey := products[step.after]).results:
                frames.survey = _stored(survey).extent(*_FINDINGS)
                needs.append(survey.held)
            return frames
        case plan.BroadcastJoin():
            assert step.small
            needs += (parts := parts_of(step.small, products))
            extents = [stored.extent() for held in parts for stored in held.objects]
            return tasks.Lookup(extents, node.small_is_left, node.keep_large, str(node.id))


def _apply(operation: Operation, needs: list[Held | Blob]) -> tasks.Apply:
    node = operation.node
    assert isinstance(node, plan.Transform)
    needs.append(node.function)
    fields = node.how, node.function.id, operation.counter
    return tasks.ApplyWith(*fields, node.calls) if node.calls else tasks.Apply(*fields)


def _reduce_side(node: plan.Exchange, products: list[Product]) -> Branch:
    sides = [product.held for product in products]
    count = node.partitions
    match node:
        case plan.Sort():
            variant = f"sort {count}"
            sources = _ranges(count, products[0], node.descending)
        case plan.Repartition():
            variant = f"slices {count}"
            sources = _slices(count, products[0])
        case plan.Shuffle():
            variant = node.operation.id
            sources = _partitions(count, products, partial(tasks.ReadGroups, code=variant, counter=str(node.id)))
        case plan.Join():
            variant = f"{node.keep_left} {node.keep_right}"
            read = partial(tasks.ReadJoin, keep_left=node.keep_left, keep_right=node.keep_right, join=str(node.id))
            sources = _partitions(count, products, read)
    names = [[stored.name for stored in held.objects] for held in sides]
    identity = hashlib.sha256(repr((names, variant)).encode()).digest()[:12]
    pieces = [
        SourcePiece(source, identity + b"%d" % index, size, "reduce") for index, (source, size) in enumerate(sources)
    ]
    return Branch(pieces, needs=(*sides, *([node.operation] if isinstance(node, plan.Shuffle) else [])))


class _Partition(NamedTuple):
    objects: list[Stored]
    section: int  # In each of them.
    size: int

    def extents(self) -> list[Extent]:
        extents = (stored.extent(self.section, self.section + 1) for stored in self.objects)
        return [extent for extent in extents if extent.start < extent.end]


def _partitions_of(product: Product, count: int) -> list[_Partition]:
    bands = [(product.held.objects, count)]
    if product.is_merged:
        stored = ([result.stored for result in results if result.stored] for results in product.by_flow)
        bands = [(objects, len(objects[0].bounds) - 1) for objects in stored]
    return [_Partition(band[0], *each) for band in bands for each in enumerate(section_sizes(*band))]


def _partitions(count: int, sides: list[Product], read: Callable[..., tasks.Source]) -> Sources:
    """`read` is given a partition's extents on each side."""

    def source(*partition: _Partition) -> tasks.Source:
        return read(*(side.extents() for side in partition))

    partitions = zip(*(_partitions_of(side, count) for side in sides), strict=True)
    return [(partial(source, *each), sum(side.size for side in each)) for each in partitions]


def _ranges(count: int, product: Product, descending: bool) -> Sources:
    def source(stretches: list[Stretch], low: tasks.Bound | None, high: tasks.Bound | None) -> tasks.Source:
        return tasks.ReadRange([stretch.sections() for stretch in stretches], low, high, descending)

    def whole(extents: list[Extent]) -> tasks.Source:
        sections = [tasks.Sections(extent, 0, [extent.end - extent.start]) for extent in extents]
        return tasks.ReadRange(sections, None, None, descending)

    if product.is_merged:
        return _partitions(count, [product], whole)
    bounds = ranges.bounds_of(product.results, count)
    divided = zip(ranges.divide(product.results, bounds), pairwise([None, *bounds, None]), strict=True)
    return [(partial(source, stretches, *edges), size_of(stretches)) for stretches, edges in divided]


def _slices(count: int, product: Product) -> Sources:
    """Of nearly equal length. Neighbours both read the section in which they meet."""
    sections = [
        (result.stored, at) for result in product.results if result.stored for at in range(len(result.lengths or ()))
    ]
    starts = [0, *accumulate(length for result in product.results for length in result.lengths or ())]
    sources: Sources = []
    for start, stop in pairwise(-(-starts[-1] * number // count) for number in range(count + 1)):
        first = bisect_right(starts, start) - 1
        stretches: list[Stretch] = []
        for stored, at in sections[first : bisect_left(starts, stop)] if start < stop else ():
            if stretches and stretches[-1].stored is stored:
                stretches[-1].stop += 1
            else:
                stretches.append(Stretch(stored, at, at + 1))
        extents = [each.stored.extent(each.first, each.stop) for each in stretches]
        size = size_of(stretches) * (stop - start) // (starts[bisect_left(starts, stop)] - starts[first] or 1)
        sources.append((partial(tasks.ReadSlice, extents, start - starts[first], stop - start), size))
    return sources


def _stored(product: Product) -> Stored:
    [result] = product.results
    assert result.stored
    return result.stored
