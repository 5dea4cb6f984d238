// The board, and its side of the exchange with board.py.
//
// A commit carries a number that only grows. Python's value is adopted only with a new revision that has seen the
// slider's latest commit, so a slow rerun never pulls the thumb back. Python sends no new revision for a commit that
// changes nothing else, so what was committed is kept outside the board, where it survives a remount.

const shared = (window.cutlineBoards ??= { plotly: null, links: new Map() });

class Board {
  constructor(parent, data) {
    if (!shared.links.has(data.link)) shared.links.set(data.link, { revision: 0, held: new Map() });
    this.id = data.link;
    this.link = shared.links.get(data.link);
    this.rails = new Map();
    this.plots = [];
    this.sliders = element("div", "sliders");
    this.top = element("div", "top", {}, this.sliders);
    this.charts = element("div", "charts");
    this.small = element("div", "charts", { "data-small": "" });
    this.totals = element("div", "totals");
    this.node = element("div", "board", { "data-key": data.key }, this.totals, this.top, this.small, this.charts);
    parent.append(this.node);
    this.repaint = () => this.paint();
    this.observer = new ResizeObserver(() => {
      cancelAnimationFrame(this.frame);
      this.frame = requestAnimationFrame(() => this.node.clientWidth !== this.width && this.fit());
    });
    this.observer.observe(this.node);
  }

  update(data, send, trigger) {
    const mounted = !this.data;
    const changed = data.standing.digest !== this.data?.standing.digest;
    Object.assign(this, { data, send, trigger });
    if (changed) this.load();
    const news = data.standing.revision !== this.link.revision;
    this.link.revision = data.standing.revision;
    let unconfirmed = false;
    for (const [id, rail] of this.rails) {
      rail.standing = data.standing.sliders[id];
      const confirmed = rail.standing.commit >= rail.held.number;
      if (news && confirmed) rail.held.value = rail.standing.value;
      if (!rail.busy) rail.value = rail.held.value;
      unconfirmed ||= !confirmed;
    }
    // The page may have been left before a commit arrived. Python ignores one that it has seen.
    if (mounted && unconfirmed) this.sendCommits();
    this.fit();
    this.paint();
  }

  load() {
    const { sliders, charts, joint, totals, standing } = this.data;
    const { held } = this.link;
    this.node.toggleAttribute("data-joint", joint);
    this.node.toggleAttribute("data-one-rail", this.data.oneRail);
    this.node.toggleAttribute("data-rows", totals.length > 0);
    const cell = ({ label }) => element("div", "total", { "data-total": label }, element("span", "", {}, label), element("b"));
    this.totals.replaceChildren(...totals.map(cell));
    this.rails = new Map(
      sliders.map((spec) => {
        if (!held.has(spec.id)) held.set(spec.id, { value: standing.sliders[spec.id].value, number: 0, sent: null });
        const rail = this.rails.get(spec.id) ?? new Rail(this, spec.id, held.get(spec.id));
        rail.load(spec);
        if (rail.panel?.source !== JSON.stringify(spec.panel)) {
          rail.panel?.node.remove();
          rail.panel = new Panel(spec.panel);
        }
        if (joint) rail.panel.node.remove();
        else if (rail.panel.node.parentNode !== rail.node) rail.node.append(rail.panel.node);
        return [spec.id, rail];
      }),
    );
    if (!joint) [...this.top.children].slice(1).forEach((panel) => panel.remove());
    arrange(this.sliders, Array.from(this.rails.values(), (rail) => rail.node));
    this.active = this.rails.get(this.active?.id) ?? this.rails.get(this.data.active) ?? this.rails.get(sliders[0].id);

    this.plots.splice(charts.length).forEach((plot) => plot.remove());
    const open = (chart) => this.trigger("opened", { chart, slider: this.active.id });
    charts.forEach((spec, at) => (this.plots[at] ??= new Plot(open)).load(spec));
    const nodes = (small) => this.plots.filter((plot) => plot.spec.small === small).map((plot) => plot.node);
    arrange(this.small, nodes(true));
    arrange(this.charts, nodes(false));
  }

