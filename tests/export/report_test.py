"""`quern report`: classes and views."""

import collections
import csv
import io
import random
import subprocess
import unicodedata
import unittest

from support import PROFILES, CommandTest, by_name, profile_text

DEFAULT = PROFILES / "callgrind-default.out"
NESTED = profile_text({
    "main": (100, {"operator new(unsigned long)": (3, 60), "realloc": (2, 90), "gc_collect": (1, 250), "parse": (1, 500)}),
    "operator new(unsigned long)": (10, {"libc|malloc.c|malloc": (3, 50)}),
    "realloc": (40, {"libc|malloc.c|malloc": (1, 50)}),
    "gc_collect": (150, {"libc|copy.c|memcpy": (1, 100)}),
    "parse": (200, {"libc|copy.c|memcpy": (3, 300)}),
    "libc|malloc.c|malloc": (100, {}),
    "libc|copy.c|memcpy": (400, {}),
})
TRACED = profile_text({
    "push": ("500 100 0 0 0 350 50 5", {"gc_realloc": (7, "500 0 200 0 300 0 0 2")}),
    "gc_realloc": ("200 0 200 0 0 0 0 2", {"gc_mark_major": (1, "300 0 0 0 300")}),
    "gc_mark_major": ("300 0 0 0 300", {}),
}, "Ns AllocNs ReallocNs MinorNs MajorNs GeneratedNs InterpreterNs Samples", "desc: Sample period: 100 ns")


class Classes(CommandTest):
    def test_nested_classes_count_once(self):
        self.assertEqual(self.report(self.write("p", NESTED))["shares"],
                         {"mutator": 0.6, "alloc": 0.06, "realloc": 0.09, "minor": 0, "major": 0.25})

    def test_an_allocator_may_be_built_on_realloc(self):
        path = self.write("p", profile_text({
            "main": (0, {"luaM_malloc_": (3, 30), "luaM_realloc_": (1, 70)}), "realloc": (100, {}),
            "luaM_malloc_": (0, {"realloc": (3, 30)}), "luaM_realloc_": (0, {"realloc": (1, 70)})}))
        shares = self.report(path)["shares"]
        self.assertEqual((shares["alloc"], shares["realloc"]), (0.3, 0.7))

    def test_a_phase_belongs_to_the_collection_that_runs_it(self):
        path = self.write("p", profile_text({
            "main": (0, {"gc_mark_minor": (3, 30), "gc_mark_major": (1, 70)}), "gc_sweep": (100, {}),
            "gc_mark_minor": (0, {"gc_sweep": (3, 30)}), "gc_mark_major": (0, {"gc_sweep": (1, 70)})}))
        rows = self.report(path, "--by=class")["classes"]
        self.assertEqual([(r["self_Ir"], r["calls"]) for r in rows[3:]], [(30, 3), (70, 1)])

    def test_survivors_and_costly_lines(self):
        self.write("a.lua", "keep[i] = {}\n  local garbage = {}\n")
        path = self.write("p", "events: Ns SurvivedBytes\nfl=a.lua\nfn=f\n1 10 900\n2 50 100\n1 5\n")
        self.assertRegex(self.quern("report", path).stdout, r"survive.*\n.*\n +900 +90.0% +a.lua:1 +f +keep")
        self.assertEqual([(r["line"], r["self_Ns"], r["text"]) for r in self.report(path, "--by=line")["by_line"]],
                         [(2, 50, "local garbage = {}"), (1, 15, "keep[i] = {}")])

    def test_a_class_of_the_user(self):
        shares = self.report(self.write("p", NESTED), "--class=parsing=par*")["shares"]
        self.assertEqual((shares["parsing"], shares["mutator"], shares["major"]), (0.5, 0.1, 0.25))

    def test_grouping_keeps_the_shares(self):
        path = self.write("p", NESTED)
        report = self.report(path, "--by=object")
        self.assertEqual(report["shares"], self.report(path)["shares"])
        self.assertEqual({f["name"]: f["self"]["Ir"] for f in report["functions"]}, {"app": 500, "libc": 500})

    def test_events_measure_the_classes(self):
        self.assertEqual(self.report(self.write("p", TRACED))["shares"],
                         {"mutator": 0.4, "alloc": 0.1, "realloc": 0.2, "minor": 0, "major": 0.3})

    def test_causes_name_the_lines(self):
        (cause,) = self.report(self.write("p", TRACED), "--causes")["causes"]
        self.assertEqual([cause[key] for key in ("name", "line", "callee", "calls", "share_realloc", "share_major")],
                         ["push", 2, "gc_realloc", 7, 0.2, 0.3])
        causes = {row["callee"]: row for row in self.report(self.write("q", NESTED), "--causes")["causes"]}
        new = causes["operator new(unsigned long)"]
        self.assertEqual((new["share_alloc"], new["share_realloc"]), (0.06, 0))

    def test_functions_within_their_groups(self):
        rows = self.report(self.write("p", NESTED), "--by=class", "--expand")["groups"]
        self.assertEqual([(r["name"], r["self_Ir"], r["group_share"], r["cumulative_share"])
                          for r in rows if r["group"] == "major"],
                         [("gc_collect", 150, 0.6, 0.6), ("memcpy", 100, 0.4, 1)])

    def test_layers_of_the_vm(self):
        rows = self.report(self.write("p", TRACED))["layers"]
        self.assertEqual({(r["group"], r["name"]): r["self_Ns"] for r in rows}, {
            ("generated", "push"): 350, ("interpreter", "push"): 50, ("runtime", "push"): 100,
            ("runtime", "gc_realloc"): 200, ("collector", "gc_mark_major"): 300})
        self.assertEqual([r["samples"] for r in rows if r["group"] == "runtime"], [2, 1])
        self.assertIn("--native", self.refusal("report", DEFAULT, "--by=layer"))


