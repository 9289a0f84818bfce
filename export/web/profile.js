/**
 * What export/html.c writes.
 * @typedef {number | string} Cost A string holds an integer above 2^53.
 * @typedef {object} ProfileEvent
 * @property {string} name
 * @property {string} description
 * @property {boolean} isTime
 * @property {Cost} total
 * @property {Cost[]} self By function.
 * @property {Cost[]} inclusive By function.
 * @property {Cost[]} edges
 * @typedef {object} Source
 * @property {string} path
 * @property {boolean} newer
 * @property {string[]} text Empty if the file was not found.
 * @property {Cost[][]} rows Line, callee or -1, calls, and a cost for each event.
 * @typedef {object} Profile
 * @property {string} title
 * @property {string} path
 * @property {string[]} warnings
 * @property {number} event The one that the shares and the pictures show.
 * @property {ProfileEvent[]} events
 * @property {{name: string, title: string, color: string, cost: Cost, share: number,
 *             detail: string}[]} classes
 * @property {[string, number, number, Cost, number, number, number][]} functions
 *           Name, file, object, calls, class, cycle, costliest line.
 * @property {string[]} places Files and objects.
 * @property {[number, number, Cost][]} edges Caller, callee, calls.
 * @property {Record<string, any>[]} causes As `quern report --causes` has them.
 * @property {Record<string, any>[]} [survivors] Likewise.
 * @property {Record<string, any>[]} by_part As `quern report --by=part` has them.
 * @property {Source[]} sources
 */

/** @type {Profile} */
const profile = data;
const mainEvent = profile.events[profile.event];
const usedClasses = profile.classes.filter((each) => each.cost != 0);
const functions = profile.functions.map(([name, file, object, calls, kind, cycle, line], id) => ({
  id, name, calls, cycle, line,
  file: profile.places[file],
  object: profile.places[object],
  kind: profile.classes[kind],
}));
const ROWS_AT_ONCE = 200;
const view = { event: profile.event, sort: "self", descending: true, chosen: -1, listed: functions };

// ---- Small parts ----

/** @type {(share: number) => string} */
const percent = (share) => (share > 0 && share < 0.0005 ? "<0.1" : (100 * share).toFixed(1)) + "%";
/** @type {(cost: Cost, event?: ProfileEvent) => number} */
const shareOf = (cost, event = profile.events[view.event]) =>
  Number(cost) / Number(event.total) || 0;
/** @type {(path: string) => string} */
const lastPart = (path) => (path === "???" || path === "~" ? "" : path.split(/[/\\]/).pop());
/** @type {(a: any, b: any) => number} */
const ascending = (a, b) => (a < b ? -1 : a > b ? 1 : 0);

/** @type {(cost: Cost, event: ProfileEvent) => string} */
function amount(cost, event) {
  if (!event.isTime) return `${grouped(cost)} ${event.name}`;
  const units = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]];
  const [size, unit] = units.find(([least]) => cost >= least) ?? [1, "ns"];
  return `${Number((cost / size).toPrecision(3))} ${unit}`;
}

/** @type {(cost: Cost) => HTMLElement} */
const costCell = (cost) => cell(cost == 0 ? "" : grouped(cost));
/** @type {(text: string, onclick: () => void) => HTMLElement} */
const link = (text, onclick) => make("span", { className: "link", onclick }, text);

/** @type {(share: number, color: string) => HTMLElement} */
function shareCell(share, color) {
  const element = cell(share ? percent(share) : "", "share");
  element.style.background = `linear-gradient(to right, ${color}55 ${100 * share}%, transparent 0)`;
  return element;
}

