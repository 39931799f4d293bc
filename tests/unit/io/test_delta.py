"""Delta tables give their current rows, and Iceberg and Hudi tables are refused."""

import json
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from operator import itemgetter
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from kubereduce.base.errors import InputError, UsageError
from kubereduce.io import formats
from tests.support.files import LOCAL, frames, records, save

CURRENT = [{"day": "a", "id": 1, "n": 10}, {"day": "a", "id": 2, "n": 25}, {"day": "b", "id": 4, "n": 40}]


def rows_of(path, **options):
    rows = records(path, **options)
    assert [row for frame in frames(path, **options) for row in frame.to_dicts()] == rows
    return sorted(rows, key=itemgetter("id"))


def commit(table, *actions):
    version = DeltaTable(table).version() + 1
    save(table / f"_delta_log/{version:020}.json", "".join(json.dumps(action) + "\n" for action in actions))


def logged(table, kind):
    lines = (table / f"_delta_log/{0:020}.json").read_text().splitlines()
    return next(action[kind] for action in map(json.loads, lines) if kind in action)


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lake")
    rows = pa.table({"day": list("aabb"), "id": [1, 2, 3, 4], "n": [10, 20, 30, 40]})
    write_deltalake(folder / "sales", rows, partition_by=["day"])
    table = DeltaTable(folder / "sales")
    table.update(new_values={"n": 25}, predicate="id = 2")
    table.create_checkpoint()
    table.delete("id = 3")
    save(folder / "sales/notes.txt", "no row\n")
    return folder


@pytest.mark.parametrize("path", ["sales", "", "*", "**/*.parquet", "sales/day=*/", "sales/*/part-*", "s*/day={a,b}"])
def test_only_current_rows_however_the_table_is_reached(lake, path):
    assert repr(rows_of(f"{lake}/{path}")) == repr(CURRENT)


def test_one_partition_and_single_files(lake):
    assert rows_of(lake / "sales/day=a") == rows_of(f"{lake}/sales/day=a/*.parquet") == CURRENT[:2]
    assert rows_of(DeltaTable(lake / "sales").file_uris()) == CURRENT
    with pytest.raises(InputError, match="not a current file of the Delta table"):
        records(list(lake.glob("sales/*/*.parquet")))
    assert len(records(f"{lake}/sales/*/*.parquet", format="files")) == 4


@pytest.mark.parametrize("path", ["sales", "", "sales/*/*.parquet"])
def test_where_and_select(lake, path):
    where = formats.Where(lambda p: p["day"] == "b")
    [file] = formats.list_input(LOCAL, [f"{lake}/{path}"], formats.ReadOptions(), where)
    assert "day=b" in file.name
    assert repr(rows_of(f"{lake}/{path}", select="id,day")[0]) == repr({"id": 1, "day": "a"})


def test_partition_columns_have_the_types_of_the_log(tmp_path):
    values = {"k": "007 a/%41é", "d": date(2025, 1, 1), "t": datetime(2025, 1, 1, 3, tzinfo=UTC), "ok": True}
    rows = [{"id": 1, **values, "p": Decimal("1.50"), "n": 3}, {"id": 2, **dict.fromkeys([*values, "p", "n"])}]
    table = pa.Table.from_pylist(rows)
    write_deltalake(tmp_path, table.set_column(6, "n", table["n"].cast(pa.int16())), partition_by=[*values, "p", "n"])
    assert rows_of(tmp_path) == rows
    assert {str(frame.schema["n"]) for frame in frames(tmp_path)} == {"Int16"}


def test_older_files_get_the_columns_that_were_added(tmp_path):
    write_deltalake(tmp_path, pa.table({"id": [1], "s": [{"a": 1}]}))
    write_deltalake(
        tmp_path, pa.table({"id": [2], "s": [{"a": 2, "b": "x"}], "new": [0.5]}), mode="append", schema_mode="merge"
    )
    assert rows_of(tmp_path) == DeltaTable(tmp_path).to_pyarrow_dataset().to_table().sort_by("id").to_pylist()
    assert rows_of(tmp_path)[0] == {"id": 1, "s": {"a": 1, "b": None}, "new": None}
    assert sorted(map(str, records(tmp_path, select="new"))) == ["{'new': 0.5}", "{'new': None}"]


