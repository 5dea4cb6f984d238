"""Dropping files, checking how each will be read, and importing them."""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator
from streamlit.runtime.uploaded_file_manager import UploadedFile

from cutline.importers.importing import ImportResult, Upload, import_files, import_uploads
from cutline.importers.joining.names import same_series
from cutline.importers.manifests import manifest_text
from cutline.importers.options import ImportOptions
from cutline.importers.plans import EarlierFile, ImportPlan, earlier_file, plan_uploads
from cutline.importers.previews import Preview, preview
from cutline.importers.sources.addresses import POSTGRES, STANDARD_INPUT, path_or_address
from cutline.importers.uploads import gather
from cutline.schema.errors import InputError, without_secrets
from cutline.schema.options import Option, mentions
from cutline.schema.results import Progress
from cutline.store.cache import CACHE
from cutline.store.workspace import Workspace
from cutline.ui import page, url_state
from cutline.ui.data.counting import offer_count_query
from cutline.ui.data.import_form import answers_given, ask_about_rows, ask_options
from cutline.ui.data.mapping import show_read, show_written
from cutline.ui.text import notices, plain

_FORMATS = "CSV, Excel, JSON, Parquet, NumPy, DuckDB, SQLite, or an eval tool's results"
#: The inventory repeats these for as long as they hold.
_SHOWN_BELOW = ("gold_not_an_option", "similar_labels", "gold_never_answered")


def importer(workspace: Workspace) -> bool:
    """The drop zone and all that follows it. True while files wait to be imported."""
    turn = st.session_state.setdefault("import-turn", 0)
    files = st.file_uploader(f"Drop files: {_FORMATS}", accept_multiple_files=True, key=f"import-files-{turn}")
    waiting = {f"import-{file.file_id}": Upload(_saved(file), name=file.name, recurring=True) for file in files}
    if not waiting and (fetched := st.session_state.get("import-fetched")):
        waiting = {f"import-{upload.path.name}": upload for upload in fetched.uploads}
        st.button(
            "Discard these rows", on_click=lambda: st.session_state.pop("import-fetched", None), icon=":material/close:"
        )
    if waiting:
        st.session_state.pop("import-result", None)
        _check_and_import(workspace, waiting)
        return True
    if page.on_loopback():
        _from_path(workspace)
        _from_postgres(workspace)
    offer_count_query()
    if result := st.session_state.get("import-result"):
        _show(result, workspace)
    return False


def _check_and_import(workspace: Workspace, waiting: dict[str, Upload]) -> None:
    """`waiting` has each file under the key of its controls."""
    files = list(waiting.values())
    bar = st.container(horizontal=True, vertical_alignment="center")
    outcome = st.container()
    uploads, refused, verdicts = [], [], []
    previews: list[Preview] = []
    places = st.tabs([plain(file.name) for file in files]) if len(files) > 1 else [st.container()]
    for (key, file), place in zip(waiting.items(), places, strict=True):
        with place, page.explained():
            refused.append(file.name)
            verdict = st.container(gap="xsmall")
            upload, seen = _one_file(workspace, key, file, verdict, previews)
            previews.append(seen)
            uploads.append(upload)
            verdicts.append((key, file, seen, verdict))
            refused = refused if seen.problem else refused[:-1]
    plan = None if refused else _plan(workspace, uploads)
    for key, file, seen, verdict in verdicts:
        with verdict:
            _consequences(workspace, key, file, seen, plan)
    if plan:
        with outcome:
            if plan.problem:
                refused = [file.name for file in files if plan.problem.startswith(file.name)]
            if plan.problem and not refused:
                refused = ["the problem below"]
                st.error(plain(plan.problem), icon=":material/error:")
            notices(n for n in plan.warnings if not n.message.startswith(tuple(file.name for file in files)))
    label = f"Import {len(files)} files" if len(files) > 1 else "Import"
    clicked = bar.button(label, type="primary", disabled=bool(refused), icon=":material/download_done:")
    bar.download_button(
        "Save as a manifest",
        manifest_text((upload.name, upload.options) for upload in uploads),
        file_name="import.toml",
        help="Put it beside these files, and `cutline import import.toml` repeats this import.",
        type="tertiary",
        on_click="ignore",
    )
    bar.caption(plain(f"First fix {', '.join(refused)}." if refused else "Nothing is stored until you import."))
    if clicked:
        with outcome:
            _run(lambda progress: import_uploads(workspace, uploads, progress=progress))


