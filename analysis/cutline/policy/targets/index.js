// Cutline's policy runtime: an ES module with no dependencies, for Node and browsers.
// It is the twin of the Python package `cutline.policy`, and each section names the file that it follows.

export class PolicyError extends Error {
  name = "PolicyError";
}

/** The response gives no value; the message says why. */
class Unusable extends Error {}

const isObject = (value) => value !== null && typeof value === "object" && !Array.isArray(value);
const has = (object, key) => isObject(object) && Object.hasOwn(object, key) && object[key] !== undefined;
const get = (object, key) => (has(object, key) ? object[key] : null);
const filled = (value) => (value !== null && typeof value === "object" ? Object.keys(value).length > 0 : !!value);
const text = (value) => (value !== null && typeof value === "object" ? JSON.stringify(value) : String(value));
const word = (value) => text(value).trim().toLowerCase();
const shown = (value) => `'${text(value).slice(0, 38)}'`;
const sum = (values) => values.reduce((total, value) => total + value, 0);
const largest = (values) => values.reduce((top, value) => Math.max(top, value), -Infinity);
const mapValues = (map, change) => new Map([...map].map(([key, value]) => [key, change(value)]));
const likeliest = (shares) => [...shares].reduce((best, entry) => (entry[1] > best[1] ? entry : best))[0];

function unusable(reason) {
  throw new Unusable(reason);
}

function refuse(problem) {
  throw new PolicyError(problem);
}

/** What `read` gives, or what `instead` makes of the reason why it is unusable. */
function attempt(read, instead) {
  try {
    return read();
  } catch (error) {
    if (error instanceof Unusable) return instead(error.message);
    throw error;
  }
}

// served.py: from a number as served to a probability.

const SCALES = ["probability", "percent", "logprob", "logit"];
const SLACK = 1e-4;
const GRADE = /^\s*(-?\d+(?:[.,]\d+)?)\s*(?:\/|out of)\s*(\d+)\s*$/;

/** Rounded to 40 bits, so that maths libraries that differ in the last bit give the same value. */
function steadyExp(x) {
  const scaled = Math.exp(x) * 8193;
  return scaled - (scaled - Math.exp(x));
}

/** Stricter than `Number`, which takes "" for 0. */
function parseNumber(given) {
  const plain = word(given).replace(/(\d)_(?=\d)/g, "$1");
  if (/^[+-]?inf(inity)?$/.test(plain)) return plain.startsWith("-") ? -Infinity : Infinity;
  return /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/.test(plain) ? Number(plain) : NaN;
}

const plainSigns = (given) => text(given).replaceAll("−", "-").replaceAll(",", ".");

/** As `toPrecision`, but a half goes to the even digit. */
function significant(x, digits) {
  const [mantissa, exponent] = Math.abs(x).toExponential(60).split("e");
  const down = /^[02468]50*$/.test(mantissa.slice(digits));
  return down ? Math.sign(x) * Number(`${mantissa.slice(0, digits + 1)}e${exponent}`) : Number(x.toPrecision(digits));
}

/** A 32-bit float as the tuning data spelt it, so that a score that equals a threshold still does. */
function respelled(number, spelling) {
  const single = Math.fround(number);
  if (!Number.isFinite(single)) return number;
  if (spelling === "full") return single;
  if (number !== single && number !== significant(single, 9)) return number;
  const shorter = [6, 7, 8].map((digits) => significant(single, digits));
  return shorter.find((short) => Math.fround(short) === single) ?? significant(single, 9);
}

function spelledNumber(given, scale) {
  const written = (scale === "raw" && GRADE.exec(given)?.[1]) || given;
  const plain = plainSigns(written.trim().replace(/[% \u00a0\u202f]+$/, ""));
  if (scale !== "percent" && !written.includes("%")) return parseNumber(plain);
  if (scale !== "percent" && scale !== "probability") return NaN;
  return /e/i.test(plain) ? parseNumber(plain) / 100 : parseNumber(`${plain}e-2`);
}

function servedNumber(given, scale = "probability") {
  let value = typeof given === "string" ? spelledNumber(given, scale) : typeof given === "number" ? given : NaN;
  if (typeof given === "number" && scale === "percent") {
    value = spelledNumber(Math.abs(given) < 1e-4 ? given.toExponential() : String(given), scale);
  }
  return Number.isNaN(value) ? notOn(scale, given) : value;
}

function notOn(scale, given) {
  const name = { percent: "percentage", logprob: "log-probability", raw: "number" }[scale] ?? scale;
  unusable(`${shown(given)} is not a ${name}`);
}

function probability(given, scale = "probability") {
  const value = servedNumber(given, scale);
  if (scale === "logit") return value < -700 ? 0 : 1 / (1 + steadyExp(-value));
  if (scale === "logprob") return value <= SLACK ? steadyExp(Math.min(value, 0)) : notOn(scale, given);
  return -SLACK <= value && value <= 1 + SLACK ? Math.min(Math.max(value, 0), 1) : notOn(scale, given);
}

