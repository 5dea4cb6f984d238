"""A service's records import as they are, `apply` decides them as the runtime did, and Monitor sees what was done."""

import json
import random
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import pandas as pd
import pytest

import cutline as api
from cutline.policy import Policy, PolicyError
from cutline.studies.applying import apply
from tests.policy.random_policies import random_call, random_policy
from tests.policy.test_apply import MIXED, SCORES
from tests.policy.test_apply import POLICY as STEPS
from tests.policy.test_runtime import FLAG
from tests.step_records import GATE, random_steps
from tests.support import cutline
from tests.traffic import add_gold, add_log, week


def write(path, records):
    path.write_text("".join(json.dumps(record, allow_nan=False) + "\n" for record in records))
    return path


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 10))])
@pytest.mark.slow
def test_apply_decides_a_log_as_the_runtime_did(tmp_path, seed):
    policy, rng = random_policy(seed), random.Random(seed)
    vectors = [(v["response"], v["options"]) for v in policy.vectors()["vectors"] if "model" not in v["options"]]
    for rule in policy.rules:
        calls, records, expected = [call for call in vectors if call[1]["rule"] == rule.name], [], {}
        for response, options in [*calls, *(random_call(rng, rule) for _ in range(100))]:
            own = options | {"model": None, "allow_new_versions": False, "track": options["track"] or "t"}
            with suppress(PolicyError):
                record, [made] = policy.record(response, id=len(records), **own), policy.decide_all([response], **own)
                if "the rule is for" not in made.reason:
                    expected[str(len(records))] = made
                    records.append(record)
        apply(policy, write(tmp_path / "log.jsonl", records), rule=rule.name, output=tmp_path / "out.jsonl")
        rows = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
        assert len(rows) == len(records) > 20
        for row in rows:
            made = expected[place := row["id"].partition(":")[0]]
            assert (row["action"], row["cautious"]) == (made.action, made.cautious), (rule, records[int(place)], made)
            assert "parts" in rule.options or row["value"] == made.value, (rule, records[int(place)])


@pytest.fixture
def policy(workspace, fill):
    return fill(workspace, shipped)


def shipped(workspace):
    add_gold(workspace, add_log(workspace, week(n=1500)))
    api.evaluate(workspace, api.Selection("t"), threshold=0.3, save=True)
    return api.export(workspace)


def served(policy, action=lambda score: None):
    log = week(1, n=1500)
    log.loc[:4, "score"] = None
    return [
        policy.record(row.score, id=row.id, time=row.time.to_pydatetime().replace(tzinfo=UTC), action=action(row.score))
        for row in log.itertuples()
    ]


def test_a_record_whose_options_total_over_one_is_imported_as_it_was_decided(workspace, tmp_path):
    policy = Policy((replace(FLAG, question_type="choice", positive="a"),))
    answers = [{"probabilities": {"a": 0.9, "b": b}} for b in (0.1, 0.8)]
    cutline(workspace, "import", write(tmp_path / "log.jsonl", map(policy.record, answers)))
    assert sorted(map(list, workspace.sql("FROM answers").probabilities)) == [[0.9, 0.1], [0.9, 0.8]]


def test_monitor_says_when_production_does_what_the_policy_would(workspace, policy, tmp_path):
    cutline(workspace, "import", write(tmp_path / "log.jsonl", [{"level": "info"}, *served(policy)]))
    assert list(workspace.catalog().tracks) == ["t"] and list(workspace.catalog().models) == ["m"]
    [rule] = cutline(workspace, "monitor")["rules"]
    assert "production acted as the rule would on all 1,500 logged cases" in rule["summary"]
    assert (rule["periods"][-1]["start"], rule["periods"][-1]["unscored"]) == ("2026-03-09", 5)


@pytest.mark.parametrize("form", ["records", "table"])
def test_monitor_sees_a_service_that_allows_everything(workspace, policy, tmp_path, form):
    records = served(policy, lambda score: "allow")
    if form == "records":
        cutline(workspace, "import", write(tmp_path / "log.jsonl", records))
    else:
        add_log(workspace, week(1, n=1500).assign(action="Allow", score=lambda log: log.score.mask(log.index < 5)))
    [rule] = cutline(workspace, "monitor", status=1)["rules"]
    flagged = sum(record["decided"] == "flag" for record in records)
    assert [rule["production"][name] * 1500 for name in ("differing", "production", "policy")] == pytest.approx(
        [flagged, 0, flagged]
    )
    assert f"{flagged} of 1,500 logged cases, most often 'pass' in place of 'flag'" in rule["summary"]
    assert "latest export" in rule["advice"]


def test_an_action_in_other_words_is_asked_about_in_a_decision_log_and_passed_by_in_a_table(
    workspace, policy, tmp_path
):
    add_log(workspace, week(2, n=1500).assign(action="search"))
    assert api.monitor(workspace).rules[0].production is None
    cutline(workspace, "import", write(tmp_path / "log.jsonl", served(policy, lambda score: "served")))
    found = api.monitor(workspace).rules[0].production
    assert (found.needs_attention, found.production.value, "rule's words: flag, pass" in found.summary) == (
        True,
        None,
        True,
    )


