from cutline.policy import Model, Rule
from cutline.scoring.questions import saved_questions
from cutline.scoring.score import score
from cutline.scoring.trial import try_case
from tests.scoring.examples import QUEUE, URGENT, cases, codes
from tests.scoring.fake_host import share
from tests.support import add_scores, cutline

POLITE = {"type": "noul", "instructions": "Is this polite?"}


def save_rule(workspace, question, question_type="noul", positive="true"):
    asked = {"question": question, "question_type": question_type, "positive": positive}
    rule = Rule(name=question, kind="flag", tracks=("t",), models=(Model("m"),), thresholds={"flag": 0.5}, **asked)
    workspace.settings.save(rule)


def applied(workspace, *options):
    trial = cutline(workspace, "models", "try", "m", "new", "--track", "t", *options)
    return [verdict["rule"] for verdict in trial["decisions"]], {notice["code"] for notice in trial["warnings"]}


def test_one_case_gets_the_saved_rules_decision_and_is_not_stored(workspace, host):
    score(workspace, cases(4), model="m")
    p, revision = share("new", URGENT["instructions"]), workspace.revision
    assert "no_rule" in codes(try_case(workspace, "m", "new", {"urgent": URGENT}, track="t"))
    rule = {"name": "r", "kind": "flag", "tracks": ("t",), "question": "urgent", "question_type": "noul"}
    for threshold, action in ((p, "flag"), (p + 0.001, "pass")):
        workspace.settings.save(
            Rule(**rule, models=(Model("m", ("v1",)),), positive="true", thresholds={"flag": threshold})
        )
        trial = cutline(workspace, "models", "try", "m", "new", "--ask", URGENT["instructions"], "--track", "t")
        assert (trial["decisions"][0]["action"], trial["probabilities"]["urgent"]["true"]) == (action, p)
    assert (len(host.bodies), workspace.revision) == (5, revision)
    assert [saved.instructions for saved in saved_questions(workspace, "m")] == [URGENT["instructions"]]


def test_only_the_rule_of_the_question_asked_applies(workspace, host):
    score(workspace, cases(2, {"urgent": URGENT, "polite": POLITE, "queue": QUEUE}), model="m")
    save_rule(workspace, "urgent")
    save_rule(workspace, "polite")
    save_rule(workspace, "queue", "choice", "bugs")
    assert applied(workspace, "--ask", "Is this polite?") == (["polite"], set())
    assert applied(workspace, "--ask", "Is this French?") == ([], {"no_rule"})
    assert applied(workspace, "--ask", "Is this French?", "--question", "urgent") == ([], {"other_question", "no_rule"})
    queue = ("--ask", "Which queue?", "--option", "bugs", "--option", "sales")
    assert applied(workspace, *queue, "--option", "hr") == (["queue"], set())
    assert applied(workspace, *queue)[0] == []


def test_a_rule_whose_wording_is_unknown_applies_with_a_warning(workspace, host):
    add_scores(workspace, [1, 0], m=[0.9, 0.1])
    save_rule(workspace, "q")
    assert applied(workspace, "--ask", "Is this urgent?") == (["q"], {"wording_unknown"})
    assert applied(workspace, "--ask", "Which?", "--option", "a", "--option", "b")[0] == []