/** Each option's probability. A null leaves its option out, and logits share a total of 1. */
function distribution(listed, scale) {
  const given = new Map([...listed].filter(([, value]) => value != null));
  if (scale !== "logit") {
    const shares = mapValues(given, (value) => probability(value, scale));
    return listed.size && !sum([...shares.values()]) ? unusable("no option has any probability") : shares;
  }
  const logits = mapValues(given, (value) => servedNumber(value, scale));
  const peak = largest([...logits.values()]);
  if (listed.size && !Number.isFinite(peak)) unusable("the highest logit is not a finite number");
  const weights = mapValues(logits, (logit) => steadyExp(logit - peak));
  const total = sum([...weights.values()]);
  return mapValues(weights, (weight) => weight / total);
}

// calibrator.py

function calibrated({ method, slope, intercept, floor, raw, x, y }, value) {
  if (method === "platt") {
    const p = Math.min(Math.max(value, floor), 1 - floor);
    return (1 + Math.tanh((slope * (raw ? value : Math.log(p / (1 - p))) + intercept) / 2)) / 2;
  }
  const right = x.findIndex((knot) => knot > value);
  if (right <= 0) return y.at(right);
  return ((y[right] - y[right - 1]) / (x[right] - x[right - 1])) * (value - x[right - 1]) + y[right - 1];
}

function tempered({ temperature, floor }, shares) {
  const logs = mapValues(shares, (p) => Math.log(Math.max(p, floor)));
  const top = largest([...logs.values()]);
  const weights = mapValues(logs, (log) => Math.exp((log - top) / temperature));
  const total = sum([...weights.values()]);
  return mapValues(weights, (weight) => snap(weight / total));
}

// listed_answers.py: an OpenAI Decisions reply's list of answers.

function byName(answers) {
  if (!answers.every(isObject)) unusable("the answers are malformed");
  const name = (answer, place) => text(filled(answer.name) ? answer.name : answers.length === 1 ? "" : place);
  const named = Object.fromEntries(answers.map((answer, place) => [name(answer, place), systemOne(answer)]));
  return Object.keys(named).length < answers.length ? unusable("two answers have the same name") : named;
}

function systemOne(answer) {
  if (answer.type === "predicate") return { ...answer, type: "noul" };
  const listed = answer.probabilities;
  if (!Array.isArray(listed) || !listed.every(isObject)) return answer;
  const shares = new Map(listed.map((entry) => [entry.value == null ? null : text(entry.value), entry.probability]));
  if (shares.size < listed.length || shares.has(null)) unusable("the probabilities are malformed");
  return { ...answer, probabilities: shares };
}

// signals.py: from one response to the number that a threshold is compared with.

const SIGNALS = ["score", "confidence", "margin", "entropy", "vendor"];
const YES = ["true", "yes", "1", "1.0"];
const NO = ["false", "no", "0", "0.0"];
const NO_ERROR = ["", "false", "0", "0.0", "none", "null", "ok", "{}", "[]"];
const WHOLE = 0.9899;
const NEARLY_WHOLE = 0.9499;

/** A half goes to the even number. */
const round = (x) => (Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x));
const snap = (value) => round(value * 1e12) / 1e12;
const yesOrNo = (given) => (YES.includes(given) ? "true" : NO.includes(given) ? "false" : null);

/** Taken in decimal, so that 1 - 0.07 is 0.93. */
function complement(p) {
  const digits = round(p * 1e15);
  return digits / 1e15 === p ? (1e15 - digits) / 1e15 : 1 - p;
}

function stated(value) {
  const given = word(value);
  return yesOrNo(given) ?? (["1,0", "y", "t"].includes(given) ? "true" : ["0,0", "n", "f"].includes(given) ? "false" : null);
}

/** How a model's tuning data was read, from one track's entry in `options.reading`. */
function readingFrom(facts, model) {
  const own = (key) => get(get(facts, key), model);
  return {
    scale: own("scales") ?? "probability",
    yes: get(facts, "yes"),
    no: get(facts, "no"),
    twoOptions: get(facts, "two_options") ?? [],
    raw: { higher: 1, lower: -1 }[own("raw")] ?? 0,
    levels: own("levels") ?? [],
    float32: own("float32"),
    classes: own("classes") ?? [],
    missingScores: own("missing_scores") ?? [],
  };
}

/** Each option under the gold's name for it. */
function named(options, { classes }) {
  if (options.every((option) => classes.includes(option))) return options;
  const known = new Map(classes.map((name) => [name.toLowerCase(), name]));
  classes.forEach((name, place) => known.set(`${place}`, name).set(`label_${place}`, name));
  return options.map((option) => known.get(option.toLowerCase().replace(/\.0$/, "")) ?? option);
}

