"""How `map_batches` comes by one schema for a whole dataset, at the least cost and with nothing computed twice.

Text and a single table have one already. Several tables are surveyed by their first rows, and other stored data by all
of its rows. Pairs that have to be computed are stored as they are surveyed, and the function then reads them back.
"""

from functools import partial
from itertools import islice
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from kubereduce.capture.broadcast import Blob
from kubereduce.engine.actions.stages import Stages
from kubereduce.engine.planning import plan
from kubereduce.engine.planning.pieces import Branch, Held, Input, Piece, cached_branch
from kubereduce.engine.protocol import tasks
from kubereduce.engine.protocol.tasks import TaskResult
from kubereduce.io.storage.scratch import Stored

_FINDINGS = 1, 2  # The second section of what a survey stores.


class Schemas:
    def __init__(self, stages: Stages) -> None:
        self._stages = stages
        self._known: WeakKeyDictionary[plan.Node, dict[bool, tuple[Stored, Held] | None]] = WeakKeyDictionary()

    def apply(self, node: plan.MapBatches, branches: list[Branch]) -> list[Branch]:
        """The branches of the node's parent, followed by its function."""
        [parent] = node.parents
        step = tasks.MapFrames(node.function.id, "", node.declared.id if node.declared else None, by_file=node.by_file)
        needs: list[Held | Blob] = [node.function, node.declared] if node.declared else [node.function]
        if not (node.declared or _has_one_schema(parent, node.by_file)):
            known = self._known.setdefault(parent, {}) if all(map(_is_stored, branches)) else {}
            if node.by_file not in known:
                branches, known[node.by_file] = self._survey(
                    branches, node.by_file, isinstance(parent, plan.MapBatches)
                )
            if found := known[node.by_file]:
                step = replace(step, survey=found[0].extent(*_FINDINGS))
                needs.append(found[1])
        return [
            branch.then(replace(step, counter=f"{node.id}.{number}"), *needs) for number, branch in enumerate(branches)
        ]

    def _survey(
        self, branches: list[Branch], by_file: bool, of_frames: bool
    ) -> tuple[list[Branch], tuple[Stored, Held] | None]:
        """Branches that give the same pairs without computing them, and the findings, unless there are no pairs."""
        surveyed = [branch.for_survey() if branch.for_survey and not branch.steps else branch for branch in branches]
        outcomes = {}
        for is_stored in sorted(set(map(_is_stored, branches))):
            alike = [branch for branch in surveyed if _is_stored(branch) == is_stored]
            results = self._stages.run(
                "schema", alike, tasks.Survey("drop" if is_stored else "keep", by_file, of_frames)
            )
            outcomes[is_stored] = iter(results), self._stages.hold(result.stored for result in results)
        ready = []
        findings: dict[bytes, tuple[Stored, Held]] = {}
        for branch, read in zip(branches, surveyed, strict=True):
            rest, held = outcomes[_is_stored(branch)]
            results = list(islice(rest, len(read.pieces)))
            ready.append(branch if _is_stored(branch) else cached_branch(held, map(_stored, results)))
            for result in results:
                if result.survey:
                    findings.setdefault(result.survey, (_stored(result), held))
        return ready, self._merged(list(findings.values()), by_file) if findings else None

    def _merged(self, findings: list[tuple[Stored, Held]], by_file: bool) -> tuple[Stored, Held]:
        """A task merges them, since that takes Polars, which the coordinator does without."""
        if len(findings) == 1:
            return findings[0]
        source = partial(tasks.ReadPairs, [stored.extent(*_FINDINGS) for stored, _ in findings])
        piece = Piece(source, " ".join(stored.name for stored, _ in findings).encode(), 0)
        branch = Branch([piece], needs=tuple({held for _, held in findings}))
        [result] = self._stages.run("schema", [branch], tasks.Survey("merge", by_file))
        return _stored(result), self._stages.hold([result.stored])


def _has_one_schema(node: plan.Node, by_file: bool) -> bool:
    return isinstance(node, Input) and (node.typing == "one" or (by_file and node.typing == "by file"))


def _is_stored(branch: Branch) -> bool:
    return not branch.steps and all(piece.role == "map" for piece in branch.pieces)


def _stored(result: TaskResult) -> Stored:
    assert result.stored
    return result.stored
