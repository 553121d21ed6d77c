"""From a run's JSON to each library's best time in a row, and to the best peer."""

from .rows import PEERS, ROWS, Row


def label(library: str) -> str:
    return {"pumice": "Pumice", "c": "C"}.get(library, library)


def number(value: float) -> str:
    """Three significant digits, never with an exponent."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{float(f'{value:.3g}'):.6f}".rstrip("0").rstrip(".")


def in_unit(row: Row, seconds: float) -> float:
    return {"µs": seconds * 1e6, "ms": seconds * 1e3, "GB/s": 1e-9 / seconds}[row.unit]


def findings(results: dict, library: str, key: str) -> list[dict]:
    """Those of the row, or for the others, those of the row in which they do the same work."""
    rows = results["libraries"].get(library, {}).get("rows", {})
    return rows.get(key if library == "pumice" else ROWS[key].peers_row or key, [])


def best(results: dict, library: str, key: str) -> float | None:
    clock = ROWS[key].clock
    return min((min(way[clock]) for way in findings(results, library, key) if clock in way), default=None)


def measured_rows(results: dict) -> list[str]:
    return [key for key in ROWS if any(library.get("rows", {}).get(key) for library in results["libraries"].values())]


def best_peer(results: dict, key: str) -> str | None:
    peers = {peer: seconds for peer in PEERS if (seconds := best(results, peer, key))}
    return min(peers, key=peers.get, default=None)