/** A served number as the tuning data would have spelt it. */
function spelt(given, { missingScores, float32 }) {
  const same = (mark) => text(given).trim() === mark || parseNumber(plainSigns(given)) === parseNumber(plainSigns(mark));
  if (missingScores.some(same)) unusable(`${shown(given)} stands for no score`);
  const number = typeof given === "string" ? parseNumber(given) : typeof given === "number" ? given : NaN;
  return float32 && !Number.isNaN(number) ? respelled(number, float32) : given;
}

function side(option, { yes, no }) {
  const lowered = option.toLowerCase();
  if (option !== "false" && yes && lowered === yes.toLowerCase()) return "true";
  return yesOrNo(lowered) ?? (no && lowered === no.toLowerCase() ? "false" : null);
}

/** The body of a successful response, out of the envelope that some hosts put round it. */
function unwrap(response) {
  if (!isObject(response)) unusable("there is no response");
  if (failed(response)) unusable("the request failed");
  if (Array.isArray(response.answers)) return { ...response, answers: byName(response.answers) };
  if (has(response, "answers")) return response;
  const holder = Object.values(response).find((value) => has(value, "answers"));
  let inner = holder ?? (filled(response.result) ? response.result : response.response);
  for (const key of ["ok", "version", "routing", "model"]) {
    if (isObject(inner) && has(response, key) && inner[key] == null) inner = { ...inner, [key]: response[key] };
  }
  return filled(inner) ? unwrap(inner) : response;
}

function failed(response) {
  if (stated(response.ok)) return stated(response.ok) === "false";
  if (!has(response, "answers") && stated(response.success) === "false") return true;
  if (response.error instanceof Error) return true;
  return response.error != null && !NO_ERROR.includes(word(response.error));
}

function servedVersion(body) {
  const versions = [body.version, get(body.routing, "model"), body.model];
  return versions.map((version) => text(version ?? "").trim()).find(Boolean) ?? null;
}

/** `served` is its number, or its options' numbers, on the model's own scale. */
function readAnswer({ answers }, question, yesNo, reading) {
  if (!isObject(answers)) unusable("the response has no answers");
  const unnamed = Object.keys(answers).length === 1 && (question === null || question === "decision" || has(answers, ""));
  const answer = unnamed ? Object.values(answers)[0] : question === null ? null : get(answers, question);
  let kind = filled(answer?.type) ? word(answer.type) : "";
  if (!isObject(answer) || kind === "refusal") {
    unusable(question ? `question '${question}' was not answered` : "there is not exactly one answer");
  }
  const vendor = answer.confidence ?? null;
  if (reading.raw) {
    const score = rawScore(answer, reading);
    return { prediction: "", shares: new Map(), vendor, raw: reading.raw * score, served: reading.levels[score] ?? score };
  }
  let choice = answer.choice == null ? null : text(answer.choice);
  if (choice?.includes("\n") && !probabilitiesOf(answer)) {
    choice = choice.trim().split("\n")[0].trim(); // a verdict, and then a line of categories
  }
  if (reading.classes.length && choice !== null) choice = namedChoice(choice, answer, reading);
  let shares, served;
  const p = answer.noul ?? answer.probability;
  if (yesNo && p != null && (kind === "" || kind === "noul")) {
    [kind, served] = ["noul", spelt(p, reading)];
    shares = twoSides(new Map([["true", probability(served, reading.scale)]]), reading);
  } else {
    served = listedOptions(answer, kind, reading);
    shares = (yesNo ? twoSides : withOther)(distribution(served, reading.scale), reading);
  }
  if (yesNo) {
    const likelier = shares.size ? String(shares.get("true") >= 0.5) : null;
    choice = (choice && (kind === "noul" ? stated(choice) : side(choice, reading))) || likelier;
  } else if (choice === null && shares.size) {
    choice = likeliest(shares);
  } else if (choice === null && kind !== "choice" && answer.score != null) {
    const level = servedNumber(answer.score);
    choice = Math.abs(level) < 1e6 ? String(Math.sign(level) * Math.floor(Math.abs(level) + 0.5)) : null;
  }
  if (choice === null) unusable("the answer has no probability or choice");
  return { prediction: choice, shares, vendor, raw: null, served };
}

function probabilitiesOf({ probabilities }) {
  return (probabilities instanceof Map ? probabilities.size : filled(probabilities)) ? probabilities : null;
}

/** Where classes count from 1, a choice of 1 could be the first or the second. Its probabilities tell. */
function namedChoice(choice, answer, reading) {
  if (!/^\d+$/.test(choice) || !reading.classes.includes(choice)) return named([choice], reading)[0];
  const shares = distribution(listedOptions(answer, "", reading), reading.scale);
  return shares.size ? likeliest(shares) : unusable(`the choice ${choice} could count from 0 or from 1`);
}