def test_column_mapping_with_a_renamed_column(tmp_path):
    rows = [{"id": number, "k": "a", "s": {"items": [{"x": number}]} if number else None} for number in range(40)]
    write_deltalake(
        tmp_path, pa.Table.from_pylist(rows), partition_by=["k"], configuration={"delta.columnMapping.mode": "name"}
    )
    assert rows_of(tmp_path) == rows
    metadata = logged(tmp_path, "metaData")
    commit(tmp_path, {"metaData": metadata | {"schemaString": metadata["schemaString"].replace('"x"', '"y"')}})
    assert rows_of(tmp_path, select="id,s")[1] == {"id": 1, "s": {"items": [{"y": 1}]}}
    assert rows_of(f"{tmp_path}/*/*.parquet") == rows_of(DeltaTable(tmp_path).file_uris())


@pytest.mark.parametrize(
    "vector",
    [
        {"storageType": "i", "pathOrInlineDv": "^Bg9^0rr910000000000iXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L"},
        {"storageType": "u", "pathOrInlineDv": "ab^-aqEH.-t@S}K{vb[*k^", "offset": 1},
    ],
)
def test_deletion_vectors_are_refused_once_there_is_one(tmp_path, vector):
    write_deltalake(tmp_path, pa.table({"id": range(30)}), configuration={"delta.enableDeletionVectors": "true"})
    assert len(rows_of(tmp_path)) == 30
    added = logged(tmp_path, "add")
    removed = {"remove": {"path": added["path"], "dataChange": True}}
    commit(tmp_path, removed, {"add": added | {"deletionVector": vector | {"sizeInBytes": 44, "cardinality": 6}}})
    with pytest.raises(InputError, match="uses deletion vectors"):
        records(tmp_path)


@pytest.fixture
def small(tmp_path):
    write_deltalake(tmp_path, pa.table({"id": [1]}))
    return tmp_path


def test_an_unknown_feature_is_refused_by_name(small):
    features = {"readerFeatures": ["variantType"], "writerFeatures": ["variantType"]}
    commit(small, {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}})
    with pytest.raises(InputError, match="variantType"):
        records(small)


def test_a_shallow_clone_is_refused(small):
    commit(small, {"add": logged(small, "add") | {"path": "file:///elsewhere/a.parquet"}})
    with pytest.raises(InputError, match="shallow clone"):
        records(small)


def test_an_emptied_table_is_an_empty_input(small):
    DeltaTable(small).delete()
    assert records(small) == []


def test_a_missing_file_and_a_damaged_log_are_named(small):
    next(small.glob("*.parquet")).unlink()
    with pytest.raises(InputError, match=r"is missing, though .*_delta_log lists it"):
        records(small)
    save(small / f"_delta_log/{1:020}.json", '{"add": {"pa')
    with pytest.raises(InputError, match=f"the log of the Delta table {small} cannot be read"):
        records(small)


def test_without_the_library_the_error_has_the_command(lake, monkeypatch):
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(UsageError, match=r"is a Delta table.*pip install deltalake"):
        records(lake)
    assert records(f"{lake}/**/*.txt") == ["no row"]


@pytest.mark.parametrize(
    ("name", "data", "marks"),
    [
        ("Iceberg", "t/data/day=1/00000-0-a.parquet", ["t/metadata/v1.metadata.json"]),
        ("Iceberg", "t/data/day=1/00000-0-a.parquet", [f"t/metadata/00001-{UUID(int=1)}.metadata.json"]),
        (
            "Hudi",
            "t/2025/01/a-0_0-1-0_20250101000000000.parquet",
            ["t/.hoodie/a", "t/2025/01/.hoodie_partition_metadata"],
        ),
    ],
)
@pytest.mark.parametrize("path", ["t", "", "t/*/*/*.parquet", "FOLDER", "FILE"])
def test_iceberg_and_hudi_are_refused_by_name(tmp_path, name, data, marks, path):
    pq.write_table(pa.table({"id": [1]}), file := save(tmp_path / data, ""))
    path = {"FOLDER": file.parent, "FILE": file}.get(path, f"{tmp_path}/{path}")
    assert [row["id"] for row in records(path)] == [1]
    for mark in marks:
        save(tmp_path / mark, "{}")
    with pytest.raises(InputError, match=f"Apache {name} table"):
        records(path)
