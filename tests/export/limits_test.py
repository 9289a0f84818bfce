"""Extreme inputs give a result or a clear refusal within a memory cap."""

import gzip
import resource
import subprocess
import unittest

from support import QUERN, CommandTest

MILLION = 1_000_000


def capped(megabytes):
    return lambda: resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20, megabytes << 20))


def chain(length, closed):
    """f0 calls f1, and so on; each costs 1. If closed, the last calls f0."""
    calls = "".join(f"fn=f{i}\n1 1\ncfn=f{i + 1}\ncalls=1 1\n1 {length - i - 1}\n" for i in range(length - 1))
    return f"events: A\n{calls}fn=f{length - 1}\n1 1\n" + ("cfn=f0\ncalls=1 1\n1 1\n" if closed else "")


class Limits(CommandTest):
    def test_a_million_deep_chain(self):
        path = self.write("p", chain(MILLION, closed=False))
        top = self.report(path, "--inclusive", "-n", "1", preexec_fn=capped(1024))["functions"][0]
        self.assertEqual((top["name"], top["inclusive"]["A"]), ("f0", MILLION))
        self.assertIn(">f0<", self.quern("graph", path, "--format=svg", preexec_fn=capped(1024)).stdout)
        self.assertIn(">f0<", self.quern("flame", path, preexec_fn=capped(1024)).stdout)
        self.assertIn("out of memory", self.refusal("report", path, "-o", "out", preexec_fn=capped(100)))
        self.assertEqual(list(self.folder.iterdir()), [path])

    def test_one_huge_cycle(self):
        path = self.write("p", chain(MILLION, closed=True))
        self.assertRegex(self.quern("report", path, preexec_fn=capped(1024)).stdout, r"1 +1,000,000 +100.0% +1,000,000 +f")
        self.assertIn("cycle 1", self.quern("graph", path, "--format=svg", preexec_fn=capped(1024)).stdout)

    def test_gzip_that_never_ends(self):
        for body, cause in (b"1 1\n", "expands more than 100 times"), (b"x", "longer than 16 MB"):
            member = gzip.compress(body * MILLION)
            with subprocess.Popen([QUERN, "report", "-"], stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0, preexec_fn=capped(200)) as process:
                with self.assertRaises(BrokenPipeError):
                    process.stdin.write(gzip.compress(b"events: A\nfn=f\n"))
                    for _ in range(10000):
                        process.stdin.write(member)
                self.assertIn(cause, process.stderr.read().decode())
            self.assertEqual(process.returncode, 1)

    def test_huge_ids_take_no_memory(self):
        text = f"events: A\nfn=({2**64 - 2}) f\n1 1\nfn=(4000000000) g\n1 2\nfn=({2**64 - 2})\n1 4\n"
        functions = self.report("-", stdin=text.encode(), preexec_fn=capped(100))["functions"]
        self.assertEqual([(f["name"], f["self"]["A"]) for f in functions], [("f", 5), ("g", 2)])


unittest.main()