function rawScore(answer, reading) {
  const { levels } = reading;
  const given = answer.noul ?? answer.probability ?? answer.score ?? (levels.length ? answer.choice : null) ?? null;
  if (levels.length) {
    const level = word(spelt(given, reading) ?? unusable("the answer has no level"));
    const place = levels.findIndex((own) => own.toLowerCase() === level);
    return place >= 0 ? place : unusable(`${shown(given)} is none of the levels ${levels.join(", ")}`);
  }
  const value = servedNumber(spelt(given, reading), "raw");
  return Math.abs(value) < 1e299 ? value : unusable(`${shown(given)} is not a finite score`);
}

function listedOptions(answer, kind, reading) {
  const listed = probabilitiesOf(answer) ?? {};
  if (!isObject(listed) && !(Array.isArray(listed) && (kind !== "choice" || reading.classes.length))) {
    unusable("the probabilities are malformed");
  }
  const entries = listed instanceof Map ? [...listed] : Object.entries(listed);
  const options = entries.map(([option]) => option);
  const names = reading.classes.length ? named(options, reading) : options;
  return mapValues(new Map(entries.map(([, value], place) => [names[place], value])), (value) => spelt(value, reading));
}

function twoSides(listed, reading) {
  const sides = new Map([...listed].reverse().map(([option, p]) => [side(option, reading), p]));
  if (sides.has("true")) return new Map([["true", sides.get("true")], ["false", complement(sides.get("true"))]]);
  return new Map(sides.has("false") ? [["true", complement(sides.get("false"))], ["false", sides.get("false")]] : []);
}

function withOther(listed, { twoOptions }) {
  const [[option, p] = []] = listed;
  if (listed.size !== 1 || !twoOptions.includes(option)) return listed;
  return new Map([...listed, [twoOptions[option === twoOptions[0] ? 1 : 0], complement(p)]]);
}

/** It rises with the positive class, so a raw score may come back negated. */
function signalValue(answer, signal, positive, calibrator) {
  if (!calibrator) return uncalibrated(answer, signal, positive);
  if (calibrator.method !== "temperature") return snap(calibrated(calibrator, uncalibrated(answer, signal, positive)));
  return uncalibrated({ ...answer, shares: tempered(calibrator, allOf(answer.shares)) }, signal, positive);
}

function uncalibrated({ prediction, shares, vendor, raw }, signal, positive) {
  const values = [...shares.values()];
  if (signal === "vendor") return probability(vendor);
  if (signal === "score") {
    if (raw !== null) return positive === "true" ? raw : -raw;
    if (!shares.size) return Number(prediction === positive);
    if (shares.has(positive) || sum(values) >= WHOLE) return shares.get(positive) ?? 0;
    unusable(`option '${positive}' is not among the probabilities given`);
  }
  if (!shares.size) unusable("the answer has no probabilities");
  if (signal === "confidence") return largest(values);
  if (signal === "margin") {
    const [top, second] = values.sort((a, b) => b - a);
    return second === undefined && top < WHOLE ? unusable("the answer gives no second probability") : snap(top - (second ?? 0));
  }
  const total = sum([...allOf(shares).values()]);
  return snap(Math.exp(sum(values.filter((p) => p > 0).map((p) => (p / total) * Math.log(p / total)))));
}

function allOf(shares) {
  return sum([...shares.values()]) < NEARLY_WHOLE ? unusable("the answer gives only its top few probabilities") : shares;
}

// decision.py: what a rule is asked, and how it reads a response.

/** The fields that are not slices. */
const NAMES = ["state", "group", "split", "id", "track", "version"];
/** A filter on one of these says which cases a rule was tuned on, and not where it applies. */
const TUNING_FILTERS = ["split", "version", "@since", "@until"];

/** A field's value without what tools spell differently: `True` is `true`, and `1.0` is `1`. */
const plainValue = (value) => word(value).replace(/^(-?\d+)\.0+$/, "$1");

/** A case's field as the response gives it: by its name, its dotted path or its entry in `slices`. */
function fieldOf(response, field) {
  const paths = [[field], field.split("."), ["slices", field]];
  return paths.map((path) => text(path.reduce(get, response) ?? "").trim()).find(Boolean) ?? null;
}

function scopeOf(rule) {
  const scope = new Map();
  for (const { field, value } of rule.where.filter(({ field }) => !TUNING_FILTERS.includes(field))) {
    scope.set(field, [...(scope.get(field) ?? []), value]);
  }
  return new Map([["track", rule.tracks], ...scope]);
}

