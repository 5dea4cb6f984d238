"""The schema and the loader refuse the same slips, and older files gain a table."""

import json
from dataclasses import replace

import jsonschema
import pytest

from cutline.policy import Model, Policy, PolicyError, Rule
from cutline.rules.saved.export import policy_schema
from cutline.rules.saved.saving import with_fingerprint
from tests.support import ROOT

SCHEMA = jsonschema.Draft202012Validator(json.loads(policy_schema()))
BAND = Rule(
    name="r",
    kind="band",
    tracks=("t",),
    question="q",
    question_type="noul",
    positive="true",
    models=(Model("m"),),
    thresholds={"allow": 0.2, "block": 0.8},
)
RAW = {"reading": {"t": {"raw": {"m": "higher"}}}}


def document(change, version=3):
    record = json.loads(Policy((BAND,)).dumps())
    rule = {key: value for key, value in (record["rules"][0] | change).items() if version == 3 or key != "table"}
    return record | {"version": version, "rules": [rule]}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"thresholds": {"allow": 0.2, "block": 50}}, "runs from 0 to 1"),
        ({"thresholds": {"allow": 0.2, "block": 0.8, "blcok": 0.9}}, "nothing uses"),
        ({"thresholds": {"allow": 0.2}}, "no threshold named"),
        ({"calibrater": None}, "unknown field"),
        ({"models": [{"name": "m", "version": ["1"]}]}, "unknown field"),
        ({"options": {"readings": {}}}, "unknown option"),
        ({"positive": "True"}, "positive class"),
        ({"signal": "confidence"}, "cannot use the signal"),
        ({"table": {"stages": []}}, "its table"),
    ],
)
def test_both_refuse_a_slip(change, words):
    assert not SCHEMA.is_valid(document(change))
    with pytest.raises(PolicyError, match=words):
        Policy.from_json(document(change))


@pytest.mark.parametrize("change", [{}, {"thresholds": {"allow": 20, "block": 50}, "options": RAW}])
def test_both_take_a_sound_rule(change):
    SCHEMA.validate(document(change))
    assert Policy.from_json(document(change)).decide(0.1).action == "allow"


def test_a_crossed_band_is_refused_unless_an_earlier_release_saved_it():
    crossed = with_fingerprint(replace(BAND, thresholds={"allow": 0.9, "block": 0.3}))
    change = {"thresholds": crossed.thresholds, "data": crossed.data}
    with pytest.raises(PolicyError, match="crossed"):
        Policy.from_json(document(change))
    policy = Policy.loads(Policy.from_json(document(change, version=2)).dumps())
    assert [made.action for made in policy.decide([0.29, 0.3, 0.95])] == ["allow", "block", "block"]
    assert not policy.rules[0].edited


def test_an_older_file_gains_tables_and_keeps_its_fingerprints():
    old = json.loads((ROOT / "tests/fixtures/format-1/policy.json").read_text())
    new = json.loads(Policy.from_json(old).dumps())
    SCHEMA.validate(new)
    assert new["version"] == 3 and [rule["data"] for rule in new["rules"]] == [rule["data"] for rule in old["rules"]]
    assert all(bool(rule["table"]) == (rule["kind"] != "steps") for rule in new["rules"])
    assert not any(rule.edited for rule in Policy.from_json(new).rules)
