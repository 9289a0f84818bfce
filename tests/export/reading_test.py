"""The reader: real producers' files, their variants, damage and series."""

import gzip
import json
import random
import shutil
import subprocess
import unittest

from support import EXPECTED, PROFILES, TIMELINE_HEADER, CommandTest, by_name, profile_text

DEFAULT = PROFILES / "callgrind-default.out"


def costs(report):
    return {(f["object"], f["file"], f["name"]): (f["self"], f["inclusive"], f["calls"])
            for f in report["functions"]}


class Files(CommandTest):
    def test_every_sample_has_its_expected_costs(self):
        self.assertGreater(len(EXPECTED), 30)
        for name, event, total, top, top_self in EXPECTED:
            with self.subTest(name):
                report = self.report("--no-series", PROFILES / name)
                first = report["functions"][0]
                self.assertEqual(
                    (report["events"][0], report["totals"][event], first["name"], first["self"][event]),
                    (event, int(total), top, int(top_self)))
                self.assertEqual(sum(f["self"][event] for f in report["functions"]), int(total))
                self.assertLessEqual(max(f["inclusive"][event] for f in report["functions"]), int(total))
                self.assertAlmostEqual(sum(report["shares"].values()), 1)
                self.assertEqual(report["incomplete"], name == "xdebug-no-summary.out")
                self.assertEqual(bool(report["warnings"]), report["incomplete"])

    def test_refusals_name_file_line_and_cause(self):
        messages = {
            "empty.out": ": the file is empty",
            "not-a-profile.out": ":1: this is not a callgrind profile",
            "no-events.out": ":6: costs come before any 'events:' line, which is missing",
            "cut-mid-line.out": ":14: the file ends in an incomplete line",
            "cut-after-calls.out": ":14: 'calls=' has no cost line after it",
            "undefined-id.out": ":21: undefined function id 9",
            "bad-number.out": ":18: bad number '7o'",
            "cost-overflow.out": ":18: the cost or number 18446744073709551616 does not fit in 64 bits",
            "cut-gzip.out.gz": ":1835: the gzip data ends early",
            "utf16.out": ":1: the file is UTF-16; convert it with 'iconv",
        }
        self.assertEqual(set(messages), {path.name for path in (PROFILES / "refused").iterdir()})
        for name, message in messages.items():
            self.assertIn(name + message, self.refusal("report", PROFILES / "refused" / name))

    def test_variants_read_like_the_clean_file(self):
        for name in "callgrind-instr-jumps.out", "xdebug-plain.out", "pyprof2calltree.out":
            text = (PROFILES / name).read_bytes()
            clean = costs(self.report(PROFILES / name))
            variants = {
                "crlf": text.replace(b"\n", b"\r\n"),
                "byte order mark": b"\xef\xbb\xbf" + text,
                "blank lines": b"\n" + text.replace(b"\n", b"\n\n"),
                "trailing blanks": text.replace(b"\n", b" \t\n"),
                "no last newline": text.rstrip(),
                "gzip": gzip.compress(text, 1),
                "two gzip members": gzip.compress(text[:999], 1) + gzip.compress(text[999:], 1),
            }
            for kind, content in variants.items():
                with self.subTest(name, kind=kind):
                    self.assertEqual(costs(self.report("-", stdin=content)), clean)

    def test_spellings_of_one_run_agree(self):
        clean = costs(self.report(DEFAULT))
        for name in "uncompressed", "instr-jumps", "combined", "series":
            self.assertEqual(costs(self.report(PROFILES / f"callgrind-{name}.out")), clean, name)

    def test_a_cut_file_is_never_taken_for_whole(self):
        text = DEFAULT.read_bytes()
        generator = random.Random(1)
        for _ in range(40):
            cut = text[:generator.randrange(1, text.rindex(b"totals:"))]
            done = self.quern("report", "-", stdin=cut, status=None)
            self.assertIn(done.returncode, (0, 1))
            self.assertIn("incomplete" if done.returncode == 0 else "standard input", done.stderr)

    def test_salvage_keeps_what_precedes_the_damage(self):
        path = self.write("p", "events: A\nfn=f\n1 10\nfn=g\n2 5\n3 oops\n4 100\n")
        self.assertIn("p:6: bad number 'oops'", self.refusal("report", path))
        report = self.report("--salvage", path)
        self.assertEqual((report["totals"], report["incomplete"]), ({"A": 15}, True))

    def test_wrong_totals_draw_a_warning(self):
        done = self.quern("report", self.write("p", "events: A\nfn=f\n1 10\ntotals: 11\n"))
        self.assertIn("p:4: 'totals:' says 11 A, but the cost lines add up to 10", done.stderr)

    def test_cycles(self):
        report = self.report(PROFILES / "callgrind-cycles.out")
        functions = by_name(report["functions"])
        self.assertEqual(functions["main"]["inclusive"]["Ir"], 566260)
        self.assertEqual(functions["fib"]["inclusive"]["Ir"], 137953)
        cycles = {frozenset(c["members"]): c["inclusive"]["Ir"] for c in report["cycles"]}
        self.assertEqual(cycles[frozenset({"is_even", "is_odd"})], 366323)
        self.assertEqual(cycles[frozenset({"rock", "paper", "scissors"})], 58421)

    def test_an_edge_back_with_no_cost_makes_no_cycle(self):
        text = profile_text({"main": (1, {"a": (1, 30)}), "a": (10, {"b": (5, 20)}), "b": (20, {"a": (4, 0)})})
        report = self.report("-", stdin=text.encode())
        functions = by_name(report["functions"])
        self.assertEqual(report["cycles"], [])
        self.assertEqual([functions[name]["inclusive"]["Ir"] for name in "ab"], [30, 20])
        self.assertEqual(functions["a"]["calls"], 5)

    def test_formulas_negative_costs_and_namesakes(self):
        self.assertEqual(self.report(PROFILES / "form-event-formulas.out")["totals"],
                         {"Hit": 250, "Miss": 33, "Access": 283, "Delay": 580, "Stall": 825})
        self.assertEqual(self.report(PROFILES / "form-negative-memory.out")["totals"]["Memory"], 256)
        inits = [f["self"]["Ticks"] for f in self.report(PROFILES / "form-same-name.out")["functions"]
                 if f["name"] == "init"]
        self.assertEqual(inits, [40, 30, 20])

    def test_sums_pass_64_bits_exactly(self):
        largest = 2**64 - 1
        report = self.report("-", stdin=f"events: A\nfn=f\n1 {largest}\n2 {largest}\n".encode())
        self.assertEqual(report["totals"]["A"], 2 * largest)

    def test_files_with_other_events_are_added_by_name(self):
        report = self.report(self.write("a", "events: A B\nfn=f\n1 1 2\n"),
                             self.write("b", "events: C B\nfn=f\n1 10 20\n"))
        self.assertEqual(report["totals"], {"A": 1, "B": 22, "C": 10})
        self.assertIn("events differ", report["warnings"][0])


