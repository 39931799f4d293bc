"""Default split sizes and partition counts.

The partition count decides the order of a round's output, so it depends only on facts that are the same in every run:
the bytes of the inputs, and the number of pairs in cached datasets.
"""

import math
from collections.abc import Collection, Iterable

from kubereduce.base.errors import UsageError
from kubereduce.base.sizes import KIB, MIB
from kubereduce.engine.planning.plan import Cached, Input, Node

MAX_TASKS = 1_000_000
PAIR_BYTES = 32
_MIN_SPLIT, _MAX_SPLIT = 256 * KIB, 64 * MIB
_MAX_DEFAULT_PARTITIONS = 4096
_MAX_DEFAULT_SPLITS = 4096  # A shuffle's requests grow with the number of splits, even with a merge level.


def require_few_enough(count: int) -> None:
    if count > MAX_TASKS:
        raise UsageError(
            f"a round would have {count:,} tasks, and the limit is {MAX_TASKS:,}: use larger splits "
            "(--split-size, or split_size where the read sets its own), fewer partitions, or fewer datasets in a union"
        )


def split_size(data_bytes: int, slots: int) -> int:
    """The same number of splits for each slot, and a second one as soon as that is worth its overhead."""
    share = data_bytes / slots
    waves = max(math.ceil(share / _MAX_SPLIT), 2 if share > _MAX_SPLIT / 4 else 1)
    waves = min(waves, max(_MAX_DEFAULT_SPLITS // slots, 1))
    return max(math.ceil(share / waves), _MIN_SPLIT)


def partitions(size: int) -> int:
    """A power of two: 1 up to a MiB, 16 at 200 MiB, and one for each 64 MiB from 4 GiB on."""
    mebibytes = size / MIB
    wanted = max(math.sqrt(mebibytes), mebibytes / 64, 1)
    return min(1 << math.ceil(math.log2(wanted)), _MAX_DEFAULT_PARTITIONS)


def size_of(leaves: Collection[Node]) -> int:
    """Each input counts once, so that a loop which joins a dataset to its own descendants does not inflate it."""
    cached = sum(PAIR_BYTES * leaf.pairs for leaf in leaves if isinstance(leaf, Cached))
    return max(sum(origins(leaves).values()), cached)


def origins(nodes: Iterable[Node]) -> dict[int, int]:
    sizes: dict[int, int] = {}
    for node in nodes:
        sizes |= node.origins if isinstance(node, Cached) else {node.id: node.size} if isinstance(node, Input) else {}
    return sizes
