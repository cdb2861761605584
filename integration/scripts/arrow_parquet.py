"""Writes the same two rows as Parquet into a folder, once for each of PyArrow's codecs and ways to lay out a page."""

import datetime
import decimal
import itertools
import struct
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

CODECS = ["none", "snappy", "gzip", "brotli", "lz4", "zstd"]
OTHER_ENCODINGS = {
    "n": "DELTA_BINARY_PACKED",
    "text": "DELTA_BYTE_ARRAY",
    "raw": "DELTA_LENGTH_BYTE_ARRAY",
    "half": "BYTE_STREAM_SPLIT",
    "flag": "RLE",
}


def main() -> None:
    halves = pa.Array.from_buffers(pa.float16(), 2, [None, pa.py_buffer(struct.pack("<2e", 1.5, -0.25))])
    table = pa.table(
        {
            "n": pa.array([2**32 - 1, None], pa.uint32()),
            "text": ["é", None],
            "raw": [b"\xff", b""],
            "half": halves,
            "flag": [True, None],
            "clock": [datetime.time(1, 2, 3, 400), None],
            "nothing": pa.nulls(2),
            "nothings": pa.array([[None], None], pa.list_(pa.null())),
            "wide": pa.array([decimal.Decimal("-1.5"), None], pa.decimal256(40, 1)),
        }
    )
    for codec, version, encodings in itertools.product(CODECS, ["1.0", "2.0"], [None, OTHER_ENCODINGS]):
        pyarrow.parquet.write_table(
            table,
            Path(sys.argv[1], f"{codec}-{version}-{'other' if encodings else 'dictionary'}.parquet"),
            compression=codec,
            data_page_version=version,
            use_dictionary=not encodings,
            column_encoding=encodings,
            write_page_checksum=True,
        )


if __name__ == "__main__":
    main()
