"""Run queries on Parquet files with DuckDB, and print their rows as text and their times."""

import json
import sys
import time
from pathlib import Path

import duckdb


def main() -> None:
    """Take a folder, in which each Parquet file is a table, and a list of queries."""
    request = json.load(sys.stdin)
    database = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
    database.execute("SET enable_progress_bar = false; SET parquet_metadata_cache = true")
    for file in Path(request["folder"]).glob("*.parquet"):
        database.read_parquet(str(file)).create_view(file.stem)
    answers = []
    for query in request["queries"]:
        start = time.perf_counter()
        rows = database.execute(query).fetchall()
        seconds = time.perf_counter() - start
        texts = [["NULL" if value is None else str(value) for value in row] for row in rows]
        answers.append({"seconds": seconds, "rows": texts})
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    main()
