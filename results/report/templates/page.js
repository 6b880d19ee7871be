"use strict";

// A chart can be measured only while it shows, so each is drawn when it first does.
function drawVisibleCharts() {
  for (const plot of document.querySelectorAll(".plot")) {
    if (!plot.offsetWidth) continue;
    const source = plot.querySelector(":scope > script");
    if (source) {
      const { data, layout } = JSON.parse(source.textContent);
      source.remove();
      Plotly.newPlot(plot, data, layout, { displayModeBar: false, responsive: true });
    } else {
      Plotly.Plots.resize(plot);
    }
  }
}

function showOneOf(options, select) {
  const show = () => options.forEach((option, n) => (option.hidden = n !== select.selectedIndex));
  show(); // A browser restores the choice on a reload.
  select.addEventListener("change", () => {
    show();
    drawVisibleCharts();
  });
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
  showOneOf(document.querySelectorAll(".condition"), select);
}
for (const heading of document.querySelectorAll(".sortable th")) {
  heading.addEventListener("click", () => sortBy(heading));
}
drawVisibleCharts();
