"""How much of the table a worker is given at once. The tree does not depend on it."""

from dataclasses import dataclass

DEFAULT_MIB = 1024
INTERPRETER_MIB = 128
MIN_ROOM_MIB = 32
BLOCKS_IN_ROOM = 128  # A block grows as it is indexed, and is copied several times on its way to the cache.
MAX_BLOCK_BYTES = 1 << 24
BYTES_A_FINISHED_CELL = 112  # Half for the work, and half for the engine's cache and buffers.


@dataclass(frozen=True)
class Budget:
    block_bytes: int  # Of parsed rows that are joined, cached and counted together.
    finish_cells: int  # Of a subtree that one worker finishes.

    @classmethod
    def of(cls, worker_mib: int) -> "Budget":
        room = max(worker_mib - INTERPRETER_MIB, MIN_ROOM_MIB) << 20
        return cls(min(room // BLOCKS_IN_ROOM, MAX_BLOCK_BYTES), room // BYTES_A_FINISHED_CELL)