/** @type {(each: typeof functions[0], label?: Node | string) => HTMLElement} */
function nameCell(each, label = each.name) {
  const place = lastPart(each.file) || lastPart(each.object);
  const element = make("td", { className: "name" },
    make("span", { className: "dot", style: `background: ${each.kind.color}` }), label,
    make("small", {}, [each.cycle && `cycle ${each.cycle}`, !each.name.includes(place) && place]
      .filter(Boolean).join(" · ")));
  element.title = [each.name, each.file, each.object, each.kind.title].filter(Boolean).join("\n");
  return element;
}

// ---- Shares and parts ----

function showShares() {
  byId("total").textContent = `of ${amount(mainEvent.total, mainEvent)}, in ${profile.path}`;
  fill(byId("warnings"), profile.warnings.map((text) => make("p", { className: "warning" }, text)));
  for (const { title, color, share, cost, detail } of usedClasses) {
    byId("share-bar").append(
      make("div", { title, style: `width: ${100 * share}%; background: ${color}` }));
    byId("share-cards").append(make("div", { className: "card", style: `border-color: ${color}` },
      make("b", {}, percent(share)), title,
      make("small", {}, [amount(cost, mainEvent), detail].filter(Boolean).join(" · "))));
  }
  const kinds = usedClasses.filter((each) => each !== profile.classes[0]);
  const rows = profile.causes.map((cause) => {
    const place = lastPart(cause.source) + (cause.line ? `:${cause.line}` : "");
    const call = `${cause.name} → ${cause.callee}`;
    return make("tr", {},
      shareCell(cause.share, "#8a94a3"),
      ...kinds.map((each) => shareCell(cause[`share_${each.name}`], each.color)),
      costCell(cause.calls),
      cell(sourceLink(place, cause.source, cause.line), "words"),
      make("td", { className: "name", title: call }, call));
  });
  byId("causes").hidden = !rows.length;
  byId("causes").querySelector("table").append(
    heading(["all", ...kinds.map((each) => each.name), "calls"], ["line", "call"]),
    make("tbody", {}, ...rows));
}

function showSurvivors() {
  byId("survivors").hidden = !profile.survivors;
  const rows = (profile.survivors ?? []).map((row) => make("tr", {},
    shareCell(row.share, "#8a56c7"), costCell(row.self_SurvivedBytes),
    costCell(row.self_PromotedBytes ?? 0),
    cell(sourceLink(`${lastPart(row.source)}:${row.line}`, row.source, row.line), "words"),
    cell(row.name, "name")));
  byId("survivors").querySelector("table").append(
    heading(["share", "bytes survived", "promoted"], ["line", "function"]), make("tbody", {}, ...rows));
}

function showParts() {
  const MOST_BARS = 400;
  const parts = profile.by_part;
  if (parts.length < 2) return hideSection("parts");
  const threaded = parts.some((part) => part.thread !== parts[0].thread);
  const label = (part) => `${part.part}${threaded ? `, thread ${part.thread}` : ""}`;
  const size = Math.ceil(parts.length / MOST_BARS);
  const bars = Array.from({ length: Math.ceil(parts.length / size) },
    (_, index) => parts.slice(index * size, (index + 1) * size));
  const cost = (bar, name) =>
    bar.reduce((sum, part) => sum + part[`share_${name}`] * part[`self_${mainEvent.name}`], 0);
  const scale = mainEvent.isTime ? 1e6 : 1;
  new Chart(byId("parts-chart"), {
    type: "bar",
    data: {
      labels: bars.map((bar) => label(bar[0]) + (bar.length > 1 ? ` to ${label(bar.at(-1))}` : "")),
      datasets: usedClasses.map(({ name, title, color }) => ({
        label: title,
        backgroundColor: color,
        categoryPercentage: bars.length > 60 ? 1 : 0.9,
        barPercentage: 1,
        data: bars.map((bar) => Math.round(cost(bar, name)) / scale),
      })),
    },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "index", intersect: false },
      plugins: {
        tooltip: { callbacks: {
          title: ([item]) => `Part ${item.label}`,
          afterTitle: ([item]) => (size === 1 ? bars[item.dataIndex][0].trigger : ""),
        } },
      },
      scales: {
        x: { stacked: true, grid: { display: false }, ticks: { maxRotation: 0, maxTicksLimit: 25 } },
        y: { stacked: true, title: { display: true, text: mainEvent.isTime ? "ms" : mainEvent.name } },
      },
    },
  });
}

