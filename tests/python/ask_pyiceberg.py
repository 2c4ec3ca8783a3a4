"""Read and write the tables of an Iceberg SQL catalog with PyIceberg."""

import json
import sys
from typing import Any

import pyarrow  # type: ignore[import-untyped]
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table import StaticTable


def act(catalog: SqlCatalog, storage: dict[str, str], action: dict[str, Any]) -> object:
    """Do one action, and give the rows of its table, each as its values by column name."""
    if "metadata" in action:
        return StaticTable.from_metadata(action["metadata"], storage).scan().to_arrow().to_pylist()
    name = f"public.{action['table']}"
    if "create" in action:
        catalog.create_namespace_if_not_exists("public")
        catalog.create_table(name, pyarrow.Table.from_pylist(action["create"]).schema)
    table = catalog.load_table(name)
    if rows := action.get("create") or action.get("append"):
        table.append(pyarrow.Table.from_pylist(rows, table.schema().as_arrow()))
    if "delete" in action:
        table.delete(action["delete"])
    if "rename" in action:
        table.update_schema().rename_column(*action["rename"]).commit()
    return table.scan(action.get("filter", "true")).to_arrow().to_pylist()


def main() -> None:
    """Take the catalog's properties, and a list of actions."""
    request = json.load(sys.stdin)
    catalog = SqlCatalog("propnet", **request["catalog"], **request["storage"])
    answers = [act(catalog, request["storage"], action) for action in request["actions"]]
    json.dump(answers, sys.stdout, default=str)


if __name__ == "__main__":
    main()
