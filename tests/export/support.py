"""What the tests of the reading commands share."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

QUERN = os.environ["QUERN"]
PROFILES = Path(__file__).resolve().parent / "profiles"
EXPECTED = [row.split("\t") for row in (PROFILES / "expected.tsv").read_text("utf-8").splitlines()[1:]]
TIMELINE_HEADER = ("run,kind,start_ns,duration_ns,work,used_before_bytes,used_bytes,reserved_bytes,"
                   "malloc_bytes,minor_threshold_bytes,major_threshold_bytes")


def profile_text(functions, events="Ir", header=""):
    """`functions` maps "name" or "object|file|name" to (self costs, {callee: (calls, costs)})."""

    def place(key):
        return key.split("|") if "|" in key else ("app", "app.c", key)

    lines = ["# callgrind format", header, f"events: {events}"]
    for key, (own, callees) in functions.items():
        lines.append("ob=%s\nfl=%s\nfn=%s" % tuple(place(key)))
        lines.append(f"1 {own}")
        for line, (callee, (calls, cost)) in enumerate(callees.items(), 2):
            lines.append("cob=%s\ncfi=%s\ncfn=%s" % tuple(place(callee)))
            lines.append(f"calls={calls} 1\n{line} {cost}")
    return "\n".join(lines) + "\n"


def by_name(rows):
    return {row["name"]: row for row in rows}


class CommandTest(unittest.TestCase):
    """Each test runs in a folder of its own."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="quern export ")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def write(self, name, content):
        path = self.folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def quern(self, *arguments, status=0, stdin=b"", **options):
        done = subprocess.run([QUERN, *map(str, arguments)], input=stdin, capture_output=True,
                              cwd=self.folder, timeout=300, check=False, **options)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        self.assertNotRegex(done.stderr, "Sanitizer|runtime error")
        if status is not None:
            self.assertEqual(done.returncode, status, f"{arguments}: {done.stderr}")
        return done

    def report(self, *arguments, command="report", **options):
        return json.loads(self.quern(command, "--format=json", *arguments, **options).stdout)

    def refusal(self, *arguments, status=1, **options):
        done = self.quern(*arguments, status=status, **options)
        self.assertEqual(done.stdout, "")
        return done.stderr
