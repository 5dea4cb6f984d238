// The live figures of one slider, or of a joint board. Each part is a node and a function that paints a row into it.
// A null row means that the figures are on their way: the parts then show no number at all, rather than a wrong one.

const WAITING = "…";

function sentence(name, parts) {
  const nodes = parts.map((part) => (typeof part === "string" ? part : element(part.format === "text" ? "span" : "b")));
  const paint = (row) =>
    parts.forEach((part, at) => typeof part === "string" || setText(nodes[at], row ? fieldText(row, part) : WAITING));
  return { node: element("span", name, {}, ...nodes), paint };
}

function headline(spec) {
  const usual = sentence("", spec.headline);
  const none = spec.noneHeadline ? sentence("", spec.noneHeadline) : usual;
  const outside = element("span", "", {}, "There are no figures for this threshold. Choose one on the rail.");
  const node = element("p", "headline");
  const paint = (row) => {
    const shown = row?.value === null ? none : usual;
    shown.paint(row);
    arrange(node, [row?.index === null ? outside : shown.node]);
  };
  return { node, paint };
}

function toneOf(value, falseIsBad) {
  if (typeof value === "string") return value;
  if (value > 0) return "good";
  return value < 0 || (falseIsBad && value === 0) ? "bad" : "";
}

function readout(spec) {
  const [value, interval, detail] = ["value", "interval", "detail"].map((name) => element("span", name));
  const small = element("div", "small", {}, interval, " ", detail);
  const label = term("label", spec.label, spec.help);
  const node = element("div", "readout", { "data-readout": spec.label }, label, value, small);
  const paint = (row) => {
    const known = row !== null && (spec.column === "threshold" || isDefined(row.get(spec.column)));
    const counts = () => ["count", "total"].map((part) => FORMATS.count(row.get(`${spec.column}.${part}`)));
    setText(value, row ? fieldText(row, spec, "–") : WAITING);
    setText(interval, known && spec.interval ? intervalText(row, spec.column) : "");
    if (!known) setText(detail, row ? spec.undefined : "");
    else setText(detail, spec.interval ? counts().join(" of ") : sentenceText(row, spec.detail));
    node.dataset.tone = known && spec.tone ? toneOf(row.get(spec.tone), spec.falseIsBad) : "";
  };
  interval.title = "95% interval";
  node.dataset.format = spec.format;
  node.toggleAttribute("data-interval", spec.interval);
  return { node, paint };
}

function confusion(spec) {
  const kinds = ["tp", "fp", "fn", "tn"];
  const counts = kinds.map(() => element("b", "count"));
  const [tp, fp, fn, tn] = kinds.map((kind, at) =>
    element("td", "cell", { "data-cell": kind }, counts[at], " ", element("span", "", {}, spec.names[at])),
  );
  const heading = (scope, text) => element("th", "", { scope, title: text }, text);
  const node = element(
    "table",
    "confusion",
    {},
    element("tr", "", {}, element("td"), ...spec.columns.map((text) => heading("col", text))),
    element("tr", "", {}, heading("row", spec.rows[0]), tp, fn),
    element("tr", "", {}, heading("row", spec.rows[1]), fp, tn),
  );
  const paint = (row) =>
    kinds.forEach((kind, at) =>
      setText(counts[at], row ? fieldText(row, { column: spec[kind], format: "count" }, "–") : WAITING),
    );
  return { node, paint };
}

function grid(spec) {
  const heading = (scope, text) => element("th", "", { scope }, text);
  const rows = spec.rows.map(([name, cells]) => [name, cells.map((parts) => sentence("", parts))]);
  const line = ([name, cells]) =>
    element("tr", "", {}, heading("row", name), ...cells.map((cell) => element("td", "", {}, cell.node)));
  const head = element("tr", "", {}, ...spec.columns.map((text) => heading("col", text)));
  const node = element("div", "grid", {}, element("table", "", {}, head, ...rows.map(line)));
  return { node, paint: (row) => rows.forEach(([, cells]) => cells.forEach((cell) => cell.paint(row))) };
}

function note(spec) {
  const line = sentence("note", spec.parts);
  line.node.dataset.tone = spec.tone;
  const paint = (row) => {
    line.node.hidden = spec.when !== null && !row?.get(spec.when);
    line.paint(row);
  };
  return { node: line.node, paint };
}

class Panel {
  constructor(spec) {
    this.source = JSON.stringify(spec);
    const [readouts, notes] = [spec.readouts.map(readout), spec.notes.map(note)];
    const table = spec.confusion && confusion(spec.confusion);
    const cells = spec.grid && grid(spec.grid);
    const nodes = (parts) => parts.map((part) => part.node);
    this.headline = headline(spec);
    this.parts = [this.headline, ...readouts, table, cells, ...notes].filter(Boolean);
    const figures = element("div", "figures", {}, element("div", "readouts", {}, ...nodes(readouts)), table?.node);
    const below = [element("div", "notes", {}, ...nodes(notes)), cells?.node];
    this.node = element("div", "panel", {}, this.headline.node, figures, ...below);
  }

  paint(row) {
    for (const part of this.parts) part.paint(row);
    this.node.setAttribute("aria-busy", row === null);
  }

  // Text that wraps and unwraps would shake the page under the mouse, so during a drag the panel only grows.
  steady(dragging) {
    const nodes = [...this.node.children];
    const heights = nodes.map((node) => (dragging ? `${node.getBoundingClientRect().height}px` : ""));
    nodes.forEach((node, at) => (node.style.minHeight = heights[at]));
  }
}