// ---- Functions ----

function listMore() {
  const event = profile.events[view.event];
  const body = byId("function-table").tBodies[0];
  for (const each of view.listed.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE)) {
    const row = make("tr", { onclick: () => choose(each.id) },
      costCell(event.self[each.id]), shareCell(shareOf(event.self[each.id]), each.kind.color),
      costCell(event.inclusive[each.id]), shareCell(shareOf(event.inclusive[each.id]), "#8a94a3"),
      costCell(each.calls), nameCell(each));
    row.dataset.function = each.id;
    row.classList.toggle("chosen", each.id === view.chosen);
    body.append(row);
  }
}

function listFunctions() {
  const event = profile.events[view.event];
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (each) => {
    each.text ??= `${each.name} ${each.file} ${each.object} ${each.kind.name}`.toLowerCase();
    return words.every((word) => each.text.includes(word));
  };
  const key = {
    self: (each) => exact(event.self[each.id]),
    inclusive: (each) => exact(event.inclusive[each.id]),
    calls: (each) => exact(each.calls),
    name: (each) => each.name,
  }[view.sort];
  const sign = view.descending ? -1 : 1;
  view.listed = (words.length ? functions.filter(matches) : functions.slice())
    .sort((a, b) => sign * ascending(key(a), key(b)));
  const self = view.listed.reduce((sum, each) => sum + Number(event.self[each.id]), 0);
  byId("found").textContent =
    `${grouped(view.listed.length)} of ${grouped(functions.length)} functions, ` +
    `${percent(shareOf(self))} self`;

  const head = heading([`Self ${event.name}`, "Self", `Incl. ${event.name}`, "Incl.", "Calls"],
    ["Function"]);
  const sorts = ["self", "self", "inclusive", "inclusive", "calls", "name"];
  head.querySelectorAll("th").forEach((element, index) => {
    const sort = (element.dataset.sort = sorts[index]);
    if (sort === view.sort && sorts[index + 1] !== sort) {
      element.setAttribute("aria-sort", view.descending ? "descending" : "ascending");
    }
    element.onclick = () => {
      view.descending = sort === view.sort ? !view.descending : sort !== "name";
      view.sort = sort;
      listFunctions();
    };
  });
  byId("function-table").replaceChildren(head, make("tbody"));
  byId("function-scroll").scrollTop = 0;
  listMore();
}

/** @type {(id: number, end: 0 | 1, title: string) => Node[]} `end` is the edges' end at `id`. */
function neighbours(id, end, title) {
  const costs = profile.events[view.event].edges;
  const edges = [];
  profile.edges.forEach((edge, index) => {
    // A function's calls to itself are part of its own cost already.
    if (edge[end] === id) edges.push({ edge, cost: edge[0] === edge[1] ? 0 : costs[index] });
  });
  edges.sort((a, b) => ascending(exact(b.cost), exact(a.cost)));
  const rows = edges.slice(0, ROWS_AT_ONCE).map(({ edge, cost }) => {
    const other = functions[edge[1 - end]];
    return make("tr", {}, costCell(cost), shareCell(shareOf(cost), other.kind.color),
      costCell(edge[2]), nameCell(other, link(other.name, () => choose(other.id))));
  });
  const head = heading([profile.events[view.event].name, "", "Calls"], [""]);
  return rows.length
    ? [make("h3", {}, `${title} (${grouped(edges.length)})`),
       make("table", {}, head, make("tbody", {}, ...rows))]
    : [];
}

