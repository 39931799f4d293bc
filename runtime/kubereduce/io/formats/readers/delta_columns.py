"""A file of a Delta table, with the table's columns. It may lack later ones, or have other names or narrower types."""

import pyarrow as pa

from kubereduce.io.formats.columns import wanted_columns
from kubereduce.io.formats.listing import InputFile
from kubereduce.io.formats.parsed import Reading


class DeltaColumns:
    def __init__(self, file: InputFile, names: list[str], reading: Reading) -> None:
        """`names` are those of the file's own columns."""
        assert file.schemas
        stored, shown = (pa.ipc.read_schema(pa.py_buffer(schema)) for schema in file.schemas)
        positions = list(map(shown.get_field_index, wanted_columns(file, shown.names, reading)))
        present = {name.lower(): name for name in names}  # Delta takes no notice of case.
        self._sources = [(present.get(stored[at].name.lower()), stored[at].type) for at in positions]
        self._schema = pa.schema([shown[at] for at in positions])
        self.to_read = [name for name, _ in self._sources if name is not None]

    def of(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = [
            pa.nulls(batch.num_rows, field.type) if name is None else batch[name].cast(kind).view(field.type)
            for (name, kind), field in zip(self._sources, self._schema, strict=True)
        ]
        return pa.record_batch(columns, schema=self._schema) if columns else batch
