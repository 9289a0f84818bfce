"""`quern diff`."""

import unittest

from support import PROFILES, CommandTest, by_name, profile_text

FAST, SLOW = PROFILES / "callgrind-default.out", PROFILES / "callgrind-default-slower.out"


def leaves(costs):
    return {name: (cost, {}) for name, cost in costs.items()}


class Diff(CommandTest):
    def changes(self, old, new, **form):
        paths = self.write("old", profile_text(old, **form)), self.write("new", profile_text(new, **form))
        return self.report(*paths, command="diff")

    def test_a_real_regression_across_renamed_binaries(self):
        diff = self.report(FAST, SLOW, command="diff")
        self.assertEqual(diff["totals"][0]["change"], 7167262)
        self.assertEqual([(f["name"], f["self_change"], f["inclusive_change"]) for f in diff["functions"][:2]],
                         [("__strcmp_avx2", 4495631, 4495631), ("find_entry", 2670174, 7165805)])
        self.assertFalse([f for f in diff["functions"] if f["note"] in ("new", "vanished")])
        self.assertEqual(sum(f["self_change"] for f in diff["functions"]), 7167262)
        self.assertEqual([(c["class"], c["change"]) for c in diff["classes"][:2]], [("mutator", 7167262), ("alloc", 0)])

    def test_moved_lines_clones_and_hashes_match(self):
        old = {"a|x/m.py|run:10": 1, "a|x/m.py|run:12": 20, "f.isra.0": 300, "g(int) [clone .cold]": 4000,
               "m::f::h0123456789abcdef": 50000, "a|one.c|moved": 600000, "step [a.lua:9]": 7,
               "|old.lua|main chunk [old.lua]": 80}
        new = {"b|y/m.py|run:12": 1, "b|y/m.py|run:14": 20, "f.constprop.1": 300, "g(int)": 4000,
               "m::f::hfedcba9876543210": 50000, "b|two.c|moved": 600000, "step [a.lua:11]": 7,
               "|new.lua|main chunk [new.lua]": 80}
        rows = self.changes(leaves(old), leaves(new))["functions"]
        self.assertEqual([(f["self_change"], f["note"]) for f in rows], [(0, "")] * len(old))

    def test_namesakes_and_overloads_stay_apart(self):
        rows = self.changes(leaves({"a|net.c|init": 5, "a|disk.c|init": 7, "f(int)": 100}),
                            leaves({"b|disk.c|init": 8, "b|net.c|init": 5, "f(long)": 50}))["functions"]
        self.assertEqual([(f["name"], f["self_change"], f["note"]) for f in rows],
                         [("f(int)", -100, "vanished"), ("f(long)", 50, "new"), ("init", 1, ""), ("init", 0, "")])

    def test_inlining_is_no_regression(self):
        rows = by_name(self.changes({"main": (10, {"helper": (9, 90)}), "helper": (90, {})}, {"main": (95, {})})["functions"])
        self.assertEqual([rows["main"][key] for key in ("self_change", "inclusive_change", "note")], [85, -5, "shifted"])
        self.assertEqual(rows["helper"]["note"], "vanished")

    def test_noise_is_marked_only_in_sampled_time(self):
        old, new = leaves({"a": 100_000, "b": 100_000, "c": 900_000}), leaves({"a": 110_000, "b": 200_000, "c": 900_000})
        rows = by_name(self.changes(old, new, events="Ns", header="desc: Sample period: 1000 ns")["functions"])
        self.assertEqual((rows["a"]["note"], rows["a"]["self_noise"], rows["b"]["note"]), ("noise", True, ""))
        rows = by_name(self.changes(old, new, events="Ops", header="desc: Sample period: 1000 ns")["functions"])
        self.assertEqual(rows["a"]["note"], "")

    def test_the_gate(self):
        self.assertIn("grew from 3,548,306 to 10,715,568", self.quern("diff", FAST, SLOW, "--fail-above=201", status=3).stderr)
        self.quern("diff", FAST, SLOW, "--fail-above=202%")
        self.quern("diff", SLOW, FAST, "--fail-above=0")
        self.quern("diff", FAST, FAST, "--fail-above=0")
        old, new = self.write("old", "events: A B\nfn=f\n1 9 0\n"), self.write("new", "events: B A\nfn=f\n1 1 9\n")
        self.quern("diff", old, new, "--fail-above=5")
        self.quern("diff", old, new, "--fail-above=5", "--event=all", status=3)

    def test_a_cut_profile_does_not_pass_the_gate(self):
        paths = PROFILES / "xdebug-plain.out", PROFILES / "xdebug-no-summary.out"
        self.assertIn("cannot judge an incomplete", self.refusal("diff", *paths, "--fail-above=1"))

    def test_profiles_of_different_events_are_refused(self):
        self.assertIn("no event 'Ir'", self.refusal("diff", FAST, PROFILES / "xdebug-plain.out"))

    def test_the_graph_shows_what_changed(self):
        dot = self.quern("diff", FAST, SLOW, "--format=dot").stdout
        self.assertIn("self +2.67M (+300.3%)", dot)
        self.assertNotIn("hash_word", dot)


unittest.main()
