"""The collectors in profiles: Quern's own, Callgrind's, and under Memcheck."""

import json

from support import BIN, COLLECTORS, HERE, SAMPLES, Case


class Profiles(Case):
    def functions(self, path):
        report = json.loads(self.quern("report", "--format=json", "--event=all", path).stdout)
        return {function["name"]: function for function in report["functions"]}

    def profile(self, *words):
        self.quern("run", "--callgrind-out-file=out", *words)
        return self.functions("out")

    def test_survivors_and_triggers_are_told_apart(self):
        for collector in COLLECTORS:
            functions = self.profile(f"--gc={collector}", "--gc-nursery=1M", SAMPLES / "survivors.lua", 30000)
            cause, trigger = (functions[name]["inclusive"] for name in ("remember", "scribble"))
            self.assertGreater(cause["SurvivedBytes"], 20 * trigger["SurvivedBytes"])
            self.assertGreater(trigger["Bytes"], 20 * cause["Bytes"])
            if collector in COLLECTORS[:2]:
                array = 32768 * 9
                self.assertAlmostEqual(cause["PromotedBytes"] / (cause["Bytes"] + array), 1, delta=0.3)
            self.assertGreater(trigger["MinorNs"] + trigger["MajorNs"], 0)
            again = self.profile(f"--gc={collector}", "--gc-nursery=1M", SAMPLES / "survivors.lua", 30000)
            self.assertEqual(again["remember"]["inclusive"]["SurvivedBytes"], cause["SurvivedBytes"])

    def test_every_kind_of_survivor_is_charged(self):
        self.write("kinds.lua", """
            local kept = {{}, {}, {}}
            local function strings(i) kept[1][i] = ("x"):rep(100) .. i end
            local function closures(i) kept[2][i] = function() return i end end
            local function buffers(i) local t = {} for j = 1, 30 do t[j] = j end kept[3][i] = t end
            local function garbage(i) local t = {} for j = 1, 30 do t[j] = "g" .. i end end
            for i = 1, 40000 do strings(i) closures(i) buffers(i) garbage(i) end
            collectgarbage()""")
        functions = self.profile("kinds.lua")
        promoted = {name: functions[name]["inclusive"]["PromotedBytes"] / 40000
                    for name in ("strings", "closures", "buffers", "garbage")}
        for name, size in [("strings", 137), ("closures", 55), ("buffers", 351)]:
            self.assertAlmostEqual(promoted[name] / size, 1, delta=0.4, msg=promoted)
        self.assertLess(promoted["garbage"], 5)

    def test_phases_have_frames(self):
        shared = {"gc_mark_major", "gc_roots", "gc_weak", "gc_sweep", "gc_finalizers"}
        minor = {"gc_mark_minor", "gc_remembered_set", "gc_copy", "gc_mark"}
        own = [minor, minor, {"gc_copy"}, {"gc_mark", "gc_compact"}]
        for collector, names in zip(COLLECTORS, own):
            functions = self.profile(f"--gc={collector}", HERE / "shuffle.lua", 1, 2000)
            found = {name for name in functions if name.startswith("gc_")}
            self.assertEqual(found - {"gc_alloc", "gc_realloc"}, shared | names)
            self.assertGreater(functions["gc_finalizers"]["inclusive"]["Ops"], 0)

    def callgrind(self, *options, action):
        program = "local t = {} for i = 1, 20000 do t[i] = {} end"
        self.execute("valgrind", "--tool=callgrind", "--callgrind-out-file=out", *options,
                     BIN / "quern-lua", f"--gc-callgrind={action}", "--gc-nursery=512K", "-e", program)

    def test_callgrind_can_count_the_collector_alone(self):
        self.callgrind("--collect-atstart=no", action="toggle")
        functions = self.functions("out")
        total = sum(function["self"]["Ir"] for function in functions.values())
        self.assertGreater(functions["gc_mark_minor"]["inclusive"]["Ir"], 0.95 * total)

    def test_callgrind_can_dump_around_each_collection(self):
        self.callgrind(action="dump")
        self.assertIn("mutator", (self.folder / "out.1").read_text())
        self.assertIn("minor collection", (self.folder / "out.2").read_text())

    def test_memcheck_finds_nothing(self):
        for collector in COLLECTORS:
            self.execute("valgrind", "-q", "--error-exitcode=9", "--leak-check=full", BIN / "quern-lua",
                         f"--gc={collector}", "--gc-nursery=64K", "--gc-slice=32K", HERE / "shuffle.lua", 1, 1200)

    def test_memcheck_sees_a_module_use_what_was_collected(self):
        for size in (100, 100000):
            done = self.execute("valgrind", "-q", "--error-exitcode=9", BIN / "stale-pointer", size, status=9)
            self.assertIn("Invalid read", done.stderr)
