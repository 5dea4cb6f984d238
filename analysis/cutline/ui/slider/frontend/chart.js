// A Plotly figure, drawn once. Markers are plain elements moved over it, which is ten times quicker than restyling.

// Streamlit sets window.Plotly to its own build, so ours is kept apart and theirs put back.
function loadPlotly(path) {
  return (shared.plotly ??= new Promise((resolve, reject) => {
    const before = window.Plotly;
    const script = element("script", "", { src: path });
    script.onload = () => {
      resolve(window.Plotly);
      if (before) window.Plotly = before;
    };
    script.onerror = () => {
      shared.plotly = null;
      reject(new Error(`${path} did not load`));
    };
    document.head.append(script);
  }));
}

class Plot {
  constructor(open) {
    this.open = open;
    this.title = element("div", "chart-title");
    this.canvas = element("div", "canvas");
    this.overlay = element("div", "overlay", { "aria-hidden": true });
    this.frame = element("div", "frame", {}, this.canvas, this.overlay);
    this.caption = element("figcaption", "caption");
    this.node = element("figure", "chart", {}, this.title, this.frame, this.caption);
    this.queue = Promise.resolve();
  }

  load(spec) {
    this.spec = spec;
    this.node.dataset.chart = spec.title;
    this.node.toggleAttribute("data-wide", spec.wide);
    this.frame.style.height = `${spec.height}px`;
    this.title.replaceChildren(term("label", spec.title, spec.help));
    if (spec.opens) {
      const button = element("button", "open", { type: "button", "aria-label": `Open ${spec.title}` }, "→");
      button.onclick = () => this.open(spec.name);
      this.title.append(button);
    }
    this.caption.replaceChildren(spec.caption);
    this.said = null;
    this.markers = spec.markers.map((marker) => {
      const bar = marker.kind === "point" ? null : element("div", marker.kind, { "data-along": marker.along ?? "y" });
      const dot = marker.kind === "line" ? null : element("div", "point");
      return { ...marker, bar, dot, node: element("div", "marker", { "data-kind": marker.kind }, bar, dot) };
    });
    this.overlay.replaceChildren(...this.markers.map((marker) => marker.node));
  }

  // Draw if the figure, the width or the theme has changed; `then` puts the markers back.
  draw(path, then) {
    const { figure, height } = this.spec;
    const { color, fontFamily } = getComputedStyle(this.node);
    const width = this.frame.clientWidth;
    const wanted = [figure, height, width, color];
    if (!width || wanted.every((part, at) => part === this.wanted?.[at])) return;
    this.wanted = wanted;
    this.node.dataset.drawn = false;
    this.queue = this.queue.then(async () => {
      try {
        this.plotly = await loadPlotly(path);
        if (this.wanted !== wanted) return;
        const { data, layout } = JSON.parse(figure);
        const clear = "rgba(0,0,0,0)";
        Object.assign(layout, { width, height, dragmode: false, paper_bgcolor: clear, plot_bgcolor: clear });
        layout.font = { ...layout.font, color, family: fontFamily };
        await this.plotly.react(this.canvas, data, layout, { displayModeBar: false, showTips: false });
        this.canvas.removeListener("plotly_afterplot", then);
        this.canvas.on("plotly_afterplot", then);
        if (this.wanted === wanted) this.node.dataset.drawn = true;
        then();
      } catch (error) {
        setText(this.caption, "This chart could not be drawn. Reload the page to try again.");
        this.node.dataset.drawn = "failed";
        reportError(error);
      }
    });
  }

  // `follow` gives the slider and the row for a marker's slider id.
  paint(follow) {
    this.say(follow(null));
    for (const marker of this.markers) {
      const { rail, row } = follow(marker.slider);
      const [x, y] = marker.axes.map((name) => this.canvas._fullLayout?.[`${name[0]}axis${name.slice(1)}`]);
      marker.node.dataset.follows = rail.id;
      setColour(marker.node, marker.colour ?? rail.spec.colour);
      marker.node.hidden = !(x && y && this.node.dataset.drawn === "true" && placeMarker(marker, row, x, y));
    }
  }

  // The live caption, of the slider that was last moved.
  say({ rail, row }) {
    const parts = rail.spec.captions[this.spec.name] ?? null;
    if (parts !== (this.said?.parts ?? null)) {
      this.said = parts && { parts, ...sentence("said", parts) };
      this.caption.replaceChildren(this.said?.node ?? this.spec.caption);
      setColour(this.caption, rail.spec.colour);
    }
    this.said?.paint(row.index === null ? null : row);
  }

  remove() {
    this.wanted = null;
    this.queue.then(() => this.plotly?.purge(this.canvas));
  }
}

// A value's distance from the chart's edge: on any type of axis, in either direction. NaN where it has none.
function pixel(axis, value) {
  return isDefined(value) ? axis._offset + axis.d2p(value) : NaN;
}

const within = (axis, at) => at >= axis._offset - 1 && at <= axis._offset + axis._length + 1;

function placeMarker(marker, row, xAxis, yAxis) {
  const move = (node, x, y) => (node.style.transform = `translate(${x}px, ${y}px)`);
  const x = pixel(xAxis, row.get(marker.x));
  if (marker.kind === "line") {
    move(marker.bar, x, yAxis._offset);
    marker.bar.style.height = `${yAxis._length}px`;
    return within(xAxis, x);
  }
  const y = pixel(yAxis, row.get(marker.y));
  move(marker.dot, x, y);
  if (marker.kind === "range") {
    const upright = marker.along === "y";
    const axis = upright ? yAxis : xAxis;
    const ends = [marker.low, marker.high].map((column) =>
      clamp(pixel(axis, row.get(column)), axis._offset, axis._offset + axis._length),
    );
    const [from, to] = [Math.min(...ends), Math.max(...ends)];
    move(marker.bar, upright ? x : from, upright ? from : y);
    marker.bar.style[upright ? "height" : "width"] = `${to - from}px`;
    marker.bar.hidden = Number.isNaN(from);
  }
  return within(xAxis, x) && within(yAxis, y);
}
