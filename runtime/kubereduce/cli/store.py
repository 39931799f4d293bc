"""The store that a command's flags name."""

from msgspec.structs import replace

from kubereduce.cli.parsing import Arguments
from kubereduce.io.storage import StorageConfig


def storage_config(args: Arguments, base: StorageConfig | None = None) -> StorageConfig:
    """Each flag sets the field of its name."""
    return replace(base or StorageConfig(), **args.given(*StorageConfig.__struct_fields__))
