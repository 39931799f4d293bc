"""The store that a command's flags name."""

from msgspec.structs import replace

from kubereduce.cli.parsing import Arguments
from kubereduce.io.storage import StorageConfig


def storage_config(args: Arguments, base: StorageConfig | None = None) -> StorageConfig:
    """Each flag sets the field of its name. A bucket takes the place of its namesake."""
    base = base or StorageConfig()
    config = replace(base, **args.given(*StorageConfig.__struct_fields__))
    return replace(config, buckets=tuple({each.name: each for each in (*base.buckets, *config.buckets)}.values()))
