"""Behind scripts/bench-export: bench.py QUERN FOLDER [PROFILE]. Times are CPU times."""

import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 3
SOURCE = """
unsigned long collatz(unsigned long n) { return n < 2 ? 0 : 1 + collatz(n & 1 ? 3 * n + 1 : n / 2); }
void sort(double *a, int n) {
    for (int i = 1; i < n; i++)
        for (int j = i; j && a[j - 1] > a[j]; j--) { double t = a[j]; a[j] = a[j - 1]; a[j - 1] = t; }
}
int count(const char *s) {
    int n = 0;
    for (; *s; s++) switch (*s) { case ' ': n += 2; break; case 'a' ... 'z': n++; break; default: n *= 3; }
    return n;
}
"""

Usage = tuple[float, float]  # Seconds and megabytes.


def reap(process: subprocess.Popen) -> Usage:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def measure(*command: object) -> Usage:
    # Through time(1), since a child of this process starts with this one's peak memory.
    with tempfile.NamedTemporaryFile("r") as peak:
        process = subprocess.Popen(["time", "-f", "%M", "-o", peak.name, *map(str, command)],
                                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        seconds, _ = reap(process)
        if process.returncode:
            sys.exit(f"{command} failed")
        return seconds, int(peak.read()) * 1024 / 1e6


def measure_kcachegrind(profile: Path) -> Usage:
    """Until it has loaded the file and uses no more time."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        link = Path(home, "profile.out")
        link.symlink_to(profile.resolve())
        bus = subprocess.Popen(["dbus-daemon", "--session", "--nofork", "--print-address"],
                               stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        environment = dict(os.environ, HOME=home, XDG_RUNTIME_DIR=home, QT_QPA_PLATFORM="offscreen",
                           DBUS_SESSION_BUS_ADDRESS=bus.stdout.readline().strip())
        process = subprocess.Popen(["kcachegrind", link], env=environment, stderr=subprocess.DEVNULL)
        before, ticks = None, []
        while ticks != before:
            time.sleep(3)
            before, ticks = ticks, Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]
        os.kill(process.pid, signal.SIGKILL)
        usage = reap(process)
        bus.terminate()
        bus.wait()
        return usage


def make_profile(folder: Path) -> Path:
    profile = folder / "cc1.out"
    if not profile.exists():
        (folder / "input.c").write_text(SOURCE)
        compiler = subprocess.check_output(["gcc", "-print-prog-name=cc1"], text=True).strip()
        subprocess.run(["valgrind", "-q", "--tool=callgrind", "--dump-instr=yes", "--collect-jumps=yes",
                        "--separate-callers=4", "--callgrind-out-file=cc1.out", compiler, "-quiet", "-O3",
                        "-fpreprocessed", "input.c"], cwd=folder, check=True)
    return profile


def make_tenfold(profile: Path, path: Path, distinct: bool) -> Path:
    """Ten copies as ten parts. With `distinct`, each has functions of its own."""
    with path.open("wb") as output:
        for copy in range(10):
            with profile.open("rb") as original:
                while lines := b"".join(original.readlines(1 << 20)):
                    output.write(re.sub(rb"(fn=\(\d+\) )", rb"\g<1>%d" % copy, lines) if distinct else lines)
    return path


def main(quern: str, folder_name: str, given: str = "") -> None:
    folder = Path(folder_name)
    folder.mkdir(exist_ok=True)
    profile = Path(given) if given else make_profile(folder)
    larger = [make_tenfold(profile, folder / f"tenfold-{kind}", kind == "distinct") for kind in ("same", "distinct")]
    ours = {
        "quern report": ["report", profile],
        "quern report --format=json": ["report", "--format=json", profile],
        "quern report --machine-code": ["report", "--machine-code", profile],
        "quern graph (SVG)": ["graph", "--format=svg", profile],
        "quern flame": ["flame", profile],
        "quern html": ["html", profile],
        "quern diff": ["diff", profile, profile],
        "quern merge": ["merge", profile],
        "quern report, 10 times the parts": ["report", larger[0]],
        "quern report, 10 times the functions": ["report", larger[1]],
    }
    results: dict[str, list[Usage]] = {}
    for _ in range(ROUNDS):
        for name, arguments in list(ours.items()) * 3:
            results.setdefault(name, []).append(measure(quern, *arguments))
        results.setdefault("callgrind_annotate --auto=no", []).append(measure("callgrind_annotate", "--auto=no", profile))
        if shutil.which("kcachegrind") and shutil.which("dbus-daemon"):
            results.setdefault("KCachegrind, until loaded", []).append(measure_kcachegrind(profile))
        if shutil.which("gprof2dot"):
            results.setdefault("gprof2dot (DOT only)", []).append(measure("gprof2dot", "-f", "callgrind", profile))
    for path in larger:
        path.unlink()

    print(f"{profile}: {profile.stat().st_size / 1e6:.0f} MB\n{'':38}{'seconds':>8}{'× report':>10}{'MB':>7}")
    base = statistics.median(seconds for seconds, _ in results["quern report"])
    for name, runs in results.items():
        seconds, megabytes = (statistics.median(column) for column in zip(*runs))
        print(f"{name:38}{seconds:8.2f}{seconds / base:10.1f}{megabytes:7.0f}")


main(*sys.argv[1:])