function checkScope(rule, { response }) {
  for (const [field, values] of scopeOf(rule)) {
    const value = fieldOf(response, field);
    if (value === null || values.includes(value)) continue;
    if (NAMES.includes(field) || !values.map(plainValue).includes(plainValue(value))) {
      unusable(`the rule is for ${field} ${values.join(" or ")}, not ${shown(value)}`);
    }
  }
}

function checkVersion(version, { name, versions = [] }, request) {
  // JSON.parse makes 2 of the number 2.0.
  const seen = version === null || versions.includes(version) || (/^\d+$/.test(version) && versions.includes(`${version}.0`));
  if (!seen && versions.length && !request.allowNewVersions) unusable(`version '${version}' of ${name} was not seen in tuning`);
}

/** What all of some tracks have in common. */
function shared(rule, values, difference) {
  const isOne = new Set(values.map((value) => JSON.stringify(value))).size === 1;
  return isOne ? values[0] : refuse(`The tracks of rule '${rule.name}' ${difference}. Say which with track.`);
}

function readingOf(rule, track, model) {
  const readings = (track === null ? rule.tracks : [track]).map((name) => readingFrom(get(rule.options.reading, name), model.name));
  return shared(rule, readings, "are read in different ways");
}

/** The question, its type and the positive class. Pooled tracks each have their own. */
function asked(rule, track) {
  const byTrack = Object.entries(rule.options.by_track ?? {});
  const parts = byTrack.length ? byTrack.filter(([name]) => track === null || track === name).map(([, part]) => part) : [rule];
  const asks = parts.map((part) => ({ question: part.question, type: part.question_type, positive: part.positive }));
  return shared(rule, asks, "ask different questions");
}

const isBareAnswer = (given) => !has(given, "answers") && ["noul", "probabilities", "choice"].some((key) => has(given, key));

/** A classifier's bare score, or a single answer with no response round it, stands for a whole response. */
function bodyOf(rule, { response, track }, model) {
  const isLevel = typeof response === "string" && readingOf(rule, track, model).levels.length;
  const given = typeof response === "number" || isLevel ? { noul: response } : response;
  return unwrap(isBareAnswer(given) ? { ...given, answers: { [asked(rule, track).question]: given } } : given);
}

function answerOf(rule, request, model) {
  const [{ question, type }, reading] = [asked(rule, request.track), readingOf(rule, request.track, model)];
  const body = bodyOf(rule, request, model);
  checkVersion(servedVersion(body), model, request);
  return readAnswer(body, question, type === "noul", reading);
}

/** -1 where a model's score reaches a threshold by being at or below it. */
function signOf(rule, track, model) {
  const { raw } = readingOf(rule, track, model);
  if (rule.calibrator || rule.signal !== "score" || !raw) return 1;
  return asked(rule, track).positive === "true" ? raw : -raw;
}

function compare(signal, value, threshold, sign = 1) {
  if (threshold === "never") return { reached: false, reason: "the rule's threshold is never reached" };
  const reached = sign * value >= sign * threshold;
  const [within, beyond] = sign > 0 ? [">=", "<"] : ["<=", ">"];
  return { reached, reason: `${signal} ${value} ${reached ? within : beyond} ${threshold}` };
}

const decision = (rule, action, { reason, value = null, answer = null }, cautious = false) => ({
  action, reason, rule: rule.name, value, answer, cautious,
});

// steps.py: the gate on an agent's proposed step.

const ROLES = ["tool", "argument", "stop"];
const EFFECTS = ["read", "write", "none"];

function stepVersion(step, rule) {
  return servedVersion(step) === rule.models[0].name ? null : servedVersion(step);
}

function picksOf({ picks }, scale) {
  if (!Array.isArray(picks) || !picks.length) unusable("the step has no picks");
  if (!picks.every((pick) => ROLES.includes(word(get(pick, "role"))))) unusable("a pick's role is not tool, argument or stop");
  return picks.map((pick) => ({ role: word(pick.role), choice: pick.choice, p: probability(pick.p, scale) }));
}

function decideStep(rule, request) {
  const step = unwrap(request.response);
  checkVersion(stepVersion(step, rule), rule.models[0], request);
  const { scale } = readingOf(rule, request.track, rule.models[0]);
  const [effect, picks, holds] = [word(step.effect), picksOf(step, scale), step.holds ?? []];
  if (!EFFECTS.includes(effect)) unusable("the step's effect is not read, write or none");
  if (!Array.isArray(holds)) unusable("the step's holds are not a list");
  const reasons = [
    ...holds.map((reason) => `the harness holds it: ${text(reason)}`),
    ...picks.filter(({ choice }) => choice === "NONE").map(({ role }) => `the ${role} pick is NONE`),
    ...picks.map(({ role, p }) => compare(role, p, rule.thresholds[role])).flatMap((test) => (test.reached ? [] : test.reason)),
  ];
  if (effect === "read" && rule.thresholds.risk !== "never") {
    const risk = compare("risk", probability(step.risk ?? unusable("the read action has no risk"), scale), rule.thresholds.risk);
    if (risk.reached) reasons.push(risk.reason);
  }
  const action = reasons.length ? "hold" : effect === "write" ? "approve" : "run";
  if (!reasons.length) reasons.push("every pick reaches its threshold");
  if (effect === "write") reasons.push("a write action always needs approval");
  const value = -largest(picks.map(({ p }) => -p));
  return decision(rule, action, { reason: reasons.join("; "), value, answer: step.action == null ? null : text(step.action) });
}

