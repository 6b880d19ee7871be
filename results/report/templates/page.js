"use strict";

// A chart can be measured only while it shows, so each is drawn when it first does.
function drawVisibleCharts() {
  for (const plot of document.querySelectorAll(".plot")) {
    if (!plot.offsetWidth) continue;
    const source = plot.querySelector(":scope > script");
    if (source) {
      const { data, layout } = JSON.parse(source.textContent);
      source.remove();
      const whole = structuredClone(layout); // Plotly writes the zoom into the layout.
      Plotly.newPlot(plot, data, layout, { displayModeBar: false, responsive: true });
      addZoom(plot, whole);
      plot.on("plotly_click", ({ points: [{ customdata }] }) => customdata && fillTable(plot, customdata));
      plot.on("plotly_clickannotation", ({ annotation }) => fillTable(plot, { cluster: annotation.name }));
      plot.on("plotly_afterplot", () => letScale(plot));
      letScale(plot);
    } else {
      Plotly.Plots.resize(plot);
    }
  }
  markWideTables();
  document.querySelectorAll(".condition:not([hidden])").forEach(explorerIn);
}

// A page is printed at another width, and with no time to draw its charts again.
function letScale(plot) {
  for (const svg of plot.querySelectorAll(".main-svg")) {
    svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`);
  }
}

// A finger cannot hover, so a tap shows a term's meaning at the foot of the screen.
function explain(term) {
  const note = document.getElementById("meaning");
  note.hidden = !term;
  note.textContent = term ? `${term.textContent}: ${term.title}` : "";
}

// Dragging zooms only once it is asked for, so that a finger can scroll past a chart.
function addZoom(plot, whole) {
  const button = document.createElement("button");
  button.className = "zoom";
  const show = (isOn) => {
    button.ariaPressed = isOn;
    button.textContent = isOn ? "Drag to zoom · Reset" : "Zoom";
  };
  show(false);
  button.addEventListener("click", () => {
    const isOn = button.ariaPressed === "false";
    show(isOn);
    if (isOn) Plotly.relayout(plot, { dragmode: "zoom" });
    else Plotly.react(plot, plot.data, structuredClone(whole));
  });
  plot.before(button);
}

function markWideTables() {
  for (const box of document.querySelectorAll(".scrolls")) {
    box.previousElementSibling.hidden = box.scrollWidth <= box.clientWidth + 1;
  }
}

// The address alone says which condition shows, so reloading, Back and links all agree.
function showConditionOfAddress(select) {
  const target = document.getElementById(location.hash.slice(1));
  const conditions = [...document.querySelectorAll(".condition")];
  const shown = target?.closest(".condition") ?? conditions[0];
  select.selectedIndex = conditions.indexOf(shown);
  conditions.forEach((condition) => (condition.hidden = condition !== shown));
  drawVisibleCharts();
  target?.scrollIntoView();
}

function showOneOf(options, select) {
  const show = () => options.forEach((option, n) => (option.hidden = n !== select.selectedIndex));
  const follow = () => {
    show();
    drawVisibleCharts();
  };
  select.addEventListener("change", follow);
  addEventListener("pageshow", follow);
}

function compareCells(first, second) {
  const [a, b] = [first, second].map((text) => Number(text.split(" ± ")[0]));
  return Number.isNaN(a - b) ? first.localeCompare(second, undefined, { numeric: true }) : a - b;
}

function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.ariaSort === "descending" ? 1 : -1;
  table.querySelectorAll("th").forEach((other) => (other.ariaSort = null));
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const textOf = (row) => row.cells[heading.cellIndex].textContent;
  const rows = [...table.tBodies[0].rows];
  rows.sort((a, b) => !textOf(a) - !textOf(b) || sign * compareCells(textOf(a), textOf(b)));
  table.tBodies[0].append(...rows);
}

for (const select of document.querySelectorAll(".chart-choice")) {
  showOneOf(select.parentElement.querySelectorAll(".choice"), select);
}
for (const select of document.querySelectorAll("#condition")) {
  select.addEventListener("change", () => {
    location.hash = `condition-${select.selectedIndex}`;
    showConditionOfAddress(select);
  });
  for (const event of ["hashchange", "pageshow"]) {
    addEventListener(event, () => showConditionOfAddress(select));
  }
  showConditionOfAddress(select);
}
for (const heading of document.querySelectorAll(".sortable th")) {
  heading.addEventListener("click", () => sortBy(heading));
}
for (const event of ["click", "focusin"]) {
  addEventListener(event, ({ target }) => explain(target.closest?.("abbr")));
}
addEventListener("resize", markWideTables);
drawVisibleCharts();