def random_run(generator):
    """A random call tree with recursion, as Callgrind records it, and the true inclusive costs."""
    own, inclusive, edges = collections.Counter(), collections.Counter(), collections.defaultdict(dict)

    def call(name, stack):
        cost = generator.randrange(1, 100)
        own[name] += cost
        for _ in range(generator.randrange(4) if len(stack) < 5 else 0):
            callee = generator.choice(["malloc", "realloc", "gc_collect", *"abcdefghijkl"])
            spent = call(callee, stack + [name])
            calls, total = edges[name].get(callee, (0, 0))
            edges[name][callee] = calls + 1, total + spent
            cost += spent
        inclusive[name] += 0 if name in stack else cost
        return cost

    call("main", [])
    return profile_text({name: (cost, edges[name]) for name, cost in own.items()}), inclusive


class Views(CommandTest):
    def test_random_runs_add_up_in_every_view(self):
        for seed in range(25):
            text, inclusive = random_run(random.Random(seed))
            path, total = self.write("p", text), inclusive["main"]
            report = self.report(path, "--tree", "--threshold=0")
            for function in report["functions"]:
                if "cycle" in function:
                    self.assertTrue(inclusive[function["name"]] <= function["inclusive"]["Ir"] <= total)
                else:
                    self.assertEqual(function["inclusive"]["Ir"], inclusive[function["name"]])
            self.assertAlmostEqual(sum(row["self_share"] for row in report["tree"]), 1)
            folded = self.report(path, "--fold=[a-f]")["functions"]
            self.assertEqual(sum(f["self"]["Ir"] for f in folded), total)
            self.assertFalse(set(by_name(folded)) & set("abcdef"))

    def test_flat_table(self):
        rows = list(csv.DictReader(io.StringIO(self.quern("report", self.write("p", NESTED), "--format=csv").stdout)))
        self.assertEqual([rows[1][key] for key in ("name", "self_Ir", "self_share", "cumulative_share", "inclusive_Ir", "calls", "class")],
                         ["parse", "200", "0.2", "0.6", "500", "1", "mutator"])
        self.assertAlmostEqual(float(rows[1]["class_share"]), 200 / 600)
        self.assertEqual((len(rows), rows[-1]["cumulative_share"]), (7, "1"))

    def test_order_and_filters(self):
        def names(*options):
            return [f["name"] for f in self.report(self.write("p", NESTED), *options)["functions"]]

        self.assertEqual(names("--inclusive", "-n", "3"), ["main", "parse", "memcpy"])
        self.assertEqual(names("--include=libc", "--exclude=*alloc"), ["memcpy"])
        self.assertEqual(names("--threshold=20"), ["memcpy", "parse"])

    def test_another_event_ranks(self):
        report = self.report(PROFILES / "form-event-formulas.out", "--event=Stall")
        self.assertEqual(report["functions"][0]["name"], "chase")
        self.assertIn("did you mean 'Stall'", self.refusal("report", PROFILES / "form-event-formulas.out", "-e", "stal"))

    def test_folding_divides_by_what_each_caller_spent(self):
        functions = by_name(self.report(self.write("p", NESTED), "--fold=memcpy")["functions"])
        self.assertEqual([functions[name]["self"]["Ir"] for name in ("parse", "gc_collect")], [500, 250])

    def test_contexts_merge(self):
        merged = by_name(self.report(PROFILES / "callgrind-callers.out", "--merge-contexts")["functions"])
        self.assertEqual(merged["find_entry"], by_name(self.report(DEFAULT)["functions"])["find_entry"])

    def test_callers_callees_and_inverted_tree(self):
        path = self.write("p", NESTED)
        rows = self.report(path, "--function=memcpy")["neighbours"]
        self.assertEqual([(r["name"], r["cost_Ir"], r["calls"]) for r in rows if r["relation"] == "caller"],
                         [("parse", 300, 3), ("gc_collect", 100, 1)])
        rows = self.report(path, "--callees=operator new")["neighbours"]
        self.assertEqual([r["name"] for r in rows if r["relation"] == "callee"], ["malloc"])
        rows = self.report(path, "--inverted")["tree"]
        self.assertEqual([(r["depth"], r["name"], r["cost_Ir"]) for r in rows[:4]],
                         [(0, "memcpy", 400), (1, "parse", 300), (2, "main", 300), (1, "gc_collect", 100)])
        self.assertIn("did you mean 'memcpy'", self.refusal("report", path, "-f", "cpy"))

    def test_text_fits_the_width(self):
        views = [], ["--tree"], ["--inverted"], ["-f", "main"], ["--by=file"], ["--by=object", "--expand"], ["--causes"], ["--by=part"], ["-e", "all"]
        for name in "callgrind-cxx.out", "form-odd-names.out", "callgrind-cache-branch.out":
            for view in views:
                for line in self.quern("report", PROFILES / name, "--width=72", *view).stdout.splitlines():
                    self.assertLessEqual(sum(1 + (unicodedata.east_asian_width(c) == "W") for c in line), 72, line)

    def test_names_stay_text(self):
        path = self.write("p", b'events: A\nfn==SUM(1,"2")\n1 3\nfn=\x1b[31mred\n1 2\nfn=caf\xe9\n1 1\n')
        self.assertNotIn("\x1b", self.quern("report", path).stdout)
        self.assertEqual(list(by_name(self.report(path)["functions"])), ['=SUM(1,"2")', "\x1b[31mred", "café"])
        rows = list(csv.DictReader(io.StringIO(self.quern("report", path, "--format=csv").stdout)))
        self.assertEqual(rows[0]["name"], "'=SUM(1,\"2\")")

    def test_source_and_machine_code_of_a_real_run(self):
        self.write("loop.c", "volatile int sum;\nvoid add(int n) {\n    sum += n * n;\n}\n"
                             "int main(void) {\n    for (int i = 0; i < 1000; i++)\n        add(i);\n}\n")
        subprocess.run(["gcc", "-g", "loop.c", "-o", "loop"], cwd=self.folder, check=True)
        subprocess.run(["valgrind", "-q", "--tool=callgrind", "--dump-instr=yes", "--collect-jumps=yes",
                        "--callgrind-out-file=p", "./loop"], cwd=self.folder, check=True)
        own = by_name(self.report("p")["functions"])["add"]["self"]["Ir"]
        lines = self.report("p", "--source", "--include=loop.c")["lines"]
        self.assertEqual(sum(r["cost_Ir"] for r in lines if r["line"] <= 4), own)
        self.assertEqual([(r["line"], r["calls"], r["cost_Ir"], r["text"]) for r in lines if r["callee"] == "add"],
                         [(7, 1000, own, "        add(i);")])
        self.assertRegex(self.quern("report", "p", "--source").stdout, r"3 +sum \+= n \* n;")
        code = self.report("p", "--machine-code", "-f", "add")["instructions"]
        self.assertEqual([r["cost_Ir"] for r in code], [1000] * (own // 1000))
        if subprocess.check_output(["uname", "-m"]) == b"x86_64\n":
            self.assertEqual([r["text"].split()[0] for r in code].count("imul"), 1)
        self.assertIn("--dump-instr=yes", self.refusal("report", DEFAULT, "--machine-code"))


unittest.main()
