"""Python, Node and each database decide alike, on the vectors and on random cases of random policies."""

import json
import math
import random
import re
import sqlite3
import subprocess
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from itertools import groupby

import duckdb
import pyarrow as pa
import pytest

from cutline.policy import Calibrator, Policy, PolicyError
from cutline.policy.targets.sql import columns_of
from cutline.policy.targets.vectors import StageCases
from cutline.rules.saved.export import write_runtime
from tests.policy.random_policies import field_value, number, random_call, random_policy, random_rule
from tests.policy.test_runtime import ACCEPT, FLAG

DRIVER = """
import { readFileSync } from "node:fs";
import { Policy, PolicyError } from "./index.js";

const attempt = (run) => {
  try { return run(); } catch (error) { if (error instanceof PolicyError) return "refused"; throw error; }
};
const results = JSON.parse(readFileSync(0, "utf8")).map(([text, calls]) => attempt(() => {
  const policy = Policy.parse(text);
  return calls.map(([response, { allow_new_versions, ...rest }]) => {
    const options = { ...rest, allowNewVersions: allow_new_versions, id: "x", time: new Date(0) };
    return [attempt(() => policy.decide(response, options)), attempt(() => policy.record(response, options))];
  });
}));
console.log(JSON.stringify(results));
"""


@pytest.fixture
def in_node(node, tmp_path):
    write_runtime("js", tmp_path)
    (tmp_path / "driver.js").write_text(DRIVER)
    return lambda work: json.loads(
        subprocess.check_output([node, tmp_path / "driver.js"], input=json.dumps(work).encode())
    )


def attempt(run, *arguments, **options):
    try:
        return run(*arguments, **options)
    except PolicyError:
        return "refused"


def comparable(made):
    """Without the wording of reasons."""
    if isinstance(made, list):
        return list(map(comparable, made))
    if isinstance(made, dict):
        return {key: comparable(bool(item) if key in ("reason", "error") else item) for key, item in made.items()}
    return made


@pytest.mark.parametrize("seed", range(8))
def test_node_decides_and_records_as_python_does(in_node, seed):
    policy, rng, when = random_policy(seed, each=4), random.Random(seed), datetime.fromtimestamp(0, UTC)
    calls = [(vector["response"], vector["options"]) for vector in policy.vectors()["vectors"]]
    calls += [random_call(rng, rule) for rule in policy.rules for _ in range(150)]
    [results], actions = in_node([(policy.dumps(slim=seed % 2 == 0), calls)]), Counter()
    for (response, options), (decision, record) in zip(calls, results, strict=True):
        made = attempt(policy.decide_all, [response], **options)
        context = response, options, policy.rule(options["rule"])
        ours = [made if made == "refused" else made[0]._asdict()]
        ours.append(attempt(policy.record, response, id="x", time=when, **options))
        assert comparable(ours) == comparable([decision, record]), context
        actions[made if made == "refused" else made[0].cautious] += 1
    assert min(actions[True], actions[False]) > len(calls) / 5


def test_node_refuses_a_policy_that_it_would_misread(in_node):
    text = Policy((FLAG,)).dumps(slim=True)
    edits = [
        *(('"version": 3', f'"version": {version}') for version in (2, 4)),
        *(("0.5", value) for value in ("50", '"0.5"', "null", "NaN", '0.5, "flagg": 0.1')),
        ('"positive": "true"', '"positive": "yes"'),
        ('"positive"', '"postive"'),
        ('"kind"', '"signal": "odds", "kind"'),
    ]
    results = in_node([(own, []) for own in (f"\ufeff{text}", *(text.replace(*edit) for edit in edits))])
    assert results == [[], *["refused"] * len(edits)]


@cache
def sql_cases(seed):
    """For each stage and track that SQL can express: its policy, the arguments of `sql`, rows and Python's actions."""
    policy, rng, found = random_policy(seed, each=2), random.Random(seed), []
    vectors = (vector for vector in policy.vectors()["vectors"] if "row" in vector)
    for options, group in groupby(vectors, key=lambda vector: vector["options"]):
        own, name, model = list(group), options["rule"], options.get("model")
        rows, actions, rule = [v["row"] for v in own], [v["action"] for v in own], policy.rule(name)
        stage = next(stage for stage in rule.table.stages if model in (None, rule.models[stage.model].name))
        for vector in rng.choices(own, k=40):
            track = vector["options"]["track"]
            cases, row = StageCases(rule, stage, track), dict(vector["row"])
            for key, score in cases.scores.items():
                if not score.reading.levels:
                    row[key] = float(rng.choice([number(rng)] * 8 + [math.nan, math.inf, -math.inf]))
            row |= {
                field: rng.choice([row[field], str(field_value(rng))]) for field in cases.fields if field != "track"
            }
            rows.append(row)
            actions.append(policy.decide(cases.case("", row)[1], **vector["options"]).action)
        found.append((policy, {"rule": name, "model": model, "columns": {key: key for key in rows[0]}}, rows, actions))
    return found


def is_text(rows, key):
    return not any(isinstance(row[key], float) for row in rows)


def in_duckdb(expression, rows):
    with duckdb.connect() as connection:
        connection.register("cases", pa.Table.from_pylist(rows))
        return connection.execute(f"SELECT {expression} FROM cases").fetchall()


def in_sqlite(expression, rows):
    connection = sqlite3.connect(":memory:")
    connection.execute(f"CREATE TABLE cases ({', '.join(f'[{key}]' for key in rows[0])})")
    connection.executemany(
        f"INSERT INTO cases VALUES ({', '.join('?' * len(rows[0]))})", [[row[key] for key in rows[0]] for row in rows]
    )
    return connection.execute(f"SELECT {expression} FROM cases ORDER BY rowid").fetchall()


