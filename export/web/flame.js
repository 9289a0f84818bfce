"use strict";

/**
 * Makes a flame graph zoom on a click, and returns its controls.
 * @param {SVGSVGElement} image
 * @param {(id: number) => void} [onChoose] Told which function was clicked.
 * @returns {{reset: () => void, search: (text: string) => number}}
 */
function enableFlame(image, onChoose) {
  const CHARACTER_WIDTH = 7;
  const frames = Array.from(image.querySelectorAll(".frame"), (element) => ({
    element,
    start: parseFloat(element.getAttribute("x")),
    width: parseFloat(element.getAttribute("width")),
    depth: Number(element.dataset.depth),
    name: element.dataset.label ?? element.querySelector("title").textContent.split("\n")[0],
    fill: element.querySelector("rect").getAttribute("fill"),
  }));
  const whole = { start: 0, width: 100, depth: 0 };

  /** @param {{start: number, width: number, depth: number}} target */
  function zoom(target) {
    const pixels = image.getBoundingClientRect().width;
    const middle = target.start + target.width / 2;
    for (const { element, start, width, depth, name } of frames) {
      const above = depth < target.depth;
      const shown = above
        ? start < middle && middle < start + width
        : Math.abs(start + width / 2 - middle) < target.width / 2;
      element.style.display = shown ? "" : "none";
      if (!shown) continue;
      const share = above ? 1 : width / target.width;
      element.setAttribute("x", (above ? 0 : (100 * (start - target.start)) / target.width) + "%");
      element.setAttribute("width", 100 * share + "%");
      element.style.opacity = above ? "0.5" : "";
      const room = Math.floor((share * pixels) / CHARACTER_WIDTH) - 1;
      element.querySelector("text").textContent =
        room < 3 ? "" : name.length > room ? name.slice(0, room - 1) + "…" : name;
    }
  }

  /**
   * Marks the frames whose name holds the text.
   * @param {string} text
   * @returns {number} The share that they cover, nested ones counted once.
   */
  function search(text) {
    let covered = 0;
    let end = 0;
    for (const { element, start, width, name, fill } of frames) {
      const found = text !== "" && name.toLowerCase().includes(text.toLowerCase());
      element.querySelector("rect").setAttribute("fill", found ? "#f07ae0" : fill);
      if (found && start + width / 2 > end) {
        covered += width;
        end = start + width;
      }
    }
    return covered / 100;
  }

  image.setAttribute("width", "100%");
  image.style.cursor = "pointer";
  image.addEventListener("click", (event) => {
    const element = event.target.closest(".frame");
    zoom(frames.find((frame) => frame.element === element) ?? whole);
    if (onChoose && element?.dataset.function) onChoose(Number(element.dataset.function));
  });
  return { reset: () => zoom(whole), search };
}

/** For an image that is a file of its own: "/" searches, and Escape starts afresh. */
function standaloneFlame() {
  const flame = enableFlame(document.documentElement);
  document.addEventListener("keydown", (event) => {
    if (event.key === "/") {
      event.preventDefault();
      flame.search(prompt("Mark the functions whose name holds") ?? "");
    } else if (event.key === "Escape") {
      flame.search("");
      flame.reset();
    }
  });
}
