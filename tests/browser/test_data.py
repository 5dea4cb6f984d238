import duckdb
import pytest
from playwright.sync_api import expect

from cutline.importers.importing import import_files
from cutline.store.workspace import Workspace
from tests.browser import driver


def drop(page, *paths):
    page.locator('input[type="file"]').set_input_files(paths)
    page.get_by_text("As written").or_(page.get_by_test_id("stException")).first.wait_for()
    driver.settle(page)


def press(page, name):
    page.get_by_role("button", name=name).locator("visible=true").first.click()
    driver.settle(page)


def test_a_table_is_mapped_imported_and_undone(page, serve, tmp_path):
    workspace, file = Workspace(tmp_path / "workspace"), tmp_path / "guard.csv"
    file.write_text("text;label;prob\n**hi**;spam;91\nhello;ham;7\n")
    driver.open_page(page, f"{serve(workspace.root)}/data")
    expect(page.get_by_test_id("answer")).to_contain_text("The workspace is empty")

    drop(page, file)
    expect(page.get_by_text("label as gold, prob as score")).to_be_visible()
    expect(page.get_by_text("is the score the probability of")).to_be_visible()
    expect(page.get_by_role("button", name="Import").first).to_be_disabled()
    driver.choose(page, "Positive label", "spam")
    expect(page.get_by_text("line 2: prob is '91'")).to_be_visible()
    driver.choose(page, "Numbers are", "Percentages, 0 to 100")
    assert workspace.imports() == ()

    press(page, "Import")
    expect(page.get_by_text("Imported 2 gold labels and 2 answers")).to_be_visible()
    stored = workspace.sql("SELECT state, p, gold FROM answers JOIN labels USING (id) JOIN cases USING (id) ORDER BY p")
    assert stored.to_numpy().tolist() == [["hello", 0.07, "false"], ["**hi**", 0.91, "true"]]

    driver.choose(page, "Show", "History")
    expect(page.get_by_text("--map gold=label --map score=prob")).to_be_visible()
    press(page, "Undo…")
    press(page, "Undo import 1")
    expect(page.get_by_test_id("answer")).to_contain_text("The workspace is empty")
    assert workspace.catalog().tracks == {}


def test_a_log_its_labels_and_the_next_week_make_one_track_with_the_defaults(page, serve, tmp_path):
    workspace = Workspace(tmp_path / "workspace")
    files = {
        "week1.csv": "id,timestamp,score\n" + "".join(f"{n},2026-03-02,0.{n}5\n" for n in range(9)),
        "labels.csv": "id,label\n1,0\n2,1\n7,1\n",
        "week2.csv": "id,timestamp,score\n" + "".join(f"{n + 9},2026-03-09,0.{n}7\n" for n in range(9)),
        "week3.csv": "id,timestamp,score\n" + "".join(f"{n},2026-03-16,0.{n}9\n" for n in range(9)),
    }
    driver.open_page(page, f"{serve(workspace.root)}/data")
    for name, content in files.items():
        (tmp_path / name).write_text(content)
        drop(page, tmp_path / name)
        if name == "week3.csv":  # its ids start again
            expect(page.get_by_role("button", name="Import").first).to_be_disabled()
            driver.choose(page, "What are these rows?", "Append")
        press(page, "Import")
    expect(page.get_by_test_id("answer")).to_contain_text("1 track, 1 model, 27 cases and 27 answers")
    assert workspace.sql("SELECT DISTINCT track FROM labels").to_numpy().tolist() == [["week1"]]

    driver.choose(page, "Show", "Rename or remove")
    driver.choose(page, "Name", "week1")
    page.get_by_label("New name").press_sequentially("guard")
    page.get_by_role("button", name="Rename", exact=True).click()
    driver.settle(page)
    assert list(workspace.catalog().tracks) == ["guard"]


