"""Numbers and column names as people read them."""

from collections.abc import Iterable, Mapping

SCORE_NAMES = {
    "acc": "ACC",
    "balanced_acc": "balanced ACC",
    "nmi": "NMI",
    "ari": "ARI",
    "knn_acc": "kNN ACC",
    "knn_balanced_acc": "kNN balanced",
    "linear_acc": "linear ACC",
    "linear_balanced_acc": "linear balanced",
    "head_acc": "head",
    "medium_acc": "medium",
    "tail_acc": "tail",
    "recovered_ratio": "size ratio",
    "ap": "AP",
    "ap50": "AP50",
    "ap75": "AP75",
}


def score_name(column: str) -> str:
    return SCORE_NAMES.get(column, column)


def score(value: float | None) -> str:
    return "" if value is None else str(value) if isinstance(value, int) else f"{value:.3f}"


def setting(value: object) -> str:
    return "" if value is None else f"{value:.3g}" if isinstance(value, float) else str(value)


def value_name(value: object) -> str:
    return "default" if value is None else setting(value)


def cell_name(cell: Mapping[str, object]) -> str:
    return ", ".join(f"{key}={value_name(value)}" for key, value in cell.items())


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def hours(seconds: float) -> str:
    count = seconds / 3600
    if count < 0.001:
        return "under 0.001"
    return f"{count:,.0f}" if count >= 100 else f"{count:.3g}"


def listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def cluster_name(number: int, name: str | None) -> str:
    return name or f"cluster {number}"
