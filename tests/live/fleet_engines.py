"""The other programs' view of the bucket. fleet.py runs this in the environment that it installs.

Each command prints one JSON value.
"""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import s3fs  # type: ignore[import-not-found]
from fleet_bucket import DOCS, S3, create
from pyspark.sql import SparkSession  # type: ignore[import-not-found]

MANUAL = (DOCS / "fleet.md").read_text()
VIEWS, *QUERIES = re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)


def listing(bucket: str, prefix: str) -> dict[str, int]:
    pages = S3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
    return {
        entry["Key"]: entry["Size"]
        for page in pages
        for entry in page.get("Contents", [])
    }


def may_delete() -> bool:
    return may(S3.delete_object, next(iter(listing("audit", "agents/evidence/"))))


def may_write_digest() -> bool:
    return may(S3.put_object, "agents/digests/v1/2000-01-01.note")


def may(request: Callable[..., object], key: str) -> bool:
    try:
        request(Bucket="audit", Key=key)
    except S3.exceptions.ClientError as error:
        if error.response["Error"]["Code"] == "AccessDenied":
            return False
        raise
    return True


def objects() -> dict[str, int]:
    return listing("audit", "") | listing("audit-bodies", "")


def in_duckdb() -> list[Any]:
    # Through s3fs, since DuckDB's own S3 extension is a download from outside any registry.
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    database.register_filesystem(s3fs.S3FileSystem())
    database.execute(VIEWS)
    return [sorted(database.execute(query).fetchall()) for query in QUERIES]


def in_spark() -> list[Any]:
    # pyspark comes without an S3 connector.
    for key in listing("audit", "agents/tables/"):
        Path(key).parent.mkdir(parents=True, exist_ok=True)
        S3.download_file("audit", key, key)
    builder = SparkSession.builder.master("local[2]").config(
        "spark.ui.enabled", "false"
    )
    spark = builder.config("spark.sql.shuffle.partitions", "2").getOrCreate()
    for table in ("receipts", "findings"):
        spark.read.parquet(f"agents/tables/v1/{table}").createOrReplaceTempView(table)
    return [sorted(map(tuple, spark.sql(query).collect())) for query in QUERIES]


if __name__ == "__main__":
    commands = {
        each.__name__: each
        for each in (create, may_delete, may_write_digest, objects, in_duckdb, in_spark)
    }
    print(json.dumps(commands[sys.argv[1]]()))
