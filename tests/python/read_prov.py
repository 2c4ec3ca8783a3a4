"""Read PROV-JSON from standard input with the prov package, and print what it finds."""

import json
import sys

import networkx
from prov.graph import prov_to_graph
from prov.model import ProvActivity, ProvAgent, ProvDocument, ProvEntity


def main() -> None:
    """Print the counts, and the sources that the graph leads to from its result."""
    document = ProvDocument.deserialize(content=sys.stdin.read(), format="json")
    graph = prov_to_graph(document)
    (result,) = (node for node in graph if graph.in_degree(node) == 0)
    reached = networkx.descendants(graph, result)
    found = {
        "acyclic": networkx.is_directed_acyclic_graph(graph),
        "entities": len(list(document.get_records(ProvEntity))),
        "activities": len(list(document.get_records(ProvActivity))),
        "sources": sorted(str(node.label) for node in reached if isinstance(node, ProvAgent)),
    }
    json.dump(found, sys.stdout)


if __name__ == "__main__":
    main()
