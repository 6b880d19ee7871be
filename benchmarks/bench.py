"""What `make bench` runs. Its last line is one JSON object; docs/performance.md has the methods."""

import json
import sys

from auto_data import SHARED
from compute import against_random
from overhead import against_serial
from per_trial import against_nesting, start_up
from throughput import against_lightly


def main() -> None:
    if not SHARED.is_dir():
        sys.exit(f"The benchmarks read their data from {SHARED}; see docs/measurements.md#data.")
    figures: dict[str, float] = {}
    for measure in (start_up, against_nesting, against_serial, against_random, against_lightly):
        for name, value in measure().items():
            figures[name] = round(value, 3)
            print(f"{name}: {figures[name]:,}", flush=True)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
