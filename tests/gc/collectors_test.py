"""Each collector keeps what is reachable, frees the rest, and counts its work."""

from support import COLLECTORS, HERE, Case


class Collectors(Case):
    def test_shuffling_objects_loses_nothing(self):
        for seed, collector in enumerate(COLLECTORS + ["incremental"], 1):
            for steps, options in [(20000, ["--gc-nursery=16K", "--gc-slice=16K"]),
                                   (1500, ["--gc-stress"])]:
                with self.subTest(collector=collector, options=options):
                    made = self.lua(f"--gc={collector}", *options, HERE / "shuffle.lua", seed, steps)
                    self.assertGreater(int(made), 10)

    def test_counters_repeat(self):
        operations = set()
        for collector in COLLECTORS:
            first, second = (self.lua(f"--gc={collector}", HERE / "counters.lua") for _ in range(2))
            self.assertEqual(first, second)
            operations.add(first.splitlines()[0])
        for tier in ["--no-jit", "--jit-eager"]:
            operations.add(self.lua(tier, HERE / "counters.lua").splitlines()[0])
        self.assertEqual(len(operations), 1, operations)

    def test_heap_limit_holds_and_is_survived(self):
        program = """
            local ok, message = pcall(function() local t while true do t = {t, {}} end end)
            for i = 1, 300000 do local t = {i} end
            print(ok, message, collectgarbage("count") < 8192)"""
        for collector in COLLECTORS:
            self.assertEqual(self.lua(f"--gc={collector}", "--max-heap=8M", "-e", program),
                             "false\tnot enough memory\ttrue\n")

    def pauses(self, program, *options):
        self.lua(*options, "--gc-timeline=t.csv", "-e", program)
        return self.rows("t.csv")

    def test_slices_are_bounded(self):
        # One array, one dictionary, strings and finalizers: each is far larger than a slice.
        program = """
            local array, map, class = {}, {}, {__gc = function() end}
            for i = 1, 400000 do
              array[i % 100000 + 1], map[-(i % 1000)] = setmetatable({"s" .. i}, class), {}
            end"""
        rows = self.pauses(program, "--gc=incremental", "--gc-nursery=64K", "--gc-slice=512K")
        self.assertEqual({row["kind"] for row in rows}, {"minor", "slice"})
        self.assertLess(max(row["work"] for row in rows), 1 << 20)
        self.assertLess(max(row["used_bytes"] for row in rows), 50 << 20)

    def test_garbage_with_finalizers_does_not_pile_up(self):
        program = """
            local recent, class = {}, {__gc = function() end}
            for i = 1, 300000 do
              recent[i % 2000 + 1] = setmetatable({("x"):rep(2000)}, class)
            end"""
        for collector in COLLECTORS:
            rows = self.pauses(program, f"--gc={collector}", "--gc-nursery=1M")
            self.assertLess(max(row["used_before_bytes"] for row in rows), 30 << 20, collector)

    def test_thresholds_are_those_that_trigger(self):
        program = "local t = {} for i = 1, 600000 do t[i % 500 + 1] = {t[i % 7 + 1] and i} end"
        for collector in COLLECTORS:
            rows = self.pauses(program, f"--gc={collector}", "--gc-nursery=1M")
            column = "minor" if collector in COLLECTORS[:2] else "major"
            self.assertGreater(len(rows), 20)
            for before, after in zip(rows, rows[1:]):
                self.assertAlmostEqual(after["used_before_bytes"],
                                       before[f"{column}_threshold_bytes"], delta=10000)

    def test_growth_sets_how_often_the_old_space_is_collected(self):
        program = "local t = {} for i = 1, 1500000 do t[i % 200000 + 1] = {i} end"
        tight, loose = (
            [row["kind"] for row in self.pauses(program, f"--gc-growth={growth}", "--gc-nursery=1M")]
            for growth in (150, 400))
        self.assertGreater(tight.count("major"), 2 * loose.count("major"))

    def test_bad_options_are_named(self):
        for option in ["--gc=best", "--gc-nursery=1", "--gc-slice=x", "--gc-growth=100",
                       "--gc-callgrind=yes"]:
            self.assertIn(option, self.quern("run", option, "-e", "", status=2).stderr)
        self.assertIn("no/t.csv", self.quern("run", "--gc-timeline=no/t.csv", "-e", "", status=1).stderr)
