// One slider: its name, exact field, rail and marks. It shows `value`; `held.value` is the one committed.

const KEY_DELAY_MS = 250;
const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const along = (place) => `${place * 100}%`;

class Rail {
  constructor(board, id, held) {
    Object.assign(this, { board, id, held, value: held.value, drag: null, timer: null, typing: false });
    this.name = element("span", "name");
    this.badge = element("span", "badge");
    this.field = element("input", "field", { type: "text", inputmode: "decimal", autocomplete: "off" });
    this.field.spellcheck = false;
    this.problem = element("div", "problem", { role: "alert" });
    this.marks = element("div", "marks");
    this.scenery = element("div", "scenery");
    this.fill = element("div", "fill");
    this.thumb = element("div", "thumb", { role: "slider", tabindex: 0, "aria-valuemin": 0 });
    this.rail = element("div", "rail", {}, this.scenery, this.fill, this.thumb);
    this.ticks = element("div", "ticks", { "aria-hidden": true });
    this.legend = element("div", "legend");
    this.valueLabel = document.createTextNode("");
    const head = element("div", "head", {}, this.name, element("label", "exact", {}, this.valueLabel, this.field));
    const scale = element("div", "scale", {}, this.marks, this.rail, this.ticks);
    const control = element("div", "control", {}, this.problem, scale, this.legend);
    this.node = element("section", "slider", { "data-slider": id }, head, control);
    this.listen();
  }

  get busy() {
    return this.drag !== null || this.timer !== null;
  }

  load(spec) {
    this.spec = spec;
    const table = (this.table = new Table(spec));
    setColour(this.node, spec.colour);
    const title = spec.link ? element("a", "link", { href: spec.link, target: "_self" }, spec.label) : null;
    title?.addEventListener("click", (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault(); // loading the address would start a new session
      this.board.trigger("opened", { chart: "", slider: this.id });
    });
    this.name.replaceChildren(...(title ? [title, element("span", "model", {}, spec.help)] : [term("title", spec.label, spec.help)]));
    this.valueLabel.data = spec.valueLabel;
    this.thumb.setAttribute("aria-label", `${spec.label} threshold`);
    this.thumb.setAttribute("aria-valuemax", table.length - 1);
    this.field.setAttribute("aria-label", `${spec.label} exact threshold`);
    this.longest = (table.shown ?? table.scores).reduce((most, score) => Math.max(most, String(score).length), spec.noneLabel.length);
    this.drawScenery();
    this.marks.replaceChildren(...spec.marks.map((mark) => this.mark(mark)));
    const [low, high] = spec.ends ?? [];
    const arrows = [`← ${low}`, `${high} →`].map((end) => element("span", "", {}, end));
    const ends = spec.ends && element("div", "ends", {}, ...arrows);
    const some = table.certified && table.certifiedRuns().length > 0;
    const key = element("span", some ? "key" : "", {}, some ? `band: ${spec.certifiedLabel}` : "nor is any other stop");
    const certificate = table.certified && element("div", "certificate", {}, this.badge, key);
    this.legend.replaceChildren(...[ends, certificate].filter(Boolean));
  }

  drawScenery() {
    const { table } = this;
    const piece = (name, from, to) => {
      const node = element("div", name);
      Object.assign(node.style, { left: along(from), right: along(1 - to) });
      return node;
    };
    this.scenery.replaceChildren(
      piece("track", 0, table.end),
      ...(table.hasNone ? [piece("beyond", table.end, 1)] : []),
      ...table.certifiedRuns().map(([from, to]) => piece("certified", from, to)),
    );
    this.fill.style.right = along(1 - table.end);
  }

  mark({ label, value, help }) {
    const title = `${help || label}: ${this.table.label(value)}`;
    const button = element("button", "mark", { type: "button", title, "data-mark": label }, label);
    button.onclick = () => {
      this.thumb.focus({ preventScroll: true });
      this.show(value);
      this.commit();
    };
    const pin = element("span", "pin", {}, button);
    pin.style.left = along(this.table.place(value));
    return pin;
  }

  // What depends on the rail's width: the ticks that fit, and a lane for each mark's label.
  fit() {
    const width = this.rail.clientWidth;
    if (!width) return;
    this.fitTicks(width);
    const lanes = [];
    const pins = [...this.marks.children].map((pin) => [pin, pin.offsetLeft, pin.firstChild.offsetWidth]);
    for (const [pin, centre, size] of pins.sort((a, b) => a[1] - b[1])) {
      const left = clamp(centre - size / 2, -8, width + 8 - size);
      const free = lanes.findIndex((taken) => taken + 2 <= left);
      const lane = free < 0 ? lanes.length : free;
      lanes[lane] = left + size;
      pin.style.setProperty("--cl-lane", lane);
      pin.firstChild.style.left = `${left - centre}px`;
    }
    this.marks.style.setProperty("--cl-lanes", lanes.length);
  }

