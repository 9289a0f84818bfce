"""quern gc replay, compare, bench and breaking-point."""

import csv
import gzip
import json
import os
import shutil
import xml.dom.minidom

from support import BIN, COLLECTORS, HERE, SAMPLES, Case

SERVICE = SAMPLES / "service/social.lua"


def counts(rows):
    return [{key: cell for key, cell in row.items() if not key.endswith("_ns")} for row in rows]


class Replay(Case):
    def replay(self, messages, *options, program=SERVICE, output="out.csv", status=0):
        done = self.quern("gc", "replay", program, self.write("messages", messages), "-o", output,
                          *options, status=status)
        return done.stderr if status else self.rows(output)

    def test_known_pages_as_an_ordinary_user(self):
        for source in (BIN / "quern", HERE / "pages.lua"):
            shutil.copy(source, self.folder)
        self.folder.chmod(0o777)
        user = {"user": 65534, "group": 65534} if os.geteuid() == 0 else {}
        self.write("messages", "read(0)\nread(10)\nread(1000)\nwrite(0)\nwrite(80)\nwrite(1600)\n"
                               "fill(3)\nfill(503)\nsave(503)\n")
        for collector in COLLECTORS:
            self.execute("./quern", "gc", "replay", "pages.lua", "messages", "-o", "out.csv", "--overwrite",
                         f"--gc={collector}", "--gc-nursery=8M", **user)
            rows = self.rows("out.csv")
            for row, base, accessed, dirtied in [(1, 0, 10, 0), (2, 0, 1000, 0), (4, 3, 90, 90),
                                                 (5, 3, 1800, 1800), (7, 6, 500, 500)]:
                for column, pages in (("accessed_pages", accessed), ("dirtied_pages", dirtied)):
                    self.assertAlmostEqual(rows[row][column] - rows[base][column], pages, delta=2,
                                           msg=(collector, column, rows[row]))
            self.assertLess(rows[3]["accessed_pages"], 10)
            self.assertLessEqual(rows[0]["dirtied_pages"], 2)
            self.assertGreater(rows[8]["accessed_pages"], 503)
            self.assertEqual(rows[0]["page_size"], 4096)

    def test_a_message_may_use_the_system(self):
        self.write("shell.lua", """return {
            copy = function(text)
              local name, long = os.tmpname(), text:rep(100000)
              assert(io.open(name, "w"):write(long):close() and io.open(name):read("a") == long and os.remove(name))
            end,
            ask = function(text) assert(io.popen("echo " .. text):read() == text) end}""")
        rows = self.replay('copy("ab")\nask("b")\ncopy("ab")', program="shell.lua")
        self.assertEqual([row["accessed_pages"] > 97 for row in rows], [True, False, True])

    def test_forced_collections_are_charged_to_the_message(self):
        lazy = self.replay("drop()\nfill(300)\ndrop()", program=HERE / "pages.lua")
        forced = self.replay("drop()\nfill(300)\ndrop()", "--force-gc", "--overwrite", program=HERE / "pages.lua")
        self.assertEqual([row["major_collections"] for row in forced], [1, 1, 1])
        self.assertEqual([row["ops"] for row in forced], [row["ops"] for row in lazy])
        self.assertEqual(lazy[0]["collector_work"], 0)
        in_use = [row["total_pages_in_use"] for row in forced]
        self.assertAlmostEqual(in_use[1] - in_use[0], 300, delta=2)
        self.assertAlmostEqual(in_use[2], in_use[0], delta=2)

    def test_two_replays_agree(self):
        messages = "".join((SAMPLES / "service/messages.txt").read_text().splitlines(True)[:70])
        for collector in COLLECTORS:
            first, second = (self.replay(messages, f"--gc={collector}", output=collector + name)
                             for name in ("1.csv", "-with-a-longer-name.csv"))
            self.assertEqual(counts(first), counts(second))
            self.assertGreater(sum(row["collector_work"] for row in first), 0)

    def test_instructions(self):
        if "record" not in self.quern("--help").stdout or os.environ.get("QUERN_SANITIZED"):
            self.skipTest("this build cannot be recorded")
        small, large = self.replay('create_profile("a")\nimport_profiles("b", 100, 30)', "--instructions")
        self.assertEqual(small["collector_instructions"], 0)
        self.assertGreater(large["collector_instructions"], 0)
        self.assertGreater(large["mutator_instructions"], large["ops"])
        self.assertEqual(large["instructions"], large["mutator_instructions"] + large["collector_instructions"])

    def test_arguments_arrive_and_output_is_shown_once(self):
        self.write("echo.lua", "return {echo = function(a, b, c, d, e) print(a, b, c, d.x[1], e) end}")
        self.write("messages", '-- note\n\n  echo(-1, 2.0, nil, {x = {"a,b"}}, true); -- why\n')
        done = self.quern("gc", "replay", "echo.lua", "messages", "-o", "out.csv")
        self.assertEqual(done.stdout, "-1\t2.0\tnil\ta,b\ttrue\n")
        self.assertEqual(len(self.rows("out.csv")), 1)

    def test_files_as_people_save_them(self):
        plain = b'create_profile("a")\npost("a", "b")\n'
        expected = counts(self.replay(plain))
        for saved in (b"\xef\xbb\xbf" + plain.replace(b"\n", b"\r\n\r\n"), gzip.compress(plain), plain[:-1]):
            self.assertEqual(counts(self.replay(saved, "--overwrite")), expected)

    def test_a_bad_line_is_found_before_any_message_runs(self):
        self.write("loud.lua", "return {say = function() io.stderr:write('ran') end}")
        for line in ["say(", "shout()", "say(x)", "say", "say() say()", "say(), say()", "42", "say()()",
                     "say(function() end)", "say(say())", "say().x", "say('\0')", "say((function() return 1 end)())",
                     "say((function() local t = {} for i = 1, 90 do t = {t, t} end return t end)())",
                     "(function() while true do end end)()"]:
            message = self.replay(f"say()\n\n{line}\nsay()\n", program="loud.lua", status=1)
            self.assertIn("messages:3: ", message)
            self.assertNotIn("ran", message)
            self.assertFalse((self.folder / "out.csv").exists())
        self.assertIn("messages:1: ", self.replay('post("nobody", "x")', status=1))

    def test_results_are_not_overwritten(self):
        self.write("out.csv", "precious")
        self.assertIn("--overwrite", self.replay('create_profile("a")', status=1))
        self.replay("bad(", "--overwrite", status=1)
        self.assertEqual((self.folder / "out.csv").read_text(), "precious")
        self.assertIn("a file each", self.quern("gc", "bench", "-o", "same", "--timeline=same", status=2).stderr)
        self.assertIn("input", self.replay('create_profile("a")', "--overwrite", output="messages", status=1))


