"""The Export page's lines work as they are pasted, with its downloads beside them; so does the module in a browser."""

import subprocess
import sys
import zipfile

import duckdb
from playwright.sync_api import expect

import cutline
from cutline.rules.saved.export import runtime_files
from tests.browser import driver
from tests.policy.random_policies import random_policy

RULE = "tool-guard/fits/flag"


def downloaded(page, label):
    with page.expect_download() as download:
        page.get_by_role("button", name=label).click()
    return download.value.path()


def pasted(page, language):
    page.get_by_text(language, exact=True).click()
    driver.settle(page)
    return page.get_by_test_id("stCode").first.locator("code").inner_text()


def test_each_language_decides_with_the_users_rule(page, serve, demo, node, tmp_path):
    driver.open_page(page, f"{serve(demo.root)}/export?used={RULE}")
    expect(page.get_by_text("On unseen cases").first).to_be_hidden()
    (tmp_path / "policy.json").write_bytes(downloaded(page, "Download policy").read_bytes())
    assert cutline.Policy.load(tmp_path / "policy.json").decide(0.1, rule=RULE).action == "flag"
    for language, command, given in (
        ("TypeScript", [node, "--input-type=module", "-e"], 'const response = 0.1, whatYouDid = "flag";'),
        ("Python", [sys.executable, "-S", "-c"], 'response, what_you_did = 0.1, "flag"'),
    ):
        code = pasted(page, language)
        zipfile.ZipFile(downloaded(page, "Download runtime")).extractall(tmp_path)
        assert subprocess.check_output([*command, f"{given}\n{code}"], cwd=tmp_path, text=True).startswith("flag score")
    driver.open_page(page, f"{serve(demo.root)}/export?used={RULE}&dialect=duckdb")
    query = pasted(page, "SQL").replace("your_table", "(VALUES (0.1), (0.9), (NULL)) t(score)")
    assert [action for _, action in duckdb.execute(query).fetchall()] == ["flag", "pass", "flag"]
    assert downloaded(page, "Download SQL").read_text().strip() in query


def test_the_module_gives_every_vectors_action_in_a_browser(page):
    document = random_policy(0).vectors()
    run = """async ([source, {policy, vectors}]) => {
        const { Policy } = await import(URL.createObjectURL(new Blob([source], { type: "text/javascript" })));
        const parsed = new Policy(policy);
        return vectors.map(({ response, options }) => parsed.decide(response, options).action);
    }"""
    actions = page.evaluate(run, [runtime_files("js")["index.js"], document])
    assert actions == [vector["action"] for vector in document["vectors"]]