  fitTicks(width) {
    const { table } = this;
    const tick = (text, left) => {
      const node = element("span", "tick", {}, text);
      node.style.left = `${left}px`;
      return node;
    };
    const none = table.hasNone ? [element("span", "none", {}, table.noneLabel)] : [];
    this.ticks.replaceChildren(...none);
    const limit = width + 8 - (none[0]?.offsetWidth ?? -8);
    const count = table.scores.length ? Math.max(3, Math.round(width / 75)) : -1;
    let taken = -Infinity;
    for (let at = 0; at <= count; at++) {
      const edges = [at - 0.4, at + 0.4].map((edge) => table.scoreAt((edge / count) * table.end));
      const value = roundest(Math.min(...edges), Math.max(...edges));
      const text = value && Math.abs(value) < 1e-4 ? value.toExponential() : String(value);
      const half = text.length * 3;
      const centre = Math.max(table.place(value) * width, half - 12);
      if (text.length > 10 || centre - half < taken + 8 || centre + half + 6 > limit) continue;
      taken = centre + half;
      this.ticks.append(tick(text, centre));
    }
  }

  // The exact figures for the value shown, or null until Python has computed them.
  row() {
    const { table, value, standing } = this;
    if (value === standing.value) return table.row(value, standing.row, standing.certified);
    if (!table.isStop(value)) return null;
    const index = table.above(value);
    return table.row(value, index, table.isCertified(index));
  }

  paint(row, sentence) {
    const { table, value } = this;
    const label = table.label(value);
    this.thumb.style.left = this.fill.style.left = along(table.place(value));
    this.thumb.setAttribute("aria-valuenow", Math.min(table.above(value), table.length - 1));
    const verdict = row?.certified ? "certified" : "not certified";
    const spoken = [label, row && table.certified && verdict, sentence];
    this.thumb.setAttribute("aria-valuetext", spoken.filter(Boolean).join(". "));
    this.node.dataset.value = value ?? "none";
    setText(this.badge, row ? verdict : "…");
    this.badge.dataset.tone = !row ? "" : row.certified ? "good" : "warn";
    this.field.style.width = `${Math.max(this.longest, label.length, 9) + 2.5}ch`;
    if (!this.typing) this.field.value = label;
  }

  show(value) {
    this.value = value;
    this.typing = false;
    this.complain("");
    this.board.active = this;
    this.board.paint(this);
  }

  commit() {
    clearTimeout(this.timer);
    this.timer = null;
    if (this.value !== this.held.value) this.board.commit(this);
    this.board.paint();
  }

  complain(message) {
    setText(this.problem, message);
    this.field.setAttribute("aria-invalid", Boolean(message));
  }

  listen() {
    const { rail, thumb, field } = this;
    rail.onpointerdown = (event) => this.press(event);
    rail.onpointermove = (event) => this.drag && event.clientX !== this.drag.x && this.follow(event);
    rail.onpointerup = rail.onlostpointercapture = () => this.release();
    thumb.onkeydown = (event) => this.stepByKey(event);
    thumb.onblur = () => this.timer !== null && this.commit();
    field.oninput = () => (this.typing = true);
    field.onblur = () => this.typing && this.enter();
    field.onkeydown = (event) => {
      if (event.key === "Enter") this.enter();
      else if (event.key === "Escape") this.show(this.value);
      else if (event.key === "ArrowUp" || event.key === "ArrowDown") this.stepByKey(event);
    };
  }

  press(event) {
    if (event.button !== 0) return;
    event.preventDefault();
    this.thumb.focus({ preventScroll: true, focusVisible: false });
    this.rail.setPointerCapture(event.pointerId);
    const box = this.rail.getBoundingClientRect();
    // Taking hold of the thumb must not move it: it may stand on a typed value, or one of many stops in a pixel.
    const grabbed = event.target === this.thumb;
    const offset = grabbed ? event.clientX - box.left - this.table.place(this.value) * box.width : 0;
    this.drag = { box, offset, x: event.clientX, moved: false };
    if (grabbed) this.show(this.value);
    else this.follow(event);
  }

  follow({ clientX }) {
    const { box, offset } = Object.assign(this.drag, { x: clientX, moved: true });
    this.show(this.table.nearest((clientX - offset - box.left) / box.width));
  }

  release() {
    if (!this.drag) return;
    if (!this.drag.moved && this.timer === null) this.value = this.held.value;
    this.drag = null;
    this.commit();
  }

  stepByKey(event) {
    const all = this.table.length;
    const page = Math.ceil(all / 20);
    const keys = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1, PageUp: page, PageDown: -page };
    const stops = { ...keys, End: all, Home: -all }[event.key];
    if (!stops || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.commit(), KEY_DELAY_MS);
    this.show(this.table.step(this.value, stops));
  }

  enter() {
    const text = this.field.value.trim();
    const none = this.table.hasNone && ["none", this.table.noneLabel.toLowerCase()].includes(text.toLowerCase());
    if (none) this.show(null);
    else if (DECIMAL.test(text) && Number.isFinite(Number(text))) this.show(Number(text) + 0);
    else {
      this.show(this.value);
      if (text) this.complain(`“${text}” is not a number. Type one such as 0.25.`);
    }
    this.commit();
  }
}