def check_engine(dialect, run, seed):
    assert len(sql_cases(seed)) > 12
    for policy, options, rows, actions in sql_cases(seed):
        expression = policy.sql(dialect, **options)
        decided = zip(rows, run(expression, rows), actions, strict=True)
        assert [(row, got, action) for row, (got,), action in decided if got != action] == [], expression


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))])
def test_duckdb_and_sqlite_decide_as_python_does(seed):
    check_engine("duckdb", in_duckdb, seed)
    check_engine("sqlite", in_sqlite, seed)


@pytest.mark.parametrize("seed", range(6))
def test_postgresql_decides_as_python_does(postgres, seed):
    import psycopg

    def run(expression, rows):
        names = {key: psycopg.sql.Identifier(key).as_string() for key in rows[0]}
        columns = ", ".join(f"{name} {'text' if is_text(rows, key) else 'float8'}" for key, name in names.items())
        with psycopg.connect(postgres.url) as connection:
            connection.execute(f"CREATE TEMP TABLE cases (place int, {columns})")
            with connection.cursor().copy("COPY cases FROM STDIN") as copy:
                for place, row in enumerate(rows):
                    copy.write_row([place, *map(row.get, names)])
            return connection.execute(f"SELECT {expression} FROM cases ORDER BY place").fetchall()

    check_engine("postgresql", run, seed)


@pytest.mark.parametrize("seed", range(2))
def test_spark_decides_as_python_does(spark, tmp_path, seed):
    import pyarrow.parquet as pq

    def run(expression, rows):
        schema = pa.schema({key: pa.string() if is_text(rows, key) else pa.float64() for key in rows[0]})
        pq.write_table(
            pa.Table.from_pylist(rows, schema), path := tmp_path / f"{len(list(tmp_path.iterdir()))}.parquet"
        )
        spark.read.parquet(str(path)).createOrReplaceTempView("cases")
        return spark.sql(f"SELECT {expression} FROM cases").collect()

    check_engine("spark", run, seed)


@pytest.mark.parametrize("kind", ["cascade", "review"])
def test_one_expression_takes_a_case_through_every_stage_that_is_mapped(kind):
    rng, checked = random.Random(0), 0
    while checked < 5:
        rule = replace(random_rule(rng, kind, "r"), tracks=("t",), where=(), question_type="noul", positive="true")
        if len(rule.models) == 1 or rule.signal == "vendor":
            continue
        policy, names, checked = Policy((rule,)), [model.name for model in rule.models], checked + 1
        rows, expected = [{name: float(number(rng)) for name in names} for _ in range(200)], []
        for row in rows:
            actions = (policy.decide(row[name], model=name).action for name in names)
            expected.append(
                (next(a for a, stage in zip(actions, rule.table.stages, strict=True) if a != stage.hands_on),)
            )
        columns = {"score": names[0]} | {name: name for name in names[1:]}
        assert in_duckdb(policy.sql("duckdb", columns=columns), rows) == expected
        assert in_sqlite(policy.sql("sqlite", columns=columns), rows) == expected


def test_a_score_stored_as_text_is_read_or_gets_the_cautious_action():
    rows, policy = [{"score": text} for text in ("0.2", "0.7", "", "NaN", "low", None)], Policy((FLAG,))
    assert (
        in_sqlite(policy.sql("sqlite"), rows) == in_duckdb(policy.sql("duckdb"), rows) == [("pass",), *[("flag",)] * 5]
    )
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        in_sqlite(policy.sql("sqlite", columns={"score": "absent"}), rows)


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (random_rule(random.Random(0), "steps", "r"), "agent's steps"),
        (replace(ACCEPT, question_type="choice", signal="entropy"), "the entropy of a choice"),
        (replace(ACCEPT, question_type="choice", calibrator=Calibrator("temperature")), "a temperature of a choice"),
    ],
)
def test_what_sql_cannot_express_is_refused_by_name(rule, words):
    with pytest.raises(PolicyError, match=f"{words}.*{rule.name}"):
        Policy((rule,)).sql("postgresql")


def test_sql_reads_the_score_the_slice_and_the_filter_unless_told_otherwise():
    rule = replace(FLAG, kind="sliced_flag", thresholds={"pooled": 0.5, "slice:de": 0.2}, options={"by": "lang"})
    policy = Policy((replace(rule, where=(("site", "shop"), ("split", "dev"))),))
    assert set(re.findall(r'"(\w+)"', policy.sql("duckdb"))) == {"score", "lang", "site"}
    assert set(re.findall(r'"(\w+)"', policy.sql("duckdb", columns={"site": "", "version": "v"}))) == {
        "score",
        "lang",
        "v",
    }
    with pytest.raises(PolicyError, match=", ".join(columns_of(policy.rules[0]))):
        policy.sql("duckdb", columns={"scores": "p"})


def test_the_vectors_stand_on_both_sides_of_every_threshold():
    policy = Policy((replace(FLAG, kind="band", thresholds={"allow": 0.3, "block": 0.7}),))
    vectors = policy.vectors()["vectors"]
    actions = {v["row"]["score"]: v["action"] for v in vectors if v["about"].startswith("near")}
    beside = [math.nextafter(0.3, 0), 0.3, math.nextafter(0.7, 0), 0.7]
    assert list(map(actions.get, beside)) == ["allow", "review", "review", "block"]
    for about in ("a missing score", "a malformed score", "an unknown version"):
        assert {(v["action"], v["cautious"]) for v in vectors if v["about"] == about} == {("review", True)}
