/**
 * The latency and heap charts, from what export/timeline.c writes.
 * @typedef {number[]} Moment Indexed by the constants below; times in ns, sizes in bytes.
 * @typedef {{name: string, moments: Moment[]}} Run
 * @typedef {{x: number, y: number | null}} Point
 */

/** @param {Run[]} runs */
function showTimeline(runs) {
  const [KIND, START, DURATION, USED_BEFORE, USED, RESERVED, MALLOC, MINOR_AT, MAJOR_AT] = Array(9).keys();
  const [MINOR, MAJOR, SLICE, FRAME] = Array(4).keys();
  const FRAME_BUDGET = 1000 / 60;
  const COLUMNS = 1200;
  const MEGABYTE = 1 << 20;
  const charts = [];
  let shown;

  /** @type {(moments: Moment[], column: number) => number} */
  const largest = (moments, column) => moments.reduce((most, each) => Math.max(most, each[column]), 0);
  /** @type {(run: Run, ...kinds: number[]) => Moment[]} */
  const ofKind = (run, ...kinds) => run.moments.filter((each) => kinds.includes(each[KIND]));
  /** @type {(nanoseconds: number) => string} */
  const milliseconds = (nanoseconds) => `${Number((nanoseconds / 1e6).toPrecision(3))} ms`;
  /** @type {(moment: Moment) => number} */
  const end = (moment) => moment[START] + moment[DURATION];

  /**
   * Keeps the lowest and the highest point of each column of the chart, so that no peak is lost,
   * and the nearest point on either side of the range.
   * @type {(points: Point[], from: number, to: number) => Point[]}
   */
  function thin(points, from, to) {
    const columns = new Map();
    for (const point of points.sort((a, b) => a.x - b.x)) {
      const column = Math.floor(((point.x - from) / (to - from)) * COLUMNS);
      const kept = columns.get(Math.min(Math.max(column, -1), COLUMNS + 1));
      if (column < 0 || !kept) {
        columns.set(Math.min(Math.max(column, -1), COLUMNS + 1), [point, point]);
      } else if (column <= COLUMNS) {
        if (point.y < kept[0].y) kept[0] = point;
        if (point.y > kept[1].y) kept[1] = point;
      }
    }
    return [...columns.values()].flatMap(([low, high]) =>
      low === high ? [low] : low.x < high.x ? [low, high] : [high, low]);
  }

  /** @type {(label: string, color: string, data: Point[], more?: object) => object} */
  const line = (label, color, data, more = {}) => ({
    label, data, yAxisID: "y", borderColor: color, backgroundColor: color, borderWidth: 1.2, pointRadius: 0,
    ...more,
  });

  /** @type {(from: number, to: number) => object[]} */
  function latencyLines(from, to) {
    const points = (kind) =>
      thin(ofKind(shown, kind).map((each) => ({ x: each[START] / 1e9, y: each[DURATION] / 1e6 })), from, to);
    const frames = points(FRAME);
    const budget = frames.length ? [from, to].map((x) => ({ x, y: FRAME_BUDGET })) : [];
    const pauses = [[MAJOR, "major", "#cf3f3f", 1], [SLICE, "major slice", "#e07b2a", 1], [MINOR, "minor", "#8a56c7", 0.4]];
    return [
      line("frame", "#3b74b8", frames),
      line("frame budget", "#5f6b7c", budget, { borderDash: [5, 4] }),
      ...pauses.flatMap(([kind, label, color, height]) => {
        const data = points(kind);
        const marks = data.flatMap(({ x }) => [{ x, y: 0 }, { x, y: height }, { x, y: null }]);
        return [line(label, color, data, { showLine: false, pointRadius: kind === MINOR ? 1.2 : 2.5, borderWidth: 0 }),
                line("", color, marks, { yAxisID: "marks", borderWidth: 1, order: kind === MINOR ? 2 : 1 })];
      }),
    ];
  }

  /** @type {(from: number, to: number) => object[]} */
  function heapLines(from, to) {
    const point = (time, bytes) => ({ x: time / 1e9, y: bytes / MEGABYTE });
    const used = shown.moments.flatMap((each) => each[KIND] === FRAME
      ? [point(end(each), each[USED])]
      : [point(each[START], each[USED_BEFORE]), point(end(each), each[USED])]);
    const steps = (label, color, column, more) => line(label, color,
      thin(shown.moments.filter((each) => each[column]).map((each) => point(end(each), each[column])), from, to),
      { stepped: true, ...more });
    return [
      steps("next major", "#cf3f3f", MAJOR_AT, { borderDash: [5, 4] }),
      steps("next minor", "#8a56c7", MINOR_AT, { borderDash: [2, 3] }),
      steps("reserved", "#5f6b7c", RESERVED),
      steps("malloc", "#c98a00", MALLOC),
      line("used", "#3b74b8", thin(used, from, to), { fill: "origin", backgroundColor: "#3b74b833" }),
    ];
  }

  /** @type {(from?: number, to?: number) => void} In seconds; the whole run if left out. */
  function draw(from, to) {
    from ??= shown.moments.reduce((least, each) => Math.min(least, each[START]), Infinity) / 1e9;
    to ??= shown.moments.reduce((most, each) => Math.max(most, end(each) + 1), 0) / 1e9;
    [latencyLines, heapLines].forEach((lines, index) => {
      charts[index].data.datasets = lines(from, to).filter((each) => each.data.length);
      Object.assign(charts[index].options.scales.x, { min: from, max: to });
      charts[index].update();
    });
  }

  /** @type {(id: string, unit: string, moreScales: object) => void} */
  function addChart(id, unit, moreScales) {
    const canvas = byId(id);
    const sameWidth = (scale) => { scale.width = 64; };
    const chart = new Chart(canvas, {
      type: "line",
      options: {
        animation: false,
        maintainAspectRatio: false,
        interaction: { mode: "nearest", intersect: false },
        plugins: {
          legend: { labels: { boxHeight: 2, boxWidth: 22, filter: (item) => item.text } },
          tooltip: {
            filter: (item) => item.dataset.label,
            callbacks: {
              title: ([item]) => (item ? `${item.parsed.x.toFixed(4)} s` : ""),
              label: (item) => `${item.dataset.label}: ${Number(item.parsed.y.toPrecision(4))} ${unit}`,
            },
          },
        },
        scales: {
          x: { type: "linear", title: { display: true, text: "seconds" }, ticks: { includeBounds: false } },
          ...moreScales,
          y: { beginAtZero: true, title: { display: true, text: unit }, afterFit: sameWidth, ...moreScales.y },
        },
      },
    });
    let anchor = null;
    canvas.onpointerdown = (event) => { anchor = event.offsetX; };
    canvas.onpointerup = (event) => {
      if (anchor !== null && Math.abs(event.offsetX - anchor) > 4) {
        const ends = [anchor, event.offsetX].map((pixel) => chart.scales.x.getValueForPixel(pixel));
        draw(Math.min(...ends), Math.max(...ends));
      }
      anchor = null;
    };
    charts.push(chart);
  }

  /** @type {(run: Run) => HTMLElement} */
  function summary(run) {
    const pauses = Float64Array.from(ofKind(run, MINOR, MAJOR, SLICE), (each) => each[DURATION]).sort();
    const pause = (rank) => (pauses.length ? milliseconds(pauses[Math.ceil(rank * pauses.length) - 1]) : "");
    const frames = ofKind(run, FRAME);
    const late = frames.filter((each) => each[DURATION] / 1e6 > FRAME_BUDGET);
    const peak = Math.max(largest(run.moments, USED_BEFORE), largest(run.moments, USED));
    const row = make("tr", {}, ...[
      ...[MINOR, MAJOR, SLICE].map((kind) => grouped(ofKind(run, kind).length)),
      milliseconds(pauses.reduce((sum, each) => sum + each, 0)), pause(0.5), pause(0.99), pause(1),
      frames.length ? `${grouped(late.length)} of ${grouped(frames.length)}` : "",
      `${(peak / MEGABYTE).toFixed(1)} MiB`,
    ].map((text) => cell(text)), cell(run.name, "name"));
    row.onclick = () => {
      row.parentNode.querySelector(".chosen")?.classList.remove("chosen");
      row.classList.add("chosen");
      shown = run;
      draw();
    };
    return row;
  }

  if (!runs.length) {
    byId("timeline-view").replaceChildren(make("p", {}, "No collection was recorded."));
    return;
  }
  addChart("latency-chart", "ms", {
    marks: {
      type: "linear", axis: "y", position: "left", stack: "left", stackWeight: 1, min: 0, max: 1.3,
      ticks: { display: false }, grid: { display: false },
    },
    y: { stack: "left", stackWeight: 7 },
  });
  addChart("heap-chart", "MiB", {});
  const body = fill(make("tbody"), runs.map(summary));
  byId("timeline-runs").append(heading(
    ["Minor", "Major", "Slices", "Paused", "Median", "99%", "Longest", "Late frames", "Peak used"], ["Run"]), body);
  byId("timeline-reset").onclick = () => draw();
  body.rows[0].click();
}

showTimeline(data.runs);
