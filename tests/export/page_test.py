"""`quern html` and the flame graph, driven in Chromium."""

import unittest

from browser import Browser
from support import PROFILES, TIMELINE_HEADER, CommandTest, profile_text

NAMES = "#function-table td.name"


class Page(CommandTest):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def show(self, *arguments, command="html", name="page.html"):
        self.quern(command, *arguments, "-o", name)
        self.browser.open(self.folder / name)
        return self.browser

    def tearDown(self):
        self.assertEqual(self.browser.faults(), [])

    def frame_width(self, name):
        return self.browser.evaluate(f"""parseFloat([...document.querySelectorAll('.frame')]
            .find(e => e.textContent.startsWith('{name}\\n')).getAttribute('width'))""")

    def test_every_section_of_a_series(self):
        self.write("words.c", "".join(f"line {number} of words.c\n" for number in range(1, 80)))
        page = self.show(PROFILES / "callgrind-series.out", "--source-dir=.")
        self.assertEqual(page.texts(".card b"), ["95.6%", "4.4%"])
        bars = page.evaluate("Chart.getChart('parts-chart').data.datasets.map(set => set.data)")
        self.assertEqual((len(bars[0]), sum(map(sum, bars))), (5, 3548306))

        self.assertTrue(page.texts(NAMES)[0].startswith("__strcmp_avx2"))
        page.click("th[data-sort=inclusive]")
        self.assertEqual(page.texts("#function-table td")[2], "3,548,306")
        page.type("#search", "_WORD words.c")
        self.assertEqual(page.texts(NAMES), ["make_wordwords.c", "hash_wordwords.c"])
        page.click(NAMES, "make_word")
        self.assertEqual(page.texts("#detail .link")[1:], ["main", "next_random"])

        page.click("#graph-view .node", "find_entry")
        self.assertEqual(page.texts("#detail h3")[0], "find_entry")

        self.assertAlmostEqual(self.frame_width("next_random"), 100 * 157419 / 3548306, 3)
        page.click(".frame rect + text", "make_word")
        self.assertAlmostEqual(self.frame_width("next_random"), 100 * 157419 / 579694, 3)
        page.type("#flame-search", "strcmp_avx2")
        self.assertEqual(page.texts("#flame-found"), ["34.3% matches"])
        page.click("#flame-inverted")
        self.assertTrue(page.texts(".flame-view:not([hidden]) title")[0].startswith("__strcmp_avx2"))

        page.click("#causes .link", "words.c:22")
        self.assertEqual(page.texts("#source-table .chosen .code"), ["line 22 of words.c"])
        self.assertEqual(page.texts("#source-table .chosen + .call td")[::3], ["155,614", "  → calloc (778×)"])

        self.assertNotIn("line 22 of", self.quern("html", PROFILES / "callgrind-series.out", "-I.", "--no-source").stdout)

    def test_large_costs_are_exact(self):
        cells = self.show(PROFILES / "form-large-costs.out").texts("#function-table td")
        self.assertEqual((cells[0], cells[6]), ("9,007,199,254,740,993", "9,007,199,254,740,992"))

    def test_another_event(self):
        page = self.show(PROFILES / "form-event-formulas.out")
        page.evaluate("const choice = document.getElementById('event'); choice.value = 1; choice.onchange()")
        self.assertEqual(page.texts("#function-table td")[:6:5], ["30", "chasedemo.c"])

    def test_users_text_stays_text(self):
        names = ["</script><script>alert(1)</script>", "<img src=x onerror=alert(2)>", "<!--<script>", "{{script}}", '"\\']
        self.write("app.c", "</script><b>bold</b>\n")
        text = profile_text({name: (9 - i, {}) for i, name in enumerate(names)}, "<i>Ir", "cmd: </title><u>x")
        page = self.show(self.write("p", text))
        self.assertEqual(page.texts(NAMES), [name + "app.c" for name in names])
        self.assertEqual(page.texts("#source-table .code"), ["</script><b>bold</b>"])
        self.assertEqual(page.evaluate("document.title"), "</title><u>x")
        self.assertEqual(page.texts("img, u, i"), [])

    def test_a_profile_with_no_cost(self):
        self.assertEqual(self.show(self.write("p", "events: Ir\ntotals: 0\n")).texts(NAMES), [])

    def test_timeline(self):
        rows = [f"a/generational,minor,{i * 10**6},{1000 + i % 7},5,{2 << 20},{1 << 20},{8 << 20},0,{2 << 20},{4 << 20}" for i in range(20000)]
        rows[12345] = f"a/generational,major,{12345 * 10**6},{9 * 10**6},5,{6 << 20},{1 << 20},{8 << 20},0,0,0"
        rows += [f"b/incremental,frame,{i * 10**8},{(i + 1) * 10**7},0,0,1,1,1,0,0" for i in range(3)]
        path = self.write("t.csv", "\n".join([TIMELINE_HEADER, *rows]))
        page = self.show("--timeline", path)
        self.assertEqual(page.texts("section:not([hidden]) h2"), ["Collections"])
        cells = page.texts("#timeline-runs td")
        self.assertEqual([cells[i] for i in (0, 1, 6, 8, 17)], ["19,999", "1", "9 ms", "6.0 MiB", "2 of 3"])

        def drawn(chart, label):
            return page.evaluate(f"Chart.getChart('{chart}').data.datasets.find(s => s.label == '{label}').data.map(p => p.y)")

        self.assertEqual((max(drawn("heap-chart", "used")), drawn("latency-chart", "major")), (6, [9]))
        self.assertLess(len(drawn("heap-chart", "used")), 3000)
        page.click("#timeline-runs td", "b/incremental")
        self.assertEqual(drawn("latency-chart", "frame"), [10, 20, 30])
        self.assertGreaterEqual(page.evaluate("Chart.getChart('latency-chart').scales.y.max"), 30)
        x, y = page.evaluate("""(box => [box.x + box.width / 2, box.y + box.height / 2])(
            document.getElementById('latency-chart').getBoundingClientRect())""")
        for kind, offset in ("mousePressed", 0), ("mouseReleased", 100):
            page.call("Input.dispatchMouseEvent", type=kind, x=x + offset, y=y, button="left", clickCount=1)
        self.assertGreater(page.evaluate("Chart.getChart('heap-chart').scales.x.min"), 0.05)
        page = self.show(PROFILES / "callgrind-default.out", "--timeline", path)
        self.assertEqual(len(page.texts("section:not([hidden])")), 6)

    def test_the_flame_graph_zooms_on_its_own(self):
        page = self.show(PROFILES / "callgrind-default.out", command="flame", name="flame.svg")
        page.click(".frame rect + text", "make_word")
        self.assertEqual(self.frame_width("make_word"), 100)


unittest.main()
