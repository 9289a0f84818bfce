"""What the tests of the collectors share. QUERN_BIN names the folder of the programs."""

import csv
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

BIN = Path(os.environ["QUERN_BIN"])
HERE = Path(__file__).resolve().parent
SAMPLES = HERE.parents[1] / "samples"
COLLECTORS = ["generational", "incremental", "copying", "compacting"]


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def execute(self, *words, status=0, **options):
        done = subprocess.run([str(word) for word in words], cwd=self.folder, text=True,
                              capture_output=True, timeout=300, **options)
        self.assertEqual(done.returncode, status, f"{words}\n{done.stdout}{done.stderr}")
        return done

    def quern(self, *words, **options):
        return self.execute(BIN / "quern", *words, **options)

    def lua(self, *words, **options):
        return self.execute(BIN / "quern-lua", *words, **options).stdout

    def write(self, name, content):
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def rows(self, name):
        with open(self.folder / name, newline="") as file:
            return [{key: int(cell) if cell.isdigit() else cell for key, cell in row.items()}
                    for row in csv.DictReader(file)]