// deciding.py: runs a rule's table on one response.

/** That of the model that the request names, by default the first. */
function stageOf(rule, request) {
  return rule.table?.stages.find((stage) => rule.models[stage.model].name === request.model) ?? rule.table?.stages[0];
}

function decide(rule, request) {
  const stage = stageOf(rule, request);
  const read = () => {
    checkScope(rule, request);
    return stage ? runStage(rule, stage, request) : decideStep(rule, request);
  };
  return attempt(read, (reason) => decision(rule, stage?.on_unscored ?? "hold", { reason }, true));
}

function runStage(rule, stage, request) {
  if (!stage.clauses.length) {
    return decision(rule, stage.otherwise, { reason: "the last model answered", answer: verdict(rule, request, stage.model) });
  }
  let last;
  for (const { action, cuts, at_least: needed = 1 } of stage.clauses) {
    const [reached, failures] = [[], []];
    for (const cut of cuts) {
      const fail = (reason) => void failures.push(cut.detector == null ? reason : `${cut.threshold}: ${reason}`);
      last = attempt(() => readCut(rule, cut, request), fail);
      if (last?.reached && reached.push(cut) === needed) return decision(rule, action, last);
    }
    if (reached.length + failures.length >= needed) unusable(failures[0]);
    if (cuts.length > 1) last = { reason: needed > 1 ? "too few detectors reached their thresholds" : "no detector reached its threshold" };
  }
  return decision(rule, stage.otherwise, last);
}

function readCut(rule, cut, request) {
  const { model: place = 0 } = cut;
  if (cut.threshold === null) {
    const answer = verdict(rule, request, place);
    return { reached: answer === asked(rule, request.track).positive, reason: `the reviewer answered '${answer}'`, answer };
  }
  const [name, model] = [thresholdName(rule, cut, request), rule.models[place]];
  const [reader, own] = cut.detector == null ? [rule, request] : forDetector(rule, cut.detector, request);
  const [answer, sign] = [answerOf(reader, own, model), signOf(reader, request.track, model)];
  const value = sign * signalValue(answer, rule.signal, asked(reader, request.track).positive, rule.calibrator) + 0;
  const { reached, reason } = compare(rule.signal, value, rule.thresholds[name], sign);
  if (cut.detector != null) return { reached, reason: `${name}: ${reason}`, value };
  const said = has(rule.options, "one_against_rest") ? verdict(rule, request, place) : answer.prediction;
  return { reached, reason: rule.options.by ? `${reason} (${name})` : reason, value, answer: answer.raw === null ? said : null };
}

function sliceOf(rule, request) {
  const given = rule.options.by ? request.slice : null;
  return given === null ? fieldOf(request.response, rule.table.slice_by) : text(given);
}

function thresholdName(rule, cut, request) {
  if (!cut.prefix || !rule.table.slice_by) return cut.threshold;
  const nameFor = (value) => {
    const start = `${cut.prefix}:`;
    if (has(rule.thresholds, start + value)) return start + value;
    const alike = (name) => name.startsWith(start) && plainValue(name.slice(start.length)) === plainValue(value);
    return Object.keys(rule.thresholds).filter(alike).sort()[0] ?? cut.threshold;
  };
  const value = rule.table.slice_by === "track" ? sliceOf(rule, request) || request.track : sliceOf(rule, request);
  if (value !== null || rule.options.by) return value === null ? cut.threshold : nameFor(value);
  shared(rule, rule.tracks.map((track) => rule.thresholds[nameFor(track)]), "have different thresholds");
  return nameFor(rule.tracks[0]);
}

/** One of `options.parts`, as a rule of its own. */
function detectorOf(rule, place) {
  const { question, question_type, positive, reading } = rule.options.parts[place];
  return { ...rule, question, question_type, positive, options: { reading } };
}

/** With several models, the response is an object of responses by model. */
function forDetector(rule, place, request) {
  const detector = detectorOf(rule, place);
  const response = rule.models.length > 1 ? get(request.response, rule.options.parts[place].model) : request.response;
  if (detector.question !== rule.question && (!isObject(response) || isBareAnswer(response))) {
    unusable("the response does not answer each question by name");
  }
  return [detector, { ...request, response }];
}

