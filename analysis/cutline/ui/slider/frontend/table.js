// A slider's stops in ascending order, the "flag nothing" stop (null) last, and where each lies on the rail.
// `scores` are the stops times `sign`, so that they rise even where a lower threshold flags less.

function doubles(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Float64Array(bytes.buffer);
}

function decode({ numbers, texts }) {
  const values = doubles(numbers);
  return texts ? Array.from(values, (code) => texts[code]) : values;
}

// A column that never changes arrives as one entry.
const entry = (column, index) => column[column.length > 1 ? index : 0];

function firstAtLeast(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

function interpolate(from, to, value) {
  const at = firstAtLeast(from, value);
  if (at === 0 || at === from.length) return to[Math.min(at, to.length - 1)] ?? 0;
  return to[at - 1] + ((to[at] - to[at - 1]) * (value - from[at - 1])) / (from[at] - from[at - 1]);
}

class Table {
  constructor(spec) {
    const thresholds = doubles(spec.thresholds);
    this.length = thresholds.length;
    this.sign = spec.sign;
    this.hasNone = Number.isNaN(thresholds.at(-1));
    this.scores = this.hasNone ? thresholds.subarray(0, -1) : thresholds;
    this.columns = new Map(Object.entries(spec.columns).map(([name, column]) => [name, decode(column)]));
    this.certified = spec.certified && decode(spec.certified);
    this.shown = spec.shown && doubles(spec.shown);
    this.noneLabel = spec.noneLabel;
    this.end = this.hasNone ? 0.94 : 1;
    // Part by value and part by rank: crowded scores get room, and a wide gap still looks wide.
    const [lowest, last] = [this.scores[0], this.scores.length - 1];
    const span = this.scores[last] - lowest;
    this.places = this.scores.map((score, rank) =>
      last ? this.end * ((0.35 * (score - lowest)) / span + (0.65 * rank) / last) : 0,
    );
  }

  value(index) {
    return index < this.scores.length ? this.sign * this.scores[index] + 0 : null;
  }

  label(value) {
    if (value === null) return this.noneLabel;
    return String(this.shown && this.isStop(value) ? entry(this.shown, this.above(value)) : value);
  }

  // The first stop at or above a value.
  above(value) {
    return value === null ? this.scores.length : firstAtLeast(this.scores, this.sign * value);
  }

  isStop(value) {
    return value === null ? this.hasNone : this.value(this.above(value)) === value;
  }

  // From 0 to 1 along the rail.
  place(value) {
    if (value === null) return 1;
    const score = this.sign * value;
    return score > this.scores.at(-1) ? (this.end + 1) / 2 : interpolate(this.scores, this.places, score);
  }

  scoreAt(place) {
    return this.sign * interpolate(this.places, this.scores, place);
  }

  nearest(place) {
    const upper = Math.min(firstAtLeast(this.places, place), this.length - 1);
    const [below, above] = [this.value(Math.max(upper - 1, 0)), this.value(upper)];
    return place - this.place(below) < this.place(above) - place ? below : above;
  }

  step(value, stops) {
    const from = this.above(value) - (stops > 0 && !this.isStop(value) ? 1 : 0);
    const next = this.value(clamp(from + stops, 0, this.length - 1));
    const along = (stop) => (stop === null ? Infinity : this.sign * stop);
    return (along(next) - along(value)) * stops > 0 ? next : value;
  }

  isCertified(index) {
    return Boolean(this.certified && entry(this.certified, index));
  }

  // Runs of certified stops, as [from, to] along the rail.
  certifiedRuns() {
    const runs = [];
    for (let index = 0; index < this.length; index++) {
      if (!this.isCertified(index)) continue;
      const place = this.place(this.value(index));
      if (index && this.isCertified(index - 1)) runs.at(-1)[1] = place;
      else runs.push([place, place]);
    }
    return runs;
  }

  // The figures for a value. `index` is null where no stop holds them.
  row(value, index, certified) {
    const get = (name) => {
      if (name === "threshold") return value;
      return index === null || !this.columns.has(name) ? null : entry(this.columns.get(name), index);
    };
    return { value, index, certified, get, label: this.label(value) };
  }
}