class Compare(Case):
    OLD = 'message,ops,heap_bytes\n"a(1,2)",1000,5000\nb(),3000,4000\n'

    def compare(self, new, *options, name="new.csv", status=0):
        return self.quern("gc", "compare", self.write("old.csv", self.OLD), self.write(name, new),
                          *options, status=status)

    def test_changes_also_after_a_spreadsheet(self):
        for new in ['message,ops,heap_bytes\n"a(1,2)",2000,9000\nb(),4000,2000\n',
                    "\ufeffHeap Bytes;message;ops;note\r\n9.000;a(1,2);2.000;x\r\n2000;b();4,00E+03;\r\n;;6000;\r\n"]:
            done = self.compare(new, "--format=json")
            rows = {row["column"]: row for row in json.loads(done.stdout)["columns"] if row["file"] == "new.csv"}
            self.assertEqual((rows["ops"]["total"], rows["ops"]["change"]), (6000, 0.5))
            self.assertEqual((rows["heap_bytes"]["total"], rows["heap_bytes"]["largest"]), (5500, 9000))
            self.assertEqual(done.stderr, "")

    def test_plots_keep_names_as_text(self):
        self.compare(self.OLD, "-o", "plots.svg", name="<b>&'.csv")
        picture = xml.dom.minidom.parse(str(self.folder / "plots.svg"))
        self.assertIn("<b>&'.csv", [text.firstChild.data for text in picture.getElementsByTagName("text")])
        self.assertEqual(len(picture.getElementsByTagName("g")), 4)

    def test_mismatches_and_bad_cells(self):
        self.assertIn("from number 2", self.compare(self.OLD.replace("b()", "c()")).stderr)
        self.assertIn("new.csv:3", self.compare(self.OLD.replace("3000", "many"), status=1).stderr)
        self.assertIn("no results", self.compare("message,ops,heap_bytes\n", status=1).stderr)