class Series(CommandTest):
    def setUp(self):
        super().setUp()
        for path in PROFILES.glob("callgrind-series.out*"):
            shutil.copy(path, self.folder / path.name.replace("callgrind-series", "run"))

    def total(self, *arguments):
        return self.report(*arguments)["totals"]["Ir"]

    def test_each_part_is_read_once(self):
        self.assertIn("read 5 files of one run", self.quern("report", "run.out").stderr)
        self.assertEqual(self.total("run.out.2", "run.out", "run.out.1", "./run.out"), 3548306)

    def test_parts_can_be_chosen_and_listed(self):
        for path in "run.out", PROFILES / "callgrind-combined.out":
            parts = [row["self_Ir"] for row in self.report(path, "--by=part")["by_part"]]
            self.assertEqual((len(parts), sum(parts)), (5, 3548306))
            self.assertEqual(self.total(path, "--part=1,3-4"), parts[0] + parts[2] + parts[3])
        self.assertIn("no part", self.refusal("report", "run.out", "--part=9"))

    def test_a_part_of_another_run_is_left_out(self):
        stale = (self.folder / "run.out.4").read_text().replace("part: 4", "part: 6").replace("pid: ", "pid: 9")
        self.write("run.out.6", stale)
        self.assertIn("left out 1 file of another run", self.quern("report", "run.out").stderr)
        self.assertEqual(self.total("run.out"), 3548306)

    def test_a_missing_part_makes_the_series_incomplete(self):
        (self.folder / "run.out.2").unlink()
        self.assertIn("part 2 is missing", self.report("run.out")["warnings"][0])
        (self.folder / "run.out").unlink()
        self.assertTrue(self.report("run.out")["incomplete"])

    def test_threads(self):
        totals = [int(row[2]) for row in EXPECTED if row[0].startswith("callgrind-threads")]
        for path in PROFILES.glob("callgrind-threads.out-*"):
            shutil.copy(path, self.folder)
        base = self.write("callgrind-threads.out", "")
        self.assertEqual([row["self_Ir"] for row in self.report(base, "--by=thread")["by_thread"]], totals)
        self.assertEqual(self.total(base, "--thread=2"), totals[1])


