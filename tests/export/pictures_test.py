"""`quern graph` and `quern flame`, and every sample in every format."""

import csv
import io
import re
import subprocess
import unittest
from xml.etree import ElementTree

from support import EXPECTED, PROFILES, CommandTest, profile_text

ODD_NAMES = ["café_latin1", "größe_日本", 'say "hi" \\N <b>&{a|b}\\']
HOSTILE_NAMES = ["a&amp;b&#65;", "</svg><script>alert(1)</script>", "]]>", "x\\ny\\l\\G\\E", "--> <!--", "a;b", "&nbsp;&bad"]
SVG = "{http://www.w3.org/2000/svg}"


def texts(svg):
    return ["".join(each.itertext()) for each in ElementTree.fromstring(svg).iter(SVG + "text")]


def tooltips(svg):
    return [each.get("{http://www.w3.org/1999/xlink}title") for each in ElementTree.fromstring(svg).iter(SVG + "a")]


def star(names):
    return profile_text({"main": (1, {name: (1, 10) for name in names}), **{name: (10, {}) for name in names}})


class Pictures(CommandTest):
    def test_every_sample_in_every_format(self):
        for name, _, total, top, _ in EXPECTED:
            def make(*arguments):
                done = self.quern(*arguments, "--no-series", PROFILES / name)
                self.assertEqual([line for line in done.stderr.splitlines() if not line.startswith("quern ")], [])
                return done.stdout

            with self.subTest(name):
                self.assertIn(top, [text.split("\n")[0] for text in tooltips(make("graph", "--format=svg"))])
                self.assertTrue(make("graph", "--format=dot").startswith("digraph"))
                for suffix, magic in ("png", b"\x89PNG"), ("pdf", b"%PDF"):
                    make("graph", "-n", "8", "-o", f"graph.{suffix}")
                    self.assertEqual((self.folder / f"graph.{suffix}").read_bytes()[:4], magic)
                titles = ElementTree.fromstring(make("flame")).iter(SVG + "title")
                self.assertIn(top, [title.text.split("\n")[0] for title in titles])
                for direction in [], ["--inverted"]:
                    stacks = make("flame", "--folded", *direction).splitlines()
                    self.assertEqual(sum(int(line.rsplit(" ", 1)[1]) for line in stacks), int(total))
                self.assertEqual(next(csv.DictReader(io.StringIO(make("report", "--format=csv"))))["name"], top)
                self.assertIn(top, make("report"))
                self.assertIn("</html>", make("html", "--no-source"))

    def test_odd_names_stay_text(self):
        for path, names in (PROFILES / "form-odd-names.out", ODD_NAMES), (self.write("p", star(HOSTILE_NAMES)), HOSTILE_NAMES):
            direct = self.quern("graph", path, "--format=svg")
            later = subprocess.run(["dot", "-Tsvg"], input=self.quern("graph", path).stdout, capture_output=True, text=True, check=True)
            change = self.quern("diff", self.write("old", star([]).replace("Ir", "Ticks" if names is ODD_NAMES else "Ir")), path, "--format=svg")
            for done in direct, later, change:
                self.assertEqual(done.stderr, "")
                self.assertLessEqual(set(names), set(texts(done.stdout)))
                self.assertLessEqual(set(names), {text.split("\n")[0] for text in tooltips(done.stdout)})
            titles = ElementTree.fromstring(self.quern("flame", path).stdout).iter(SVG + "title")
            self.assertLessEqual(set(names), {title.text.split("\n")[0] for title in titles})

    def test_long_names_are_short_in_the_box_and_whole_in_the_tooltip(self):
        names = ["std::vector<std::pair<int, long>, std::allocator<std::pair<int, long> > >::push_back(int const&)",
                 "alloc::raw_vec::finish_grow::h0123456789abcdef"]
        svg = self.quern("graph", self.write("p", star(names)), "--format=svg").stdout
        self.assertLessEqual({"std::vector<…>::push_back(…)", "alloc::raw_vec::finish_grow"}, set(texts(svg)))
        self.assertLessEqual(set(names), {text.split("\n")[0] for text in tooltips(svg)})

    def test_boxes_and_legend(self):
        path = PROFILES / "callgrind-default.out"
        shown = [text.strip() for text in texts(self.quern("graph", path, "--format=svg").stdout)]
        self.assertLessEqual({"71.4% total · 25.1% self", "5,000 calls", "allocation", "4.4%", "line 22"}, set(shown))
        self.assertIn("889,128 (25.1%) self", self.quern("graph", path, "--absolute").stdout)

    def test_focus_and_depth(self):
        svg = self.quern("graph", PROFILES / "callgrind-default.out", "--format=svg", "--focus=make_word", "--depth=1").stdout
        self.assertEqual({text.split("\n")[0] for text in tooltips(svg) if "\n" in text}, {"main", "make_word", "next_random"})

    def test_sixty_thousand_functions_give_a_small_picture(self):
        groups = {f"group{i}": (1, {f"f{i}_{j}": (1, 5) for j in range(300)}) for i in range(200)}
        leaves = {name: (5, {}) for _, callees in groups.values() for name in callees}
        path = self.write("p", profile_text({"main": (1, {name: (1, 1501) for name in groups}), **groups, **leaves}))
        nodes = len(re.findall('class="node"', self.quern("graph", path, "--format=svg").stdout))
        self.assertTrue(10 <= nodes <= 40, nodes)
        self.assertIn("too many to lay out", self.refusal("graph", path, "--threshold=0", "-n", "0", "-o", "all.svg"))

    def test_estimates_are_owned_up_to(self):
        exact = self.write("p", star(["a", "b"]))
        done = self.quern("flame", exact, "--folded")
        self.assertEqual((done.stdout, done.stderr), ("main 1\nmain;a 10\nmain;b 10\n", ""))
        self.assertNotIn("estimated", self.quern("flame", exact).stdout)
        shared = self.write("q", profile_text({
            "main": (0, {"a": (1, 30), "b": (1, 10)}), "a": (0, {"c": (1, 30)}), "b": (0, {"c": (1, 10)}),
            "c": (20, {"d": (1, 20)}), "d": (20, {})}))
        done = self.quern("flame", shared, "--folded")
        self.assertIn("main;a;c;d 15\n", done.stdout)
        for output in done.stderr, self.quern("flame", shared).stdout, self.quern("report", shared, "--tree").stdout:
            self.assertIn("estimated from call edges", output)

    def test_a_profile_with_no_cost(self):
        path = self.write("p", "events: Ir\ntotals: 0\n")
        for command in ["graph", "--format=svg"], ["flame"], ["diff", path, "--format=svg"]:
            ElementTree.fromstring(self.quern(*command, path).stdout)
        for command in ["html"], ["merge"], ["report", "--tree"], ["report", "--source"], ["diff", path]:
            self.assertNotIn("nan", self.quern(*command, path).stdout.split())


unittest.main()