  // Lay out for the present width: as few rows as fit, evenly filled.
  fit() {
    const width = (this.width = this.node.clientWidth);
    const columns = (grid, count, narrowest) => {
      const rows = Math.ceil(count / Math.max(1, Math.floor(width / narrowest)));
      const across = count ? Math.ceil(count / rows) : 1;
      grid.style.setProperty("--cl-columns", across);
      return across;
    };
    const card = width / columns(this.sliders, this.rails.size, 225);
    this.node.dataset.cards = card < 300 ? "narrow" : card > 850 ? "wide" : "usual";
    columns(this.small, this.small.children.length, 190);
    columns(this.charts, this.plots.filter(({ spec }) => !spec.wide && !spec.small).length, 300);
    for (const rail of this.rails.values()) rail.fit();
    for (const plot of this.plots) plot.draw(this.data.plotly, this.repaint);
  }

  // A joint slider's table holds only while the others stand where they stood when it was computed.
  row(rail) {
    const stale = (other) => other !== rail && other.value !== other.standing.value;
    return this.data.joint && [...this.rails.values()].some(stale) ? null : rail.row();
  }

  // Given the one slider that moved, the cards that do not depend on it are left alone.
  paint(moved) {
    const rails = [...this.rails.values()];
    const rows = new Map(rails.map((rail) => [rail, this.row(rail)]));
    const dragging = rails.some((rail) => rail.drag);
    const changed = moved && !this.data.joint ? [moved] : rails;
    const shown = this.data.joint ? [this.active] : changed;
    if (this.data.joint && this.top.lastChild !== this.active.panel.node) {
      if (this.top.lastChild !== this.sliders) this.top.lastChild.remove();
      this.top.append(this.active.panel.node);
    }
    for (const rail of shown) rail.panel.steady(rail.drag !== null);
    for (const rail of shown) rail.panel.paint(rows.get(rail));
    for (const rail of changed) {
      const row = rows.get(rail);
      rail.paint(row, row && shown.includes(rail) && rail.panel.headline.node.textContent);
    }
    this.paintTotals([...rows.values()]);
    const follow = (id) => {
      const rail = this.rails.get(id) ?? this.active;
      // While the figures are unknown, a line at the threshold itself can still be drawn.
      return { rail, row: rows.get(rail) ?? rail.table.row(rail.value, null, false) };
    };
    for (const plot of this.plots) plot.paint(follow);
    const waiting = rails.some((rail) => rail.timer !== null || (!dragging && rows.get(rail) === null));
    this.node.toggleAttribute("data-dragging", dragging);
    // Streamlit fades what a rerun has not reached yet, but the figures under the mouse are live.
    this.node.closest(".stElementContainer")?.style.setProperty("opacity", dragging ? "1" : "");
    this.node.toggleAttribute("data-waiting", waiting);
  }

  // A row whose figure is unknown is left out, and the total says so.
  paintTotals(rows) {
    this.data.totals.forEach(({ column, format, of }, at) => {
      const known = rows.filter((row) => isDefined(row?.get(column)));
      const sum = (name) => known.reduce((total, row) => total + row.get(name), 0);
      const value = of ? sum(column) / sum(of) : sum(column);
      const part = known.length < rows.length ? ` (${known.length} of ${rows.length} tracks)` : "";
      const text = known.length && isDefined(value) ? FORMATS[format](value) + part : "unknown";
      setText(this.totals.children[at].lastChild, rows.includes(null) ? WAITING : text);
    });
  }

  commit({ held, value, table }) {
    held.value = value;
    held.number += 1;
    held.sent = { value, number: held.number, waiting: !table.isStop(value) };
    this.sendCommits();
  }

  sendCommits() {
    const commits = [...this.link.held].filter(([, held]) => held.sent).map(([id, held]) => [id, held.sent]);
    this.send("commits", Object.fromEntries(commits));
  }

  remove() {
    this.observer.disconnect();
    cancelAnimationFrame(this.frame);
    for (const rail of this.rails.values()) clearTimeout(rail.timer);
    for (const plot of this.plots) plot.remove();
    this.node.remove();
  }
}

// Streamlit calls this again whenever the data or the theme changes, and calls what it returns on unmounting.
export default function ({ parentElement: parent, data, setStateValue, setTriggerValue }) {
  const unmount = () => {
    parent.cutlineBoard?.remove();
    parent.cutlineBoard = null;
  };
  if (parent.cutlineBoard?.id !== data.link || !parent.contains(parent.cutlineBoard.node)) unmount();
  (parent.cutlineBoard ??= new Board(parent, data)).update(data, setStateValue, setTriggerValue);
  return unmount;
}
