"""Scrape a URL, read the answer with Prometheus's own parser, and print its samples."""

import json
import sys
import urllib.request

from prometheus_client.openmetrics.parser import text_string_to_metric_families


def main() -> None:
    """Print the content type, and each metric's type and samples."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(sys.argv[1], timeout=30) as response:
        content_type = response.headers.get_content_type()
        text = response.read().decode()
    metrics = {
        family.name: {
            "type": family.type,
            "samples": [[sample.labels, sample.value] for sample in family.samples],
        }
        for family in text_string_to_metric_families(text)  # type: ignore[no-untyped-call]
    }
    json.dump({"content_type": content_type, "metrics": metrics}, sys.stdout)


if __name__ == "__main__":
    main()