def _one_file(
    workspace: Workspace, key: str, file: Upload, verdict: DeltaGenerator, previews: list[Preview]
) -> tuple[Upload, Preview]:
    """`previews` are those of the files that were dropped with it, and come before it."""
    path, fetched_with, earlier = file.path, file.options.stated(), _earlier_file(workspace, file)
    series = (seen.day_first for seen in reversed(previews) if same_series(seen.name, file.name))
    day_first = earlier.day_first if earlier else next(series, None)

    def look(**options: Any) -> Preview:
        return _preview(str(path), file.name, ImportOptions.of(**options | fetched_with).stated(), day_first)

    form, tables = st.columns([6, 5], gap="medium")
    with form:
        if earlier:
            st.caption(plain(f"It continues {earlier.name}, so it starts with that file's track, model and mapping."))
        options = ask_options(look, key, earlier.options if earlier else ImportOptions())
    seen = look(**options.stated())
    answers = answers_given(key)
    answers["map"] = [*options.map, *answers.get("map", ())]
    options = ImportOptions.of(**options.stated() | answers | fetched_with)
    with verdict:
        if seen.problem and Option("positive", "LABEL") in mentions(seen.problem) and not options.positive:
            labels = " or ".join(seen.labels[:5])
            st.info(plain(f"One thing to settle: is the score the probability of {labels}? Pick it as Positive label."))
        elif seen.tables:
            st.info(plain(f"{file.name} has several tables. Choose one."))
        elif seen.problem:
            st.error(plain(seen.problem.replace(" (no column)", "")), icon=":material/error:")
        else:
            st.success(plain(f"{file.name}: {seen.summary}"), icon=":material/check_circle:")
    with tables:
        show_written(seen.written)
        show_read(seen.stored)
    return replace(file, options=options, prefilled=bool(earlier)), seen


def _plan(workspace: Workspace, uploads: list[Upload]) -> ImportPlan:
    key = ("import plan", workspace.root, workspace.revision, workspace.settings.revision, tuple(uploads))
    with st.spinner("Comparing with the workspace…"):
        return CACHE.get(key, lambda: plan_uploads(workspace, uploads))


def _earlier_file(workspace: Workspace, file: Upload) -> EarlierFile | None:
    key = ("import offer", workspace.root, workspace.revision, file.path)
    with st.spinner("Reading the file…"):
        return CACHE.get(key, lambda: (earlier_file(workspace, file),))[0]


def _consequences(workspace: Workspace, key: str, file: Upload, seen: Preview, plan: ImportPlan | None) -> None:
    """Where the file would go and what it would replace; or why it cannot, with the question that settles that."""
    own = [notice for notice in plan.warnings if notice.message.startswith(file.name)] if plan else []
    for planned in plan.files if plan else ():
        if planned.name == file.name:
            st.info(plain(planned.summary), icon=":material/merge:")
    problem = plan.problem if plan and plan.problem and plan.problem.startswith(file.name) else ""
    if problem:
        st.warning(plain(problem.replace(" (no column)", "")), icon=":material/help:")
    files = (earlier for record in workspace.imports() if not record.undone for earlier in record.files)
    ask_about_rows(key, problem, list(dict.fromkeys(Path(own["name"]).name for own in files)))
    shown = [*seen.warnings, *own] if plan is None or plan.problem else own
    notices(shown)


@st.cache_data(max_entries=200, show_spinner="Reading the file…")
def _preview(path: str, name: str, options: dict[str, Any], day_first: bool | None) -> Preview:
    return preview(path, name=name, day_first=day_first, **options)


def _saved(file: UploadedFile) -> Path:
    """The upload on disk, under a name of our own, in a folder that goes when the session does."""
    if "import-folder" not in st.session_state:
        st.session_state["import-folder"] = tempfile.TemporaryDirectory(prefix="cutline-upload-")
    path = Path(st.session_state["import-folder"].name) / file.file_id.encode().hex()
    if not path.exists() or path.stat().st_size != file.size:
        file.seek(0)
        with path.open("wb") as out:
            shutil.copyfileobj(file, out)
    return path


