"""The programs that the benchmark runs, and at what sizes."""

from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests/bench/programs"


@dataclass(frozen=True)
class Workload:
    group: str
    name: str
    size: str  # "small" or "large"
    folder: Path
    arguments: tuple[str, ...]
    checks_itself: bool = False  # It prints timings, and fails if its result is wrong.


# Each group lists a program with its small and its large size.
OWN: dict[str, list[tuple[str, int, int]]] = {
    "allocation": [
        ("arrays", 40_000, 400_000),
        ("cache", 100_000, 1_000_000),
        ("closures", 100_000, 1_000_000),
        ("graphs", 6_000, 60_000),
        ("raytracer", 150, 450),
        ("rewriting", 100, 1_000),
        ("strings", 3_000, 30_000),
        ("trees", 15_000, 120_000),
        ("weak_tables", 150_000, 1_500_000),
    ],
    "everyday": [
        ("big_numbers", 500, 1_400),
        ("compress", 2, 20),
        ("coroutines", 30, 300),
        ("game", 6, 9),
        ("machine", 1_000, 8_000),
        ("numeric", 180, 400),
        ("objects", 1_000, 10_000),
        ("patterns", 30_000, 300_000),
        ("protected_calls", 80_000, 800_000),
        ("routes", 6_000, 50_000),
        ("sorting", 40_000, 400_000),
        ("spelling", 600, 6_000),
        ("spreadsheet", 1_000, 10_000),
    ],
    "real": [
        ("run_dkjson", 800, 8_000),
        ("run_luacheck", 16, 160),
        ("run_penlight", 100, 1_000),
    ],
}

SAMPLES = [("binarytrees", 14, 17), ("binarytrees_lists", 13, 16)]

# The suite knows the right result only for some sizes: iterations, then the size of each.
ARE_WE_FAST_YET: list[tuple[str, tuple[int, int], tuple[int, int]]] = [
    ("Bounce", (1, 200), (1, 1_500)),
    ("CD", (1, 100), (1, 250)),
    ("DeltaBlue", (1, 2_000), (2, 12_000)),
    ("Havlak", (1, 15), (1, 1_500)),
    ("Json", (1, 20), (1, 150)),
    ("List", (1, 200), (1, 1_500)),
    ("Mandelbrot", (1, 500), (3, 750)),
    ("NBody", (1, 250_000), (3, 250_000)),
    ("Permute", (1, 150), (1, 1_000)),
    ("Queens", (1, 200), (1, 1_500)),
    ("Richards", (1, 5), (1, 50)),
    ("Sieve", (1, 500), (1, 3_000)),
    ("Storage", (1, 100), (1, 1_000)),
    ("Towers", (1, 100), (1, 600)),
]


def all_workloads(suite: Path | None) -> list[Workload]:
    """`suite` is a checkout of are-we-fast-yet."""
    groups = [(group, PROGRAMS, programs) for group, programs in OWN.items()]
    workloads = [
        Workload(group, name.removeprefix("run_"), size, folder, (f"{name}.lua", str(number)))
        for group, folder, programs in [*groups, ("samples", ROOT / "samples", SAMPLES)]
        for name, small, large in programs
        for size, number in (("small", small), ("large", large))
    ]
    if suite:
        workloads += [
            Workload("awfy", name, size, suite / "benchmarks/Lua",
                     ("harness.lua", name, *map(str, counts)), checks_itself=True)
            for name, small, large in ARE_WE_FAST_YET
            for size, counts in (("small", small), ("large", large))
        ]
    return workloads
