"use strict";

// The tables of samples. Users' text reaches the page only through `textContent` and `value`.

const library = document.getElementById("datatables");
const loading = library && import(
  URL.createObjectURL(new Blob([JSON.parse(library.textContent)], { type: "text/javascript" }))
);
const explorers = new Map();

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function folded(text) {
  return text.normalize("NFKC").toLowerCase();
}

// The reader's labels by row. A browser may refuse storage, and they then last until a reload.
class Labels {
  constructor(key) {
    this.key = `consweep labels ${key}`;
    this.byRow = {};
    this.read();
  }

  read() {
    try {
      this.byRow = JSON.parse(localStorage.getItem(this.key)) ?? this.byRow;
    } catch { /* See above. */ }
  }

  of(sample) {
    const typed = this.byRow[sample.row];
    // Once the sweep has another hint for the row, what was typed before that is out of date.
    return typed && typed.hint === (sample.hint ?? "") ? typed.label : sample.hint ?? "";
  }

  set(sample, label) {
    this.read(); // Another tab may have added some.
    this.byRow[sample.row] = { label: label.trim(), hint: sample.hint ?? "" };
    try {
      localStorage.setItem(this.key, JSON.stringify(this.byRow));
    } catch { /* See above. */ }
  }
}

// A spreadsheet would run some text as a formula.
function csvCell(value) {
  const text = String(value ?? "");
  const isFormula = /^\s*[=+\-@＝＋－＠]|^[\t\r\n]/.test(text) && !/^[+-]?\d+(\.\d+)?$/.test(text);
  return `"${isFormula ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

class Explorer {
  constructor(block, DataTable) {
    const source = block.querySelector("script");
    this.data = JSON.parse(source.textContent);
    source.remove();
    const columns = Object.entries(this.data.columns);
    this.samples = this.data.columns.row.map((_, n) =>
      Object.fromEntries(columns.map(([name, values]) => [name, values[n]])));
    this.labels = new Labels(this.data.key);
    this.part = (name) => block.querySelector(`.${name}`);
    this.keeps = () => true;
    this.table = new DataTable(block.querySelector("table"), {
      data: this.samples,
      columns: this.columns(),
      order: [[0, "asc"]],
      autoWidth: false,
      pageLength: 20,
      layout: { topStart: null, topEnd: null, bottomStart: "info", bottomEnd: { paging: { buttons: 5 } } },
      language: { info: "_START_ to _END_ of _TOTAL_", infoFiltered: "", zeroRecords: "No sample matches." },
    });
    this.listen();
  }

  // None is searchable: DataTables' own search would read the text as HTML.
  columns() {
    const has = (name) => name in this.data.columns;
    const column = (title, shown, key, more) => ({
      title, data: null, searchable: false, type: "num", orderable: Boolean(key), orderSequence: ["asc", "desc"],
      render: (_, use, sample) => (use === "display" ? shown(sample) : key?.(sample) ?? 0), ...more,
    });
    const text = (value, className = "") => element("span", { className, textContent: value ?? "" });
    const content = (s) => s.image ? element("img", { src: s.image, alt: s.id ?? "" }) : text(s.content, "content");
    const takesLabels = Boolean(this.part("download"));
    return [
      column(takesLabels ? "ask" : "row", (s) => text(takesLabels ? s.ask : s.row),
        (s) => (s === this.pinned ? -1 : (takesLabels && s.ask) || 1000 + s.row)),
      column("id", (s) => text(s.id)),
      (has("content") || has("image")) && column("sample", content, null, { className: "sample" }),
      column(this.data.noun, (s) => text(this.data.names[s.cluster]), (s) => s.cluster, { className: "group" }),
      column("confidence", (s) => text((s.confidence / 100).toFixed(2)), (s) => s.confidence),
      has("novelty") && column("novelty", (s) => text(s.novelty?.toFixed(1)), (s) => s.novelty,
        { orderSequence: ["desc", "asc"] }),
      takesLabels && column("your label", (s) => this.field(s)),
    ].filter(Boolean);
  }

  field(sample) {
    const input = element("input", {
      className: "label", value: this.labels.of(sample), ariaLabel: `Label for ${sample.id}`, autocomplete: "off",
    });
    input.setAttribute("list", this.part("known-labels").id);
    input.addEventListener("input", () => this.labels.set(sample, input.value));
    input.addEventListener("change", () => this.countLabels());
    return input;
  }

  listen() {
    const menu = this.part("filter");
    for (const [number, name] of Object.entries(this.data.names)) {
      menu.append(element("option", { value: number, textContent: name }));
    }
    menu.addEventListener("change", () => this.show(menu.value === "" ? {} : { cluster: menu.value }));
    this.part("search").addEventListener("input", () => this.filter());
    this.part("download")?.addEventListener("click", () => this.download());
    if (this.part("download")) this.countLabels();
  }

  // `choice` has a cluster, or a node's title and the places of its leaves.
  show({ cluster, first, last, title, row }) {
    const menu = this.part("filter");
    menu.querySelector(".node")?.remove();
    if (first !== undefined) {
      menu.append(element("option", { className: "node", value: "node", textContent: title, disabled: true }));
      this.keeps = (sample) => sample.place >= first && sample.place <= last;
    } else {
      this.keeps = (sample) => cluster === undefined || sample.cluster === Number(cluster);
    }
    menu.value = first !== undefined ? "node" : cluster ?? "";
    this.pin(this.samples.find((sample) => sample.row === row));
    this.filter();
  }

  pin(sample) {
    const moved = [this.pinned, sample];
    this.pinned = sample;
    for (const each of moved.filter(Boolean)) this.table.row(this.samples.indexOf(each)).invalidate();
    if (sample) this.table.order([0, "asc"]);
  }

  filter() {
    const sought = folded(this.part("search").value).trim();
    const words = sought.split(/\s+/).filter(Boolean);
    const exact = sought ? this.samples.find((sample) => folded(sample.id ?? "") === sought) : undefined;
    if (exact) this.pin(exact);
    this.table.search.fixed("chosen", (_, sample) => {
      if (!this.keeps(sample)) return false;
      if (words.length) sample.sought ??= folded(`${sample.id ?? ""} ${sample.content ?? ""}`);
      return words.every((word) => sample.sought.includes(word));
    }).draw();
  }

  labelled() {
    return this.samples.filter((sample) => this.labels.of(sample));
  }

  countLabels() {
    const labelled = this.labelled();
    this.part("count").textContent = `${labelled.length.toLocaleString("en")} labelled`;
    const known = new Set([...this.data.labels, ...labelled.map((sample) => this.labels.of(sample))]);
    this.part("known-labels").replaceChildren(...[...known].map((value) => element("option", { value })));
  }

  // The sweep's own hints are in the file too, as new hints replace the earlier ones.
  download() {
    const width = this.data.needsRow ? 3 : 2;
    const rows = [["id", "label", "row"], ...this.labelled().map((s) => [s.id, this.labels.of(s), s.row])];
    const text = rows.map((row) => `${row.slice(0, width).map(csvCell).join(",")}\n`).join("");
    const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
    element("a", { href, download: "hints.csv" }).click();
  }
}

function explorerIn(condition) {
  const block = condition.querySelector(".explorer");
  if (block && !explorers.has(block)) {
    explorers.set(block, loading.then((module) => new Explorer(block, module.default)));
  }
  return explorers.get(block);
}

async function fillTable(origin, choice) {
  const condition = origin.closest(".condition");
  const explorer = await explorerIn(condition);
  if (!explorer) return;
  explorer.part("search").value = "";
  explorer.show(choice);
  condition.querySelector(".explorer").scrollIntoView();
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("button.pick");
  if (!button) return;
  event.preventDefault(); // In the tree, it would also open or close the node.
  fillTable(button, { ...button.dataset, title: button.textContent });
});
