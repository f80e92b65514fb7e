"""Results of benchmarks: each is ours against a peer or a bound, measured in the same run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    name: str
    ours: float
    unit: str
    peer_name: str | None
    peer: float | None
    target: str
    met: bool


def as_markdown(rows: list[Row]) -> str:
    lines = [
        "| Measure | Rewardboard | Against | Ratio | Target | Met |",
        "|---|--:|---|--:|---|---|",
    ]
    for row in rows:
        against = ratio = ""
        if row.peer is not None:
            against = f"{row.peer_name}: {figure(row.peer)} {row.unit}"
            ratio = f"{figure(row.ours / row.peer)}×" if row.peer else ""
        ours, met = f"{figure(row.ours)} {row.unit}", "yes" if row.met else "**no**"
        lines.append(f"| {row.name} | {ours} | {against} | {ratio} | {row.target} | {met} |")
    return "\n".join(lines)


def figure(value: float) -> str:
    """Three significant digits, and never an exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:.10f}".rstrip("0").rstrip(".")