class Frames(Case):
    def test_every_load_runs_on_every_collector(self):
        done = self.quern("gc", "bench", "--duration=0.4", "--garbage=128K", "--gc-nursery=256K", "--format=csv")
        rows = list(csv.DictReader(done.stdout.splitlines()))
        self.assertEqual(len(rows), 4 * len(list((SAMPLES / "loads").glob("*.lua"))))
        for row in rows:
            pauses = [int(row[name + "_ns"]) for name in ("pause_p50", "pause_p90", "pause_p99", "longest_pause")]
            self.assertEqual(pauses, sorted(pauses))
            self.assertEqual(pauses[0] == 0, row["load"] == "no_allocation", row)

    def test_piles_die_in_turn(self):
        self.write("mine.lua", """
            local piles, frame = setmetatable({}, {__mode = "v"}), 0
            return function(bytes)
              collectgarbage()
              frame = frame + 1
              assert(bytes == 2048 and not piles[frame - 3] and (frame < 3 or piles[frame - 2]))
              piles[frame] = {}
              return piles[frame]
            end""")
        self.quern("gc", "bench", "mine.lua", "--gc=copying", "--piles=3", "--garbage=2K", "--duration=0.5",
                   "--live=1M", "--timeline=t.csv", "-o", "out.csv")
        (result,) = self.rows("out.csv")
        kinds = [row["kind"] for row in self.rows("t.csv")]
        self.assertEqual((kinds.count("frame"), kinds.count("major")), (result["frames"], result["pauses"]))
        self.assertGreater(result["peak_heap_bytes"], 1 << 20)
        self.quern("html", "--timeline=t.csv", "-o", "page.html")

    def spinner(self):
        """A load that takes 1 ms of CPU time for each 100,000 bytes."""
        return self.write("spin.lua", "return function(bytes) local stop = os.clock() + bytes / 1e8 "
                                      "while os.clock() < stop do end end")

    def test_slow_frames_are_dropped(self):
        self.quern("gc", "bench", self.spinner(), "--gc=generational", "--garbage=2000000", "--duration=0.1",
                   "-o", "out.csv")
        (result,) = self.rows("out.csv")
        self.assertGreaterEqual(result["dropped_frames"], result["frames"])

    def test_the_breaking_point_is_found(self):
        done = self.quern("gc", "breaking-point", self.spinner(), "no_allocation", "--fps=500", "--format=json")
        spinner, idle = json.loads(done.stdout)["results"]
        self.assertAlmostEqual(spinner["breaking_point_bytes"] / 200000, 1, delta=0.2)
        self.assertLessEqual(spinner["lowest_bytes"], spinner["highest_bytes"])
        self.assertIsNone(idle["breaking_point_bytes"])

    def test_bad_loads_are_named(self):
        self.assertIn("'strings'", self.quern("gc", "bench", "strigns", status=1).stderr)
        self.assertIn("function", self.quern("gc", "bench", self.write("a.lua", "return 1"), status=1).stderr)
        self.assertIn("b.lua:1:", self.quern("gc", "bench", self.write("b.lua", "return ("), status=1).stderr)
        self.quern("gc", "bench", "--piles=0", status=2)