/** @param {number} id The function to show in every section. */
function choose(id) {
  const each = functions[(view.chosen = id)];
  const event = profile.events[view.event];
  document.querySelectorAll("#function-table .chosen, #graph-view .chosen")
    .forEach((element) => element.classList.remove("chosen"));
  document.querySelector(`#function-table [data-function="${id}"]`)?.classList.add("chosen");
  byId(`f${id}`)?.classList.add("chosen");
  byId("detail").replaceChildren(
    make("h3", {}, each.name),
    make("p", { className: "note" },
      sourceLink(each.file + (each.line ? `:${each.line}` : ""), each.file, each.line),
      make("br"), each.object),
    make("p", {},
      `${each.cycle ? "At most " : ""}${percent(shareOf(event.inclusive[id]))} inclusive, ` +
      `${percent(shareOf(event.self[id]))} self, ${each.kind.title}` +
      (each.cycle ? `; in cycle ${each.cycle}` : "")),
    ...neighbours(id, 1, "Callers"), ...neighbours(id, 0, "Callees"));
  showSource(profile.sources.findIndex((source) => source.path === each.file), each.line);
}

function showFunctions() {
  fill(byId("event"), profile.events.map(({ name, description }, index) =>
    make("option", { value: index }, description ? `${name}: ${description}` : name)));
  byId("event").value = view.event;
  byId("event").onchange = () => {
    view.event = Number(byId("event").value);
    listFunctions();
    listSources();
    if (view.chosen >= 0) choose(view.chosen);
  };
  byId("search").oninput = listFunctions;
  byId("function-scroll").onscroll = ({ target }) => {
    if (target.scrollTop + 2 * target.clientHeight > target.scrollHeight) listMore();
  };
  listFunctions();
}

// ---- Pictures ----

function showGraph() {
  const frame = byId("graph-view");
  const image = frame.querySelector("svg");
  const natural = image.width.baseVal.value;
  let width = natural;
  const resize = (wanted) => {
    const factor = wanted / width;
    const left = (frame.scrollLeft + frame.clientWidth / 2) * factor - frame.clientWidth / 2;
    const top = frame.scrollTop * factor;
    width = wanted;
    image.style.cssText = `width: ${width}px; height: auto`;
    frame.scrollTo(left, top);
  };
  byId("graph-in").onclick = () => resize(width * 1.3);
  byId("graph-out").onclick = () => resize(width / 1.3);
  byId("graph-fit").onclick = () => resize(Math.min(natural * 0.85, frame.offsetWidth - 20));
  byId("graph-fit").click();
  let moved = 0;
  frame.onpointerdown = () => { moved = 0; };
  frame.onpointermove = (event) => {
    if (event.buttons !== 1 || event.pointerType !== "mouse" || event.target === frame) return;
    moved += Math.abs(event.movementX) + Math.abs(event.movementY);
    frame.scrollBy(-event.movementX, -event.movementY);
  };
  frame.onclick = (event) => {
    const node = event.target.closest(".node");
    if (!node || moved > 5) return;
    choose(Number(node.id.slice(1)));
    byId("functions").scrollIntoView();
  };
}

function showFlames() {
  const views = [...document.querySelectorAll(".flame-view")];
  const flames = views.map((each) => enableFlame(each.querySelector("svg"), choose));
  const current = () => flames[Number(byId("flame-inverted").checked)];
  const search = () => {
    const text = byId("flame-search").value;
    const share = current().search(text);
    byId("flame-found").textContent = text ? `${percent(share)} matches` : "Click a frame to zoom.";
  };
  byId("flame-search").oninput = search;
  byId("flame-reset").onclick = () => current().reset();
  byId("flame-inverted").onchange = () => {
    views.forEach((each, index) => { each.hidden = flames[index] !== current(); });
    current().reset();
    search();
  };
  byId("flame-inverted").onchange();
}

// ---- Source ----