class Timelines(CommandTest):
    def runs(self, text):
        page = self.quern("html", "--timeline", self.write("t.csv", text)).stdout
        return json.loads(page.split('type="application/json">')[1].split("</script>")[0])["runs"]

    def test_files_that_spreadsheets_saved(self):
        expected = [{"name": 'a, "b"', "moments": [[0, 1234567, 1234, 2e9, 5, 6, 7, 8, 9]]}]
        for text in (
            f'{TIMELINE_HEADER}\n"a, ""b""",minor,1234567,1234,0,2000000000,5,6,7,8,9',
            f'\ufeffTitle\r\n\r\n{TIMELINE_HEADER},\r\n,,,\r\n"a, ""b""", minor ,"1,234,567","1,234",0,2E+09,5.0,6,7,8,9,\r\n',
            f'sep=;\n{TIMELINE_HEADER.replace(",", ";")}\n"a, ""b""";minor;1.234.567;1\u00a0234;0;2,000E+09;5,00;6;7;8;9\n',
        ):
            self.assertEqual(self.runs(text), expected)

    def test_bad_files_are_refused_by_line(self):
        for row, message in (
            ("a,minor,1,2,3", "t.csv:3: 5 cells, where the header has 11"),
            ("a,minor,1,x,3,4,5,6,7,8,9", "t.csv:3: 'x' in the column 'duration_ns' is not a number"),
            ("a,huge,1,2,3,4,5,6,7,8,9", "t.csv:3: the kind 'huge'"),
            ('"a,minor', "t.csv:3: a quote is never closed"),
        ):
            self.assertIn(message, self.refusal("html", "--timeline", self.write("t.csv", f"{TIMELINE_HEADER}\n\n{row}\n")))
        self.assertIn("no header line", self.refusal("html", "--timeline", DEFAULT))
        self.assertIn("is an input", self.refusal("html", "--timeline=t.csv", "-o", "t.csv"))


class Merging(CommandTest):
    def test_every_sample_survives(self):
        for name, *_ in EXPECTED:
            with self.subTest(name):
                self.quern("merge", "--no-series", PROFILES / name, "-o", "merged.gz")
                before, after = self.report("--no-series", PROFILES / name), self.report("merged.gz")
                spent = [{key: value for key, value in costs(report).items() if any(value[1].values())}
                         for report in (before, after)]
                self.assertEqual(spent[0], spent[1])
                for key in "totals", "events", "incomplete":
                    self.assertEqual(before[key], after[key])

    def test_lines_addresses_and_jumps_survive(self):
        path = PROFILES / "callgrind-instr-jumps.out"
        self.quern("merge", path, "-o", "merged")
        for view in "--source", "--machine-code":
            before, after = (sorted(self.quern("report", view, "--format=csv", each).stdout.splitlines())
                             for each in (path, "merged"))
            self.assertGreater(len(before), 1000)
            self.assertEqual(before, after)

    def test_runs_add_up_as_callgrind_annotate_sees_them(self):
        self.quern("merge", DEFAULT, PROFILES / "callgrind-default-slower.out", "-o", "merged")
        output = subprocess.check_output(["callgrind_annotate", "--auto=no", self.folder / "merged"], text=True)
        self.assertRegex(output, r"14,263,874 .*PROGRAM TOTALS")

    def test_sums_that_do_not_fit_are_refused(self):
        path = self.write("p", f"events: A\nfn=f\n1 {2**63}\n1 {2**63}\n")
        self.assertIn("do not fit in 64 bits", self.refusal("merge", path, "-o", "merged"))
        self.assertEqual(list(self.folder.iterdir()), [path])


unittest.main()