def test_monitor_sees_a_service_on_an_old_policy_but_not_in_the_cases_that_retuning_saw(workspace, policy, tmp_path):
    old = Policy((replace(policy.rules[0], thresholds={"flag": 0.6}),))
    cutline(workspace, "import", write(tmp_path / "log.jsonl", served(old)))
    assert api.monitor(workspace).rules[0].production.needs_attention
    api.evaluate(workspace, api.Selection("t"), threshold=0.2, save=True)
    assert api.monitor(workspace).rules[0].production is None


def test_monitor_sees_an_agent_that_runs_held_steps(workspace, tmp_path):
    cutline(workspace, "import", write(tmp_path / "steps.jsonl", random_steps(0)), "--track", "agent", "--model", "m")
    workspace.settings.save(replace(STEPS.rules[0], data={"sequence": workspace.ledger().sequence}, thresholds=GATE))
    steps = [step | {"task": f"new {step['task']}"} for step in random_steps(1)]
    records = [STEPS.record(step, action="run") for step in steps]
    cutline(workspace, "import", write(tmp_path / "log.jsonl", records))
    found = api.monitor(workspace).rules[0].production
    assert (found.differing.count, found.differing.total) == (sum(r["decided"] != "run" for r in records), len(steps))


def test_two_rules_and_a_retry_share_a_case_and_its_fields(workspace, tmp_path):
    band = replace(FLAG, name="band", kind="band", thresholds={"allow": 0.2, "block": 0.9})
    policy, when = Policy((FLAG, band)), datetime(2026, 3, 2, tzinfo=UTC)
    fields = {"text": "=hello", "lang": "de", "gold": True}
    records = [
        policy.record(response, rule=rule, id=7, time=when, fields=fields)
        for response in (None, {"version": "v1", "noul": 0.6})
        for rule in ("guard", "band")
    ]
    cutline(workspace, "import", write(tmp_path / "log.jsonl", records))
    sample = workspace.sample(api.Selection("t"))
    assert (list(sample.answers("m").score), list(sample.outcome), sample.times[0]) == ([0.6], [True], when.timestamp())
    slices = {field: sample.values(field) for field in sample.fields if field != "time"}
    assert slices == {"action (q/band)": ("review",), "action (q/flag)": ("flag",), "lang": ("de",)}


def test_logits_are_never_taken_for_probabilities(workspace, tmp_path):
    policy = Policy((replace(FLAG, options={"reading": {"t": {"scales": {"m": "logit"}}}}),))
    path = write(tmp_path / "log.jsonl", [policy.record(0.0, fields={"gold": True})])
    cutline(workspace, "import", path)
    assert pd.Series(workspace.sample(api.Selection("t")).answers().score).tolist() == [0.5]
    api.evaluate(workspace, api.Selection("t"), threshold=0.5, save=True)
    assert api.export(workspace).rules[0].options["reading"]["t"]["scales"] == {"m": "logit"}


def test_a_log_may_mix_scales_and_agent_steps_day_after_day(workspace, tmp_path):
    policy = Policy((MIXED, *STEPS.rules))
    for day in range(2):
        answers = ({name: {"noul": SCORES[name][row]} for name in SCORES} for row in range(3))
        records = [
            policy.record({"answers": own}, rule=MIXED.name, id=f"{day}-{row}") for row, own in enumerate(answers)
        ]
        records += [policy.record(step | {"task": f"{day}-{step['task']}"}, rule="r") for step in random_steps(0, 3)]
        cutline(workspace, "import", path := write(tmp_path / f"log-2026-03-0{day + 1}.jsonl", records))
    assert cutline(workspace, "import", path)["unchanged"]
    for name, sign in (("toxic", 1), ("distance", -1)):
        sample = workspace.sample(api.Selection("t", question=name), labelled=False)
        assert list(sign * sample.answers("m").score) == SCORES[name][:3] * 2
    assert workspace.catalog().tracks["agent"].step_models == ("m",)


def test_a_rule_tuned_after_a_log_still_names_numbered_classes(workspace, tmp_path):
    (path := tmp_path / "t.csv").write_text("id,gold,p_0,p_1\n1,cat,0.9,0.1\n2,dog,0.2,0.8\n")
    api.import_files(workspace, path, model="m", map={"options": "p_*"}, classes="cat,dog")
    response, dogs = {"probabilities": {"0": 0.3, "1": 0.7}}, api.Selection("t", positive="dog")
    for _ in range(2):
        api.evaluate(workspace, dogs, threshold=0.5, save=True)
        policy = api.export(workspace)
        assert policy.decide(response).value == 0.7
        cutline(workspace, "import", write(tmp_path / "log.jsonl", [policy.record(response)]))
