"""Read a block, and the table that it is in, with other engines."""

import json
import sys
import tempfile
from typing import Any

import duckdb
import pyarrow.parquet  # type: ignore[import-untyped]
from pyiceberg.table import StaticTable
from pyspark.sql import DataFrame, SparkSession, functions


def summary(rows: list[dict[str, Any]]) -> str:
    """Sum up the even rows."""
    even = [row for row in rows if row["even"]]
    texts = [row["text"] for row in even]
    ids, items = sum(row["id"] for row in even), sum(row["list"][0] for row in even)
    return f"{len(even)}|{ids}|{min(texts)}|{max(texts)}|{items}"


def spark_summary(frame: DataFrame) -> str:
    """Do the same in Spark, which is to part the file among several tasks."""
    assert frame.rdd.getNumPartitions() > 1
    totals = ["count(*)", "sum(id)", "min(text)", "max(text)", "sum(list[0])"]
    row = frame.where("even").select([functions.expr(own) for own in totals]).collect()[0]
    return "|".join(str(value) for value in row)


def read_with_spark(request: dict[str, str], folder: str) -> dict[str, str]:
    """Read the file as Parquet, and the table as Iceberg."""
    settings: dict[str, bool | float | int | str | None] = {
        "spark.master": "local[1]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraClassPath": request["jars"],
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.ui.enabled": False,
        "spark.sql.files.maxPartitionBytes": 300_000,
        "spark.sql.warehouse.dir": folder,
        "spark.sql.catalog.default_iceberg": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.default_iceberg.type": "hadoop",
        "spark.sql.catalog.default_iceberg.warehouse": folder,
    }
    with SparkSession.builder.config(map=settings).getOrCreate() as spark:
        table = spark.read.format("iceberg").option("split-size", 300_000).load(request["metadata"])
        return {
            "spark": spark_summary(spark.read.parquet(request["file"])),
            "spark iceberg": spark_summary(table),
        }


def main() -> None:
    """Take the block's file, the table's metadata file, and Iceberg's jars for Spark."""
    request = json.load(sys.stdin)
    database = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
    tables = {
        "pyarrow": pyarrow.parquet.read_table(request["file"]),
        "duckdb": database.read_parquet(request["file"]).to_arrow_table(),
        "pyiceberg": StaticTable.from_metadata(request["metadata"]).scan().to_arrow(),
    }
    answers = {name: summary(table.to_pylist()) for name, table in tables.items()}
    with tempfile.TemporaryDirectory() as folder:
        json.dump(answers | read_with_spark(request, folder), sys.stdout)


if __name__ == "__main__":
    main()