/** @type {(text: string, path: string, line: number) => Node | string} */
function sourceLink(text, path, line) {
  const index = profile.sources.findIndex((source) => source.path === path);
  return index < 0 ? text : link(text, () => {
    showSource(index, line);
    byId("source").scrollIntoView();
  });
}

/** @type {(row: Cost[]) => Cost} */
const rowCost = (row) => row[3 + view.event];

function listSources() {
  const shown = Math.max(0, byId("source-file").selectedIndex);
  byId("source-file").replaceChildren(...profile.sources.map(({ path, rows }) => {
    const self = rows.reduce((sum, row) => sum + (row[1] < 0 ? Number(rowCost(row)) : 0), 0);
    return make("option", {}, `${percent(shareOf(self))}  ${path}`);
  }));
  showSource(shown, 0);
}

/** @type {(index: number, line: number) => void} Line 0 stands for the costliest. */
function showSource(index, line) {
  const WHOLE_FILE_LINES = 3000;
  const CONTEXT = 8;
  const source = profile.sources[index];
  if (!source) return;
  byId("source-file").selectedIndex = index;
  byId("source-note").textContent = !source.text.length ? "The page does not hold this file's text."
    : source.newer ? "The file has changed since the profile was written." : "";
  const rowsAt = new Map();
  let costliest = source.rows[0];
  for (const row of source.rows) {
    if (!rowsAt.has(row[0])) rowsAt.set(row[0], []);
    rowsAt.get(row[0]).push(row);
    if (row[1] < 0 && Number(rowCost(row)) > Number(rowCost(costliest))) costliest = row;
  }
  const numbers = new Set(rowsAt.keys());
  const add = (first, last) => {
    for (let at = Math.max(first, 1); at <= Math.min(last, source.text.length); at++) numbers.add(at);
  };
  if (source.text.length <= WHOLE_FILE_LINES) add(1, WHOLE_FILE_LINES);
  else rowsAt.forEach((_, number) => add(number - CONTEXT, number + CONTEXT));

  const body = make("tbody");
  let previous = 0;
  for (const number of [...numbers].sort(ascending)) {
    const rows = rowsAt.get(number) ?? [];
    const own = rows[0]?.[1] < 0 ? rowCost(rows[0]) : 0;
    const text = number ? source.text[number - 1] ?? "" : "(no line information)";
    if (source.text.length && number > previous + 1) {
      body.append(make("tr", {}, cell(""), cell(""), cell("⋮", "line"), cell("")));
    }
    previous = number;
    body.append(make("tr", { className: number === (line || costliest[0]) ? "chosen" : "" },
      costCell(own), shareCell(shareOf(own), profile.classes[0].color),
      cell(String(number), "line"), cell(text, "code")));
    const calls = rows.filter((each) => each[1] >= 0);
    for (const row of calls.sort((a, b) => Number(rowCost(b)) - Number(rowCost(a)))) {
      const callee = functions[row[1]];
      const name = callee.name.length > 90 ? callee.name.slice(0, 89) + "…" : callee.name;
      body.append(make("tr", { className: "call" },
        costCell(rowCost(row)), shareCell(shareOf(rowCost(row)), callee.kind.color), cell("", "line"),
        make("td", { className: "code" }, `${text.match(/^\s*/)[0]}  → `,
          link(name, () => choose(callee.id)), ` (${grouped(row[2])}×)`)));
    }
  }
  byId("source-table").replaceChildren(
    heading([profile.events[view.event].name, "Share", "Line"], [lastPart(source.path)]), body);
  const frame = byId("source-scroll");
  frame.scrollTop = (body.querySelector(".chosen")?.offsetTop ?? 0) - frame.clientHeight / 3;
}

showShares();
showSurvivors();
showParts();
showFunctions();
showGraph();
showFlames();
if (!profile.sources.length) hideSection("source");
byId("source-file").onchange = () => showSource(byId("source-file").selectedIndex, 0);
listSources();
if (functions.length) choose(view.listed[0].id);
