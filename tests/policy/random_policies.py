"""Seeded random rules of every kind, read in every way, and responses for them, sound or not."""

import math
import random
import struct

from cutline.policy import Calibrator, Model, Policy, Rule
from cutline.policy.presets import guard_key, stage_key
from cutline.policy.steps import THRESHOLDS

KINDS = ("flag", "accept", "sliced_flag", "sliced_accept", "band", "any", "guard", "review", "gate", "cascade", "steps")
SLICES = (
    "de",
    "EN",
    "en",
    "1",
    "10",
    "true",
    "Ärzte",
    "o'brien",
    'a"b\\c',
    "${x}",
    "50%_",
    "two\nlines",
    "日本",
    "v1.0",
)
LEVELS, OPTIONS = ["None", "low", "HÖCHST"], ["a", "b", "c"]


def single(x):
    return struct.unpack("f", struct.pack("f", x))[0]


def share(rng):
    return rng.choice([round(rng.random(), rng.choice([1, 2, 6, 17])), single(rng.random()), rng.randrange(513) / 512])


def threshold(rng, raw=False):
    if rng.random() < 0.15:
        return rng.choice([None, 0.0, 1.0, 0.5, 1e-9])
    return rng.choice([float(rng.randrange(3)), rng.gauss(0, 3)]) if raw else share(rng)


def reading(rng, models, *, yes_no, raw=False):
    facts = {}
    for model in models:
        own = {"raw": rng.choice(["higher", "lower"])} if raw else {}
        if raw and rng.random() < 0.4:
            own["levels"] = LEVELS
        elif rng.random() < 0.5:
            own["float32"] = rng.choice(["short", "full"])
        if not raw and rng.random() < 0.5:
            own["scales"] = rng.choice(["percent", "logprob", "logit"])
        if rng.random() < 0.2:
            own["missing_scores"] = ["-1", "n/a"]
        if not yes_no and rng.random() < 0.3:
            own["classes"] = OPTIONS
        for fact, value in own.items():
            facts.setdefault(fact, {})[model] = value
    extra = {"yes": "unsafe", "no": "Safe"} if yes_no else {"two_options": OPTIONS[:2]}
    return facts | (extra if rng.random() < 0.3 else {})


def calibrator(rng, raw):
    knots = sorted({threshold(rng, raw) or 0.0 for _ in range(5)})
    return rng.choice(
        [
            Calibrator("platt", slope=rng.gauss(1, 1), intercept=rng.gauss(0, 1), raw=raw),
            Calibrator("isotonic", x=tuple(knots), y=tuple(sorted(share(rng) for _ in knots)), raw=raw),
            None if raw else Calibrator("temperature", temperature=rng.uniform(0.3, 3)),
        ]
    )


def random_rule(rng, kind, name):
    on_score = kind not in ("accept", "sliced_accept", "cascade", "steps")
    count = {"review": rng.randint(1, 2), "cascade": rng.randint(2, 4), "any": rng.randint(1, 2)}.get(kind, 1)
    models = [f"m{place}" for place in range(rng.randint(1, 2) if kind == "guard" else count)]
    yes_no, tracks = rng.random() < 0.7, ("t", "u'") if rng.random() < 0.25 else ("t",)
    raw = on_score and yes_no and len(models) == 1 and kind not in ("any", "guard") and rng.random() < 0.3
    asked = {"question": "q", "question_type": "noul" if yes_no else "choice"}
    asked["positive"] = rng.choice(["true", "false"] if yes_no else OPTIONS[:2])
    options = {"reading": {track: reading(rng, models, yes_no=yes_no, raw=raw) for track in tracks}}
    has_one = len(models) == 1 and kind not in ("any", "guard", "steps", "band")
    fitted = calibrator(rng, raw) if has_one and rng.random() < 0.5 else None
    values = rng.sample(SLICES, 4)
    names = {
        "sliced_flag": ["pooled", *(f"slice:{value}" for value in values)],
        "band": ["allow", "block"],
        "review": ["review", *["flag"] * rng.randint(0, 1), *["verdict"] * rng.randint(0, len(models) - 1)],
        "gate": ["call"],
        "steps": THRESHOLDS,
    }.get(kind.replace("_accept", "_flag"), [kind])
    if kind == "cascade":
        options |= {option: True for option in ("abstain", "one_against_rest") if rng.random() < 0.4}
        names = [*map(stage_key, range(len(models) - ("abstain" not in options))), f"first:{tracks[-1]}"]
    thresholds = {name: threshold(rng, raw and not fitted) for name in names}
    if kind.startswith("sliced") or (kind == "guard" and rng.random() < 0.5):
        options["by"] = rng.choice(["lang", 'my "field`'])
    if kind == "gate":
        options["on_low"] = rng.choice(["skip", "retrieve"])
    if kind in ("any", "guard"):
        del options["reading"]
        options |= {"parts": [], "at_least": rng.choice([1, 1, 2, 3])}
        thresholds, asked = {}, {"question": "q0", "question_type": "noul", "positive": "true"}
        for place in range(3):
            model, raw = models[place % len(models)], rng.random() < 0.3
            facts = dict.fromkeys(tracks, reading(rng, [model], yes_no=True, raw=raw))
            part = {"name": f"d {place}", "question": f"q{place}", "positive": rng.choice(["true", "false"])}
            options["parts"].append(part | {"question_type": "noul", "model": model, "reading": facts})
            slices = [None, *(rng.sample(values, 2) if "by" in options else ())]
            keys = [guard_key(action, part["name"], value) for action in ("review", "block") for value in slices]
            thresholds |= {key: threshold(rng, raw) for key in (keys if kind == "guard" else [part["name"]])}
    if kind == "band":
        options["reading"] = dict.fromkeys(tracks, facts := options["reading"]["t"])
        falling = raw and (facts["raw"]["m0"] == "higher") != (asked["positive"] == "true")
        thresholds = dict(zip(names, sorted((t or 0.0 for t in thresholds.values()), reverse=falling), strict=True))
    signal = "score" if on_score else rng.choice(["confidence", "confidence", "margin", "entropy", "vendor"])
    return Rule(
        name=name,
        kind=kind,
        tracks=tracks,
        models=tuple(Model(model, ("v1", "v'2") if rng.random() < 0.6 else ()) for model in models),
        where=(("site", rng.choice(SLICES)), ("site", "shop"), ("split", "dev")) if rng.random() < 0.3 else (),
        signal="confidence" if kind == "steps" else signal,
        calibrator=fitted,
        thresholds=thresholds,
        options=options,
        **({} if kind == "steps" else asked),
    )