def test_responses_dropped_before_their_cases_are_listed_until_those_arrive(page, serve, tmp_path, reference):
    driver.open_page(page, f"{serve(tmp_path / 'workspace')}/data?holdings=gaps")
    drop(page, reference / "sys1-eval" / "results" / "laya-safety.jsonl")
    press(page, "Import")
    expect(page.get_by_role("heading", name="Answers without a case: 603")).to_be_visible()
    drop(page, reference / "sys1-eval" / "bench" / "safety-cases.jsonl")
    press(page, "Import")
    expect(page.get_by_test_id("answer")).to_contain_text("603 cases and 603 answers. Everything joined.")
    expect(page.get_by_role("link", name="Choose a threshold")).to_be_visible()


def test_a_postgres_query_is_checked_and_imported_and_its_password_is_not_shown(page, serve, tmp_path, postgres):
    workspace = Workspace(tmp_path / "workspace")
    driver.open_page(page, f"{serve(workspace.root)}/data")
    page.get_by_text("Or read from PostgreSQL").click()
    page.get_by_label("Address", exact=True).fill(postgres.url)
    page.get_by_label("Query", exact=True).fill("SELECT n AS id, n / 10.0 AS score, n > 4 AS gold FROM nothing n")
    press(page, "Read these rows")
    expect(page.get_by_text('relation "nothing" does not exist')).to_be_visible()
    query = "SELECT n AS id, n / 10.0 AS score, n > 4 AS gold FROM generate_series(1, 9) n"
    page.get_by_label("Query", exact=True).fill(query)
    press(page, "Read these rows")
    expect(page.get_by_text("9 rows with gold labels and yes/no answers")).to_be_visible()
    press(page, "Import")
    expect(page.get_by_text("Imported 9 gold labels and 9 answers")).to_be_visible()
    driver.choose(page, "Show", "History")
    expect(page.get_by_text(f"cutline import postgresql://cutline@127.0.0.1:{postgres.port}/postgres")).to_be_visible()

    page.get_by_text("by its path").click()
    page.get_by_label("Path", exact=True).fill(postgres.url)
    press(page, "Import from this path")
    expect(page.get_by_label("Path", exact=True)).to_have_value(postgres.url.replace(f":{postgres.password}", ""))
    assert postgres.password not in page.content()


def test_the_counting_query_is_shown_and_its_result_is_dropped_in(page, serve, tmp_path):
    workspace = Workspace(tmp_path / "workspace")
    driver.open_page(page, f"{serve(workspace.root)}/data")
    page.get_by_text("Or count a log").click()
    page.get_by_label("Slice columns").fill("lang")
    page.get_by_label("Slice columns").press("Enter")
    expect(query := page.locator("code", has_text="GROUP BY")).to_contain_text('day, "lang"')
    page.wait_for_function("!document.getAnimations().some(a => a.playState == 'running')")  # the section is opening
    driver.choose(page, "SQL for", "duckdb")
    expect(query).to_contain_text("TRY_CAST")
    log = "SELECT DATE '2026-03-02' AS time, 'en' AS lang, range % 10 / 10 AS score FROM range(5000)"
    duckdb.sql(f"WITH log AS ({log}) {query.inner_text()}").write_csv(str(file := tmp_path / "counts.csv"))
    drop(page, file)
    expect(page.get_by_text("10 rows with counts of requests")).to_be_visible()
    press(page, "Import")
    expect(page.get_by_test_id("answer")).to_contain_text("5,000 counted requests")


@pytest.mark.parametrize("together", [False, True])
def test_a_second_weeks_dates_are_read_in_the_order_of_the_first(page, serve, tmp_path, together):
    workspace, files = Workspace(tmp_path / "workspace"), [tmp_path / "week1.csv", tmp_path / "week2.csv"]
    files[0].write_text("id,date,score\n1,25/03/2026,0.1\n2,26/03/2026,0.2\n")
    files[1].write_text("id,date,score\n3,01/04/2026,0.3\n4,02/04/2026,0.4\n")
    if not together:
        import_files(workspace, files.pop(0))
    driver.open_page(page, f"{serve(workspace.root)}/data")
    drop(page, *files)
    expect(page.get_by_text("could have the day or the month first")).to_have_count(0)
    press(page, "Import")
    expect(page.get_by_test_id("answer")).to_contain_text("4 cases")
    assert str(workspace.sql("SELECT max(time) AS last FROM cases")["last"][0].date()) == "2026-04-02"
