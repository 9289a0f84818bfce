"use strict";
// What the scripts of the page share. Text reaches the page only as text nodes.

/** @type {(id: string) => HTMLElement} */
const byId = (id) => document.getElementById(id);

/** @type {(tag: string, properties?: object, ...children: (Node | string)[]) => HTMLElement} */
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @type {(element: Element, children: Node[]) => Element} For lists too long to spread. */
function fill(element, children) {
  for (const child of children) element.append(child);
  return element;
}

const numberFormat = new Intl.NumberFormat("en-US");
/** @type {(cost: Cost) => number | bigint} */
const exact = (cost) => (typeof cost === "string" ? BigInt(cost) : cost);
/** @type {(cost: Cost) => string} */
const grouped = (cost) => numberFormat.format(exact(cost));
/** @type {(text: Node | string, className?: string) => HTMLElement} */
const cell = (text, className = "") => make("td", { className }, text);

/** @type {(numbers: string[], words: string[]) => HTMLElement} */
const heading = (numbers, words) => make("thead", {}, make("tr", {},
  ...numbers.map((text) => make("th", {}, text)),
  ...words.map((text) => make("th", { className: "words" }, text))));

/** @param {string} id */
function hideSection(id) {
  byId(id).hidden = document.querySelector(`nav a[href="#${id}"]`).hidden = true;
}

const data = JSON.parse(byId("data").textContent);
document.title = byId("title").textContent = data.title;
if (!data.runs) hideSection("timeline");
if (!data.events) ["shares", "parts", "functions", "graph", "flame", "source"].forEach(hideSection);