def random_policy(seed, each=1):
    rng = random.Random(seed)
    rules = (random_rule(rng, kind, f"{kind} {number}") for kind in KINDS for number in range(each))
    return Policy.loads(Policy(tuple(rules)).dumps())


def number(rng):
    p = share(rng)
    return rng.choice([p, p, p, single(p), 100 * p, math.log(p or 1), rng.gauss(0, 3), 1e-5 * p, -1, 0, 1, 2])


def cell(rng):
    if rng.random() < 0.75:
        return number(rng)
    spelt = [str(number(rng)), f"{rng.randrange(100)}%", "0,25", "−0.5", "4/5", " 1e-1 ", "1_0", "-inf", "0x1", "1e2 %"]
    return rng.choice([*spelt, *LEVELS, "höchst", "n/a", "NaN", "", None, True, [0.5], {}, 1e300])


def random_answer(rng):
    names = rng.choice(
        [OPTIONS, OPTIONS[:2], ["a"], ["yes", "no"], ["UNSAFE", "safe"], ["safe"], ["LABEL_0", "LABEL_1"]]
    )
    weights = [share(rng) + 1e-3 for _ in names]
    whole = [weight / sum(weights) for weight in weights]
    values = rng.choice(
        [whole, whole, [100 * p for p in whole], list(map(math.log, whole)), [cell(rng) for _ in names]]
    )
    listed = rng.choice([dict(zip(names, values, strict=True))] * 4 + [values, "a", {}])
    answer = rng.choice(
        [{"noul": cell(rng)}] * 4
        + [{"probabilities": listed}] * 4
        + [{"probability": cell(rng)}, {"score": cell(rng)}, {}]
    )
    extras = {
        "type": ["noul", "choice", " Score", "refusal", None],
        "choice": ["a", "b", "unsafe\nS1", " safe", "label_1", "1", 0, True, "y", "", None],
        "confidence": [share(rng), cell(rng)],
    }
    return answer | {key: rng.choice(given) for key, given in extras.items() if rng.random() < 0.3}


def random_body(rng, rule):
    if rule.table is None:
        roles = ["tool", "argument", " STOP"] * 5 + ["other"]
        picks = [{"role": rng.choice(roles), "choice": rng.choice(["x"] * 9 + ["NONE"]), "p": cell(rng)} for _ in "ab"]
        body = {"effect": rng.choice(["read", "Write", "none", None]), "picks": picks[: rng.randint(0, 3)]}
        body |= {"risk": cell(rng), "holds": rng.choice([None, [], [], ["busy"], "no"]), "action": "search"}
    else:
        answers = {question: random_answer(rng) for question in ("q", "q0", "q1", "q2") if rng.random() < 0.95}
        shares = [
            {"value": value, "probability": share(rng) / 2} for value in rng.choices([*"abc", True, 1, None], k=2)
        ]
        listed = [{"name": rng.choice(["q", "q0", None]), "type": "choice", "probabilities": shares}]
        listed += [{"name": "q", "type": "predicate", "probability": cell(rng)}]
        body = rng.choice([{"answers": answers}] * 6 + [{"answers": rng.sample(listed, rng.randint(0, 2))}])
        body = rng.choice([body] * 6 + [random_answer(rng)])
    extras = {
        "ok": [True, False, "no", "maybe"],
        "error": [None, "", "timeout", {}, 0, {"code": 5}],
        "model": ["v1", "v3", "m0", " "],
        "version": ["v1", " v'2", 7, None],
        "routing": [{"model": "v1"}, "v1"],
    }
    body |= {key: rng.choice(given) for key, given in extras.items() if rng.random() < 0.07}
    wrapped = [{"result": body, "success": rng.random() < 0.7}, {"reply": body, "model": "v3"}, {"response": body}]
    return rng.choice([body] * 12 + wrapped)


def field_value(rng):
    return rng.choice(
        [*SLICES, "shop", "shop", " SHOP\t", "En", "ÄRZTE", 1, "1.00", "1.", "10.0", "v1", True, "", None]
    )


def random_call(rng, rule):
    """A response, and the arguments of `decide`."""
    response = random_body(rng, rule)
    if "parts" in rule.options and len(rule.models) > 1:
        response = {model.name: random_body(rng, rule) for model in rule.models}
    for field in ("site", rule.options.get("by", "lang")):
        response |= rng.choice([{}, {field: field_value(rng)}, {"slices": {field: field_value(rng)}}])
    response |= rng.choice([{}] * 8 + [{"track": "t"}, {"track": "elsewhere"}])
    options = {
        "track": rng.choice([*rule.tracks] * 4 + [None]),
        "model": rng.choice([None, *(model.name for model in rule.models)]),
        "slice": rng.choice([None, field_value(rng)]),
        "allow_new_versions": rng.random() < 0.2,
    }
    bare = cell(rng)
    return bare if rng.random() < 0.1 and not isinstance(bare, list) else response, {"rule": rule.name} | options
