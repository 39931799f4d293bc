"""The key that seals what this user's jobs keep. Whoever has it, and can write to the folder, can run code in them."""

import os
from pathlib import Path

from kubereduce.base.cache import cache_folder
from kubereduce.base.errors import UsageError

VARIABLE = "KUBEREDUCE_REUSE_KEY"
_LEAST_BYTES = 32


def reuse_key(folder: str) -> bytes:
    if given := os.environb.get(VARIABLE.encode()):
        if len(given) < _LEAST_BYTES:
            raise UsageError(
                f"{VARIABLE} needs at least {_LEAST_BYTES} characters: make it with `openssl rand -hex 32`"
            )
        return given
    path = cache_folder() / "reuse.key"
    if path.resolve().is_relative_to(Path(folder).resolve()):
        raise UsageError(f"the reuse folder {folder} would hold its own key, {path}: choose another folder")
    try:
        if not path.exists():
            _create(path)
        status, key = path.stat(), path.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot keep the key for reuse in {path}: {error.strerror}. Set {VARIABLE}") from None
    if status.st_uid != os.geteuid() or status.st_mode & 0o077 or len(key) < _LEAST_BYTES:
        raise UsageError(f"{path}, the key for reuse, is damaged or open to others: delete it, and a new one is made")
    return key


def _create(path: Path) -> None:
    """Of jobs that race, all get the same."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}-{os.urandom(6).hex()}")
    with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as target:
        try:
            target.write(os.urandom(32).hex().encode())
            target.flush()
            os.fsync(target.fileno())
            os.link(draft, path)
        except FileExistsError:
            pass
        finally:
            draft.unlink()
