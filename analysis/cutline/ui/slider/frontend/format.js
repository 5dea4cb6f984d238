// Figures as text, digit for digit as ui/text.py writes them.

// Python rounds an exact tie to the even digit; toFixed rounds it away from zero.
function fixed(value, decimals) {
  const tie = /^(.*[02468])\.?50{39}$/.exec(value.toFixed(decimals + 40));
  return tie ? tie[1] : value.toFixed(decimals);
}

function grouped(value, decimals) {
  return fixed(value, decimals).replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
}

function decimalsFor(value) {
  return value ? Math.min(12, Math.max(0, 2 - Number(value.toExponential(2).split("e")[1]))) : 0;
}

const FORMATS = {
  percent(share) {
    if (share > 0 && share < 0.0005) return "<0.1%";
    if (share >= 0.9995 && share < 1) return ">99.9%";
    return `${fixed(share * 100, 1)}%`;
  },
  points: (difference) => `${difference >= 0 ? "+" : ""}${fixed(difference * 100, 1)} points`,
  count: (value) => grouped(value, 0),
  number: (value) => grouped(value, decimalsFor(value)),
  money(dollars) {
    const size = Math.abs(dollars);
    const digits = grouped(size, size >= 1000 ? 0 : Math.max(2, decimalsFor(size)));
    return (dollars < 0 ? "-$" : "$") + digits.replace(/(\.\d\d\d*?)0+$/, "$1");
  },
  ms: (time) => (time >= 1000 ? `${FORMATS.number(time / 1000)} s` : `${FORMATS.number(time)} ms`),
  text: String,
};

function isDefined(value) {
  return typeof value === "string" || Number.isFinite(value);
}

function intervalText(row, column) {
  return ["low", "high"].map((end) => FORMATS.percent(row.get(`${column}.${end}`)).replace("%", "")).join(" to ");
}

function fieldText(row, { column, format }, missing = "undefined") {
  const value = row.get(column);
  // A threshold is never rounded by a format: it would flag other cases.
  if (column === "threshold") return row.label;
  if (!isDefined(value)) return missing;
  if (typeof value === "string") return value;
  if (format === "rate") return `${FORMATS.percent(value)} (${intervalText(row, column)})`;
  return FORMATS[format](value);
}

function sentenceText(row, parts) {
  return parts.map((part) => (typeof part === "string" ? part : fieldText(row, part))).join("");
}

// The number with the fewest digits from `low` to `high`.
function roundest(low, high) {
  if (low <= 0 && high >= 0) return 0;
  const top = Math.ceil(Math.log10(Math.max(Math.abs(low), Math.abs(high))));
  for (let power = top; power > top - 15; power--) {
    for (const step of [5 * 10 ** power, 10 ** power]) {
      const value = Number((Math.round((low + high) / 2 / step) * step).toPrecision(15));
      if (value >= low && value <= high) return value;
    }
  }
  return low;
}