/** A hard label will do. One against the rest, it is the positive class from a half up, else the likeliest other. */
function verdict(rule, request, place) {
  if (readingOf(rule, request.track, rule.models[place]).raw) unusable("a raw score gives no verdict without a threshold");
  const { prediction, shares } = answerOf(rule, request, rule.models[place]);
  const { type, positive } = asked(rule, request.track);
  if (!rule.options.one_against_rest || type === "noul" || !shares.has(positive)) return prediction;
  if (shares.get(positive) >= 0.5) return positive;
  const others = [...shares].filter(([option]) => option !== positive);
  return prediction !== positive ? prediction : others.length ? likeliest(others) : `not ${positive}`;
}

// records.py: a line of the decision log.

function record(rule, request, { id, time, action, fields }) {
  const { response } = request;
  const made = decide(rule, request);
  const stage = stageOf(rule, request);
  const track = request.track ?? fieldOf(response, "track") ?? shared(rule, rule.tracks, "are logged apart");
  const slices = new Map([...scopeOf(rule).keys()].map((field) => [field, fieldOf(response, field)]));
  if (rule.options.by) slices.set(rule.options.by, sliceOf(rule, request));
  const scored = { ...request, track: rule.tracks.includes(track) ? track : rule.tracks[0], allowNewVersions: true };
  return {
    format: "cutline-decision",
    id: text(id ?? fieldOf(response, "id") ?? Date.now().toString(36) + Math.random().toString(36).slice(2)),
    time: (time ?? new Date()).toISOString(),
    track,
    rule: rule.name,
    kind: rule.kind,
    question: rule.question,
    stage: stage ? rule.table.stages.indexOf(stage) : 0,
    action: action ?? made.action,
    decided: made.action,
    cautious: made.cautious,
    fields: { ...Object.fromEntries([...slices].filter(([field, value]) => field !== "track" && value !== null)), ...fields },
    responses: stage ? loggedAnswers(rule, stage, scored) : [loggedStep(rule, scored)],
  };
}

const scaleOf = ({ raw, scale, levels }) => ({ scale: raw ? "raw" : scale, lower_is_positive: raw < 0, levels });
const strict = (value) => (typeof value === "number" && !Number.isFinite(value) ? String(value) : value);

/** A response for each model and scale. */
function loggedAnswers(rule, stage, request) {
  const responses = new Map();
  for (const place of rule.options.parts?.keys() ?? [null]) {
    const reader = place === null ? rule : detectorOf(rule, place);
    const model = place === null ? rule.models[stage.model] : { name: rule.options.parts[place].model };
    const [{ question, type }, reading] = [asked(reader, request.track), readingOf(reader, request.track, model)];
    const key = JSON.stringify([model.name, scaleOf(reading)]);
    if (!responses.has(key)) responses.set(key, { model: model.name, version: null, ...scaleOf(reading), answers: {} });
    const logged = responses.get(key);
    const read = () => {
      const own = place === null ? request : forDetector(rule, place, request)[1];
      logged.version = servedVersion(bodyOf(reader, own, model));
      const { prediction, vendor, raw, served } = answerOf(reader, own, model);
      const option = (name) => (type === "noul" && side(name, reading)) || name;
      const listed = served instanceof Map && [...served].map(([name, value]) => [option(name), strict(value)]);
      return {
        ...(!listed ? { noul: strict(served) } : listed.length ? { probabilities: Object.fromEntries(listed) } : {}),
        ...(raw === null && { choice: prediction }),
        ...attempt(() => ({ confidence: probability(vendor) }), () => ({})),
      };
    };
    logged.answers = { ...logged.answers, [question ?? "decision"]: { type, ...attempt(read, (error) => ({ error })) } };
  }
  return [...responses.values()];
}

/** What cannot be read is left out, so that the step is held when it is replayed, as it was. */
function loggedStep(rule, request) {
  const reading = readingOf(rule, request.track, rule.models[0]);
  const step = attempt(() => unwrap(request.response), () => ({}));
  const sound = (value) => attempt(() => (probability(value, reading.scale), strict(value)), () => null);
  const pick = ({ role, choice }, place) => ({ role, choice: choice == null ? null : text(choice), p: sound(step.picks[place].p) });
  const holds = step.holds ?? [];
  return {
    model: rule.models[0].name,
    version: stepVersion(step, rule),
    ...scaleOf(reading),
    task: fieldOf(request.response, "task"),
    step: fieldOf(request.response, "step"),
    action: step.action == null ? null : text(step.action),
    effect: EFFECTS.includes(word(step.effect)) && typeof step.effect === "string" ? word(step.effect) : null,
    picks: Array.isArray(holds) ? attempt(() => picksOf(step, reading.scale).map(pick), () => []) : [],
    risk: sound(step.risk),
    holds: Array.isArray(holds) ? holds.map(text) : [],
  };
}

