"""What all reading commands share: options, output files and the terminal."""

import fcntl
import gzip
import os
import pty
import resource
import select
import struct
import subprocess
import termios
import unittest

from support import PROFILES, QUERN, CommandTest

DEFAULT = PROFILES / "callgrind-default.out"
COMMANDS = {"report": "out.txt", "graph": "out.svg", "flame": "out.svg", "html": "out.html", "merge": "out", "diff": "out.json"}


def operands(command):
    return [DEFAULT] * (2 if command == "diff" else 1)


def drain(terminal):
    output = b""
    try:
        while chunk := os.read(terminal, 65536):
            output += chunk
    except OSError:  # The other end has closed.
        pass
    os.close(terminal)
    return output.decode()


class Commands(CommandTest):
    def test_help_and_mistakes(self):
        for command in COMMANDS:
            self.assertIn(f"Examples:\n  quern {command} ", self.quern(command, "--help").stdout)
            self.assertIn("did you mean '--salvage'?", self.refusal(command, "--slavage", status=2))
            self.refusal(command, status=2)
            self.assertIn("absent: No such file", self.refusal(command, "absent", *operands(command)[1:]))
        self.assertNotIn("\x1b", self.refusal("report", DEFAULT, "--format=\x1b[2J", status=2))
        self.assertIn("text|json|csv", self.refusal("report", DEFAULT, "--format=xml", status=2))
        self.assertIn(".svg", self.refusal("graph", DEFAULT, "-o", "graph.gif", status=2))
        self.refusal("report", DEFAULT, "--tree", "--source", status=2)

    def test_a_failed_write_leaves_the_old_file(self):
        def limit_files():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        for command, name in COMMANDS.items():
            path = self.write(name, "precious")
            self.assertIn("File too large", self.refusal(command, *operands(command), "-o", name, preexec_fn=limit_files))
            self.assertEqual((list(self.folder.iterdir()), path.read_text()), ([path], "precious"))
            path.unlink()
            self.assertIn("cannot write", self.refusal(command, *operands(command), "-o", f"absent/{name}"))

    def test_a_name_that_ends_in_gz_compresses(self):
        for command, name in COMMANDS.items():
            for output in (name, name + ".gz"):
                self.quern(command, *operands(command), "-o", output)
            self.assertEqual(gzip.decompress((self.folder / (name + ".gz")).read_bytes()), (self.folder / name).read_bytes())

    def test_a_full_disk_on_standard_output(self):
        with open("/dev/full", "wb") as full:
            done = subprocess.run([QUERN, "report", DEFAULT], stdout=full, stderr=subprocess.PIPE, text=True, check=False)
        self.assertEqual(done.returncode, 1)
        self.assertIn("No space left", done.stderr)

    def test_an_input_is_not_overwritten(self):
        path = self.write("p", DEFAULT.read_bytes())
        self.assertIn("is an input", self.refusal("report", "p", "-o", "./p"))
        self.assertEqual(path.read_bytes(), DEFAULT.read_bytes())

    def test_colour_and_width_follow_the_terminal(self):
        def on_terminal(**environment):
            terminal, inner = pty.openpty()
            fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("4H", 24, 70, 0, 0))
            with subprocess.Popen([QUERN, "report", PROFILES / "callgrind-cxx.out"], stdout=inner, env=environment):
                os.close(inner)
                return drain(terminal)

        self.assertIn("\x1b[", on_terminal(TERM="xterm"))
        plain = on_terminal(TERM="xterm", NO_COLOR="1")
        self.assertNotIn("\x1b", plain)
        self.assertLessEqual(max(map(len, plain.splitlines())), 70)
        self.assertNotIn("\x1b", self.quern("report", DEFAULT).stdout)

    def test_long_reading_shows_progress_on_a_terminal(self):
        terminal, inner = pty.openpty()
        with subprocess.Popen([QUERN, "report", "-"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=inner) as process:
            os.close(inner)
            process.stdin.write(b"events: A\nfn=f\n")
            for _ in range(600):
                process.stdin.write(b"1 1\n" * 20000)
                if select.select([terminal], [], [], 0.1)[0]:
                    break
        self.assertRegex(drain(terminal), r"Reading standard input: [\d.]+ [kM]B(.|\r)*\r\x1b\[K$")


unittest.main()
