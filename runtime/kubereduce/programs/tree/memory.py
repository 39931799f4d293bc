"""How much of the table a worker is given at once. The tree does not depend on it."""

from dataclasses import dataclass

INTERPRETER_BYTES = 128 << 20
MIN_ROOM_BYTES = 32 << 20
BLOCKS_IN_ROOM = 128  # A block grows as it is indexed, and is copied several times on its way to the cache.
MAX_BLOCK_BYTES = 1 << 24
BYTES_A_FINISHED_CELL = 112  # Half for the work, and half for the engine's cache and buffers.


@dataclass(frozen=True)
class Budget:
    block_bytes: int  # Of parsed rows that are joined, cached and counted together.
    finish_cells: int  # Of a subtree that one worker finishes.

    @classmethod
    def of(cls, worker_bytes: int) -> "Budget":
        room = max(worker_bytes - INTERPRETER_BYTES, MIN_ROOM_BYTES)
        return cls(min(room // BLOCKS_IN_ROOM, MAX_BLOCK_BYTES), room // BYTES_A_FINISHED_CELL)
