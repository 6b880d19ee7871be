"""What `make bench` runs. Its last line is one JSON object; docs/performance.md has the methods."""

import json
import sys

from many_trials import many_at_once
from scale import before_the_trials

from auto_data import SHARED
from busy_machine import beside_a_busy_process
from compute import against_random
from fused_search import against_alone
from fused_steps import operations
from overhead import against_nested, against_serial
from per_trial import against_nesting, start_up
from replayed_search import saving
from throughput import against_lightly

MEASURES = (
    start_up,
    against_nesting,
    against_serial,
    against_nested,
    beside_a_busy_process,
    before_the_trials,
    many_at_once,
    operations,
    against_alone,
    against_lightly,
    saving,
    against_random,
)


def main() -> None:
    if not SHARED.is_dir():
        sys.exit(f"The benchmarks read their data from {SHARED}; see docs/measurements.md#data.")
    figures: dict[str, float] = {}
    for measure in MEASURES:
        for name, value in measure().items():
            figures[name] = round(value, 3)
            print(f"{name}: {figures[name]:,}", flush=True)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
