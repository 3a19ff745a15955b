"""Reading and writing shards, the numbered files of results, as JSON lines or Parquet."""

from __future__ import annotations

import json
import re
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, Literal

from gpudetect.archives.index import from_blob, to_blob
from gpudetect.archives.items import Done
from gpudetect.io.errors import OutputError

ShardFormat = Literal["jsonl", "parquet"]
Record = dict[str, Any]

SHARD_NAME = re.compile(
    r"(?P<group>part|errors|errors-temporary)-(?P<number>\d+)\.(?P<format>jsonl|parquet)"
)
_INPUTS_PER_CHUNK = 1000


def write(file: BinaryIO, form: ShardFormat, inputs: Sequence[Done]) -> None:
    """Write the records of these inputs to an open shard."""
    if form == "jsonl":
        file.writelines(done.lines.encode() for done in inputs)
        return
    import pyarrow as pa
    import pyarrow.parquet as pq

    box = pa.struct([("quad", pa.list_(pa.list_(pa.float64()))), ("score", pa.float64())])
    schema = pa.schema(
        [("source", pa.string())]
        + [(name, pa.int32()) for name in ("page", "width", "height")]
        + [("detections", pa.list_(box)), ("error", pa.string()), ("raw_source", pa.binary())]
    )
    batches = []
    for start in range(0, len(inputs), _INPUTS_PER_CHUNK):
        lines = "".join(done.lines for done in inputs[start : start + _INPUTS_PER_CHUNK])
        rows = [_parquet_row(json.loads(line)) for line in lines.splitlines()]
        batches.append(pa.RecordBatch.from_pylist(rows, schema))
    pq.write_table(pa.Table.from_batches(batches), file, compression="zstd")


def read(shard: Path) -> Iterator[Done]:
    """Yield each record's name, counts and error, for the index. ``lines`` is left empty."""
    try:
        for record in _read_records(shard):
            error, with_text = record.get("error"), bool(record.get("detections"))
            yield Done(record["source"], "", error is None, with_text, error)
    except (ValueError, KeyError, AttributeError) as error:
        raise OutputError(
            f"{shard}: is damaged: delete it, and its inputs will be done again"
        ) from error


def read_without(shard: Path, names: Container[str]) -> list[Done]:
    """Return a shard's records for `write`, except those of the named inputs."""
    return [
        Done(record["source"], json.dumps(record) + "\n", 0, 0, record.get("error"))
        for record in _read_records(shard)
        if record["source"] not in names
    ]


def _read_records(shard: Path) -> Iterator[Record]:
    return _read_parquet(shard) if shard.suffix == ".parquet" else _read_jsonl(shard)


def _read_jsonl(shard: Path) -> Iterator[Record]:
    with shard.open("rb") as file:
        yield from map(json.loads, file)


def _read_parquet(shard: Path) -> Iterator[Record]:
    import pyarrow.parquet as pq

    with shard.open("rb") as file:
        for batch in pq.ParquetFile(file).iter_batches(_INPUTS_PER_CHUNK):
            for row in batch.to_pylist():
                raw = row.pop("raw_source")
                yield row | {"source": from_blob(raw)} if raw else row


def _parquet_row(record: Record) -> Record:
    """Convert a record to a Parquet row, whose strings must be valid Unicode.

    A name that is not valid is escaped, and its bytes are kept in ``raw_source``.
    """
    row = record | {
        field: record[field].encode(errors="backslashreplace").decode()
        for field in ("source", "error")
        if field in record
    }
    if row["source"] != record["source"]:
        row["raw_source"] = to_blob(record["source"])
    return row