// document.py: the exported file.

const RULE_DEFAULTS = { question: null, question_type: null, positive: null, signal: "score", calibrator: null, where: [], options: {} };
const RULE_FIELDS = [
  ...Object.keys(RULE_DEFAULTS),
  ...["name", "kind", "tracks", "labels", "models", "thresholds", "table", "target", "evidence", "certified", "certificate", "data"],
];

/** Why a rule cannot be run. Only the first is sure to be right. */
function* problems(rule) {
  const { thresholds, table, options, calibrator } = rule;
  for (const field of Object.keys(rule)) if (!RULE_FIELDS.includes(field)) yield `it has the unknown field '${field}'`;
  if (!rule.tracks?.length || !rule.models?.length || !isObject(thresholds)) yield "it needs tracks, models and thresholds";
  if (rule.kind !== "steps" && !table?.stages?.length) yield "it has no table";
  if (!SIGNALS.includes(rule.signal)) yield `it has the unknown signal '${rule.signal}'`;
  if (calibrator && !["platt", "isotonic", "temperature"].includes(calibrator.method)) yield "it has an unknown calibrator";
  for (const { question_type, positive } of [rule, ...Object.values(options.by_track ?? {}), ...(options.parts ?? [])]) {
    if (question_type === "noul" && ![null, "true", "false"].includes(positive)) yield 'its positive class is not "true" or "false"';
  }
  const readings = [options, ...(options.parts ?? [])].flatMap(({ reading }) => Object.values(reading ?? {}));
  for (const scale of readings.flatMap(({ scales }) => Object.values(scales ?? {}))) {
    if (!SCALES.includes(scale)) yield `it has the unknown scale '${scale}'`;
  }
  const cuts = table?.stages.flatMap((stage) => stage.clauses.flatMap((clause) => clause.cuts));
  const needed = cuts?.flatMap((cut) => cut.threshold ?? []) ?? [...ROLES, "risk"];
  for (const name of needed) if (!has(thresholds, name)) yield `it has no threshold named '${name}'`;
  const isRaw = !calibrator && readings.some(({ raw }) => filled(raw));
  for (const [name, value] of Object.entries(thresholds)) {
    if (!needed.includes(name) && !cuts?.some(({ prefix }) => prefix && name.startsWith(`${prefix}:`))) yield `nothing uses its threshold '${name}'`;
    if (value !== "never" && !Number.isFinite(value)) yield `its threshold '${name}' is not a number`;
    if (!isRaw && (value < 0 || value > 1)) yield `its threshold '${name}' is ${value}, and the ${rule.signal} runs from 0 to 1`;
  }
}

function requestOf(response, { track = null, model = null, slice = null, allowNewVersions = false }) {
  return { response, track, model, slice, allowNewVersions };
}

export class Policy {
  /** From a policy file's text. */
  static parse(source) {
    let document;
    try {
      document = JSON.parse(String(source).replace(/^\ufeff/, ""));
    } catch (error) {
      refuse(`This is not a policy in strict JSON: ${error.message}.`);
    }
    return new Policy(document);
  }

  constructor(document) {
    if (document?.format !== "cutline-policy" || !Array.isArray(document.rules)) {
      refuse("This is not a Cutline policy. Export one from Cutline.");
    }
    if (document.version !== 3) {
      const remedy = document.version < 3 ? "Load it in Cutline, and export it again." : "Export the runtime again.";
      refuse(`This policy has version ${document.version}, and this runtime reads version 3. ${remedy}`);
    }
    this.rules = document.rules.map((rule) => ({ ...RULE_DEFAULTS, ...rule }));
    for (const rule of this.rules) {
      const [problem] = this.rules.find(({ name }) => name === rule.name) === rule ? problems(rule) : ["another rule has its name"];
      if (problem) refuse(`Rule '${rule.name}' cannot be run: ${problem}.`);
    }
  }

  decide(response, options = {}) {
    return decide(this.#rule(options), requestOf(response, options));
  }

  record(response, options = {}) {
    return record(this.#rule(options), requestOf(response, options), options);
  }

  #rule({ rule: name, track, question, kind, model }) {
    const fits = (wanted, values) => wanted == null || values.includes(wanted);
    const matches = this.rules.filter(
      (rule) =>
        fits(name, [rule.name]) && fits(track, rule.tracks) && fits(question, [rule.question]) && fits(kind, [rule.kind]) &&
        fits(model, rule.models.map((own) => own.name)),
    );
    const names = () => (matches.length ? matches : this.rules).map((rule) => `'${rule.name}'`).join(", ");
    return matches.length === 1 ? matches[0] : refuse(`${matches.length ? "Several rules match" : "No rule matches"}. Name one of: ${names()}.`);
  }
}
