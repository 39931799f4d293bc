"""Archives and table files, as bytes."""

import gzip
import io
import tarfile
import zipfile

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import orc

_AVRO_TYPES = {pa.int64(): "long", pa.string(): "string", pa.float64(): "double"}


def tar_of(members, compression="", format=tarfile.PAX_FORMAT):
    """Members are pairs of a name and bytes, or TarInfo objects."""
    with tarfile.open(fileobj=(data := io.BytesIO()), mode=f"w:{compression}", format=format) as archive:
        for member in members.items() if isinstance(members, dict) else members:
            info, content = (
                (member, b"") if isinstance(member, tarfile.TarInfo) else (tarfile.TarInfo(member[0]), member[1])
            )
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return data.getvalue()


def zip_of(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name) if isinstance(name, str) else name, content, method)
    return data.getvalue()


def avro_of(schema, records, **settings):
    fastavro.writer(data := io.BytesIO(), schema, records, sync_marker=b"0123456789abcdef", **settings)
    return data.getvalue()


def avro_record(**fields):
    return {"type": "record", "name": "Row", "fields": [{"name": name, "type": kind} for name, kind in fields.items()]}


def table_of(extension, table, part_rows=1000):
    """The table in the format of that extension, in parts of about so many rows."""
    data = io.BytesIO()
    if extension.endswith(".gz"):
        return gzip.compress(table_of(extension.removesuffix(".gz"), table, part_rows), 1, mtime=0)
    if extension == "avro":
        schema = avro_record(**{field.name: ["null", _AVRO_TYPES[field.type]] for field in table.schema})
        return avro_of(schema, table.to_pylist(), sync_interval=table.nbytes * part_rows // (2 * len(table) + 1))
    if extension == "parquet":
        pq.write_table(table, data, row_group_size=part_rows)
    elif extension == "orc":
        orc.write_table(table, data, batch_size=part_rows, stripe_size=1)
    else:
        with (pa.ipc.new_stream if extension == "arrows" else pa.ipc.new_file)(data, table.schema) as writer:
            writer.write_table(table, part_rows)
    return data.getvalue()
