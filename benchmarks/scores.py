"""From a run's JSON to each library's best time in a row, and Pumice's standing against its targets."""

from dataclasses import dataclass

from .rows import PEERS, ROWS, Row


def label(library: str) -> str:
    return {"pumice": "Pumice", "c": "C"}.get(library, library)


def number(value: float) -> str:
    """Three significant digits, never with an exponent."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{float(f'{value:.3g}'):.4f}".rstrip("0").rstrip(".")


def in_unit(row: Row, seconds: float) -> float:
    return {"µs": seconds * 1e6, "ms": seconds * 1e3, "GB/s": 1e-9 / seconds}[row.unit]


def findings(results: dict, library: str, key: str) -> list[dict]:
    """Those of the row, or where others lack Pumice's feature, those of the row that does the same work."""
    rows = results["libraries"].get(library, {}).get("rows", {})
    return rows.get(key if library == "pumice" else ROWS[key].peers_row or key, [])


def best(results: dict, library: str, key: str) -> float | None:
    clock = ROWS[key].clock
    return min((min(way[clock]) for way in findings(results, library, key) if clock in way), default=None)


def measured_rows(results: dict) -> list[str]:
    return [key for key in ROWS if any(findings(results, library, key) for library in results["libraries"])]


@dataclass
class Score:
    seconds: float | None = None
    peer: str | None = None  # the best one
    lead: float | None = None  # its time over Pumice's
    of_c: float | None = None  # Pumice's time over C's


def score(results: dict, key: str) -> Score:
    if not (own := best(results, "pumice", key)):
        return Score()
    peers = {peer: seconds for peer in PEERS if (seconds := best(results, peer, key))}
    peer, c = min(peers, key=peers.get, default=None), best(results, "c", ROWS[key].c_row or key)
    return Score(own, peer, peer and peers[peer] / own, c and own / c)