def _from_path(workspace: Workspace) -> None:
    title = "Or import a folder, a manifest, a very large file or an S3 bucket by its path"
    with st.expander(title), st.form("path", border=False):
        left, right, track, model = st.columns([3, 2, 1, 1])
        help = (
            "A file, a folder or a `.toml` manifest on this machine, or `s3://BUCKET/KEY`. The keys for S3 come from "
            "the environment that Cutline was started in."
        )
        left.text_input("Path", key="import-path", help=help)
        base = right.text_input("Base folder", help="For a manifest: where its paths count from. Default: its folder.")
        names = {
            "base": base,
            "track": track.text_input("Track", help="Default: that of its cases, else each file's name."),
            "model": model.text_input("Model", help="Default: each file's name without its extension."),
        }
        if st.form_submit_button("Import from this path", on_click=_take_path) and (
            path := st.session_state.pop("import-typed", "")
        ):
            given: dict[str, Any] = {name: text.strip() or None for name, text in names.items()}
            _run(lambda progress: import_files(workspace, path, progress=progress, **given))


def _take_path() -> None:
    """A password that was typed as part of it is not left on the page. The server's own input is nobody's file."""
    typed = st.session_state["import-path"].strip()
    st.session_state["import-typed"] = f"./{typed}" if typed == STANDARD_INPUT else typed
    st.session_state["import-path"] = without_secrets(typed)


def _from_postgres(workspace: Workspace) -> None:
    with st.expander("Or read from PostgreSQL"), st.form("postgres", border=False):
        help = "It is used once and never stored. With no password in it, `PGPASSWORD` or `~/.pgpass` is used."
        example = f"{POSTGRES}user:password@host:5432/database"
        address = st.text_input("Address", type="password", placeholder=example, help=help, autocomplete="off")
        query = st.text_area("Query", placeholder="SELECT id, created_at, score, gold FROM decisions")
        if not st.form_submit_button("Read these rows"):
            return
        with page.explained(), st.spinner("Reading the rows…"):
            if not str(source := path_or_address(address)).startswith(POSTGRES):
                raise InputError("This is not a PostgreSQL address.", remedy=f"It starts with {POSTGRES}.")
            fetched = gather(workspace, [source], query=query.strip() or None)
            notices(fetched.notices)
            if fetched.uploads:
                st.session_state["import-fetched"] = fetched
                st.rerun()


def _run(start: Callable[[Progress], ImportResult]) -> None:
    bar, result = st.progress(0.0, "Importing…"), None

    def report(share: float) -> None:
        bar.progress(share, "Importing…")

    with page.explained():
        result = start(report)
    bar.empty()
    if result:
        st.session_state["import-result"] = result
        st.session_state["import-turn"] += 1
        st.session_state.pop("import-folder", None)
        st.session_state.pop("import-fetched", None)
        page.leave_demo()
        if result.tracks:
            url_state.remember("track", result.tracks[:1])
        st.rerun()


def _show(result: ImportResult, workspace: Workspace) -> None:
    if result.number is None:
        st.info(plain(result.summary), icon=":material/info:")
        return
    if any(record.number == result.number and record.undone for record in workspace.imports()):
        return
    st.success(plain(result.summary), icon=":material/check_circle:")
    notices(notice for notice in result.warnings if notice.code not in _SHOWN_BELOW)
    tracks = [track for name, track in workspace.catalog().tracks.items() if name in result.tracks]
    if ready := [track.name for track in tracks if track.can_be_tuned]:
        st.page_link(
            "pages/thresholds.py",
            label="Choose a threshold",
            icon=":material/arrow_forward:",
            query_params={"track": ready[0]},
        )
    elif any(track.step_models for track in tracks):
        st.page_link("pages/agent_steps.py", label="See which steps can run alone", icon=":material/arrow_forward:")
    elif not any(track.models for track in tracks):
        st.page_link("pages/score.py", label="Import answers next, or score the cases", icon=":material/play_circle:")
