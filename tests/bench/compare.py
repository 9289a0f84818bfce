"""Times Quern beside lua5.4 and LuaJIT: interleaved runs, compared outputs, median CPU times."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median

from workloads import ROOT, Workload, all_workloads

# Debian installs luacheck only for 5.1; it runs on 5.4 all the same.
ENVIRONMENT = {"LUA_PATH": "./?.lua;/usr/share/lua/5.1/?.lua;/usr/share/lua/5.1/?/init.lua"}
DUMP_INTERVAL = "--dump-every-bb=10000000"

# Heading, and the two runners whose times are divided.
RATIOS = [
    ("vs lua5.4", "lua5.4", "quern"),
    ("vs luajit", "luajit", "quern"),
    ("no-jit vs 5.4", "lua5.4", "no-jit"),
    ("tracing", "traced", "quern"),
    ("dumping", "dumps", "traced"),
]


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: bytes


Row = dict[str, Run]


def commands(binaries: Path, scratch: Path) -> dict[str, list[str]]:
    traced = [str(binaries / "quern"), "run", f"--callgrind-out-file={scratch}/profile"]
    return {
        "lua5.4": ["lua5.4"],
        "luajit": ["luajit"],
        "quern": [str(binaries / "quern-lua")],
        "no-jit": [str(binaries / "quern-lua"), "--no-jit"],
        "traced": traced,
        "dumps": [*traced, DUMP_INTERVAL],
    }


def spawn(command: list[str], folder: Path) -> tuple[float, bytes]:
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(command, cwd=folder, env=os.environ | ENVIRONMENT,
                                   stdout=subprocess.PIPE, stderr=errors)
        assert process.stdout
        output = process.stdout.read()
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            errors.seek(0)
            raise RuntimeError(f"{' '.join(command)} failed:\n{errors.read(2000).decode()}")
    return usage.ru_utime + usage.ru_stime, output


def run_once(command: list[str], workload: Workload, scratch: Path) -> Run:
    # A child of this process would start with Python's own peak memory; one of `time` does not.
    memory = scratch / "memory"
    seconds, output = spawn(["time", "-f%M", f"-o{memory}", *command, *workload.arguments],
                            workload.folder)
    megabytes = int(memory.read_text()) / 1024
    for leftover in scratch.iterdir():
        leftover.unlink()
    return Run(seconds, megabytes, output)


def measure(workload: Workload, runners: dict[str, list[str]], rounds: int, scratch: Path) -> Row:
    runs: dict[str, list[Run]] = {name: [] for name in runners}
    for _ in range(rounds):
        for name, command in runners.items():
            runs[name].append(run_once(command, workload, scratch))
    first = next(iter(runs))
    for name in runs:
        if not workload.checks_itself and any(run.output != runs[first][0].output
                                              for run in runs[name]):
            raise RuntimeError(f"{workload.name}: the outputs of {name} and {first} differ")
    return {name: Run(median(run.seconds for run in each), max(run.megabytes for run in each), b"")
            for name, each in runs.items()}


class Table:
    def __init__(self, runners: list[str]) -> None:
        self.runners = runners
        self.ratios = [ratio for ratio in RATIOS if set(ratio[1:]) <= set(runners)]
        self.weighed = [name for name in runners if name in ("lua5.4", "quern", "traced")]
        self.headings = ([f"{name} s" for name in runners] + [ratio[0] for ratio in self.ratios]
                         + [f"{name} MB" for name in self.weighed])

    def line(self, label: str, cells: list[str]) -> None:
        padded = [cell.rjust(len(heading)) for cell, heading in zip(cells, self.headings)]
        print(label.ljust(24), "  ".join(padded), flush=True)

    def mean_ratios(self, rows: list[Row]) -> list[str]:
        return [f"{geometric_mean(row[over].seconds / row[under].seconds for row in rows):.2f}"
                for _, over, under in self.ratios]

    def row(self, label: str, row: Row) -> None:
        self.line(label, [f"{row[name].seconds:.3f}" for name in self.runners]
                  + self.mean_ratios([row])
                  + [f"{row[name].megabytes:.0f}" for name in self.weighed])

    def means(self, label: str, rows: list[Row]) -> None:
        self.line(label, [""] * len(self.runners) + self.mean_ratios(rows))


def report_start_up(runners: dict[str, list[str]]) -> None:
    times: dict[str, list[float]] = {name: [] for name in ("lua5.4", "quern")}
    for _ in range(200):
        for name, each in times.items():
            each.append(spawn([*runners[name], os.devnull], ROOT)[0])
    ours, theirs = median(times["quern"]), median(times["lua5.4"])
    print(f"An empty script: {ours * 1000:.2f} ms, {ours / theirs:.2f} times lua5.4's time")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench", description=__doc__,
        epilog='"vs" columns are speeds (higher is better); "tracing" and "dumping" are slowdowns. '
               "Set AWFY to a checkout of are-we-fast-yet to include it.")
    parser.add_argument("filter", nargs="?", default="",
                        help="a regular expression to find in GROUP/NAME/SIZE")
    parser.add_argument("--quick", action="store_true", help="small sizes only, run once")
    parser.add_argument("--rounds", type=int, help="runs of each program (3)")
    parser.add_argument("--runners", default="lua5.4,luajit,quern,no-jit,traced,dumps",
                        help="what to time (%(default)s)")
    parser.add_argument("--binaries", type=Path, default=ROOT / "build/bin",
                        help="the folder of quern and quern-lua")
    return parser.parse_args()


def compare(options: argparse.Namespace, scratch: Path) -> int:
    known = commands(options.binaries.resolve(), scratch)
    names = options.runners.split(",")
    if not set(names) <= set(known):
        sys.exit(f"bench: --runners takes a list of {', '.join(known)}")
    runners = {name: known[name] for name in names}
    suite = os.environ.get("AWFY")
    workloads = [each for each in all_workloads(Path(suite) if suite else None)
                 if re.search(options.filter, f"{each.group}/{each.name}/{each.size}")
                 and (each.size == "small" or not options.quick)]
    rounds = options.rounds or (1 if options.quick else 3)
    table = Table(names)
    table.line("", table.headings)
    groups: dict[str, list[Row]] = {}
    failures = 0
    for workload in workloads:
        try:
            row = measure(workload, runners, rounds, scratch)
        except RuntimeError as failure:
            print(f"bench: {failure}", file=sys.stderr)
            failures += 1
            continue
        groups.setdefault(workload.group, []).append(row)
        table.row(f"{workload.name} {workload.size}", row)
    if groups:
        print("\nGeometric means")
        for group, rows in groups.items():
            table.means(group, rows)
        table.means("all", [row for rows in groups.values() for row in rows])
    if not options.filter and {"lua5.4", "quern"} <= set(names):
        report_start_up(runners)
    return 1 if failures else 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(compare(parse_options(), Path(temporary)))
