"""The controls that send a batch to a spreadsheet and take it back."""

import tempfile
import uuid
from pathlib import Path

import streamlit as st

from cutline.labelling.batches import add_labels, next_cases
from cutline.labelling.queue import Queue
from cutline.schema.spreadsheet import as_csv
from cutline.ui import page
from cutline.ui.text import notices, plain

_PRESS = """<script>
(function press(tries) {
    const button = document.querySelector(".st-key-%s button");
    if (button) button.click(); else if (tries) setTimeout(press, 50, tries - 1);
})(100);
</script>"""


def batch_controls(queue: Queue) -> None:
    with st.popover("Label in a spreadsheet", icon=":material/table:", key="batch"), page.explained():
        # A form sends what is typed along with the click. A plain download would be made from the values before it.
        with st.form("batch-form", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
            size = st.number_input("Cases", 1, 100_000, 30, width=130)
            labeller = st.text_input(
                "For", placeholder="a name", help="Different names get different cases.", width=150
            ).strip()
            wanted = st.form_submit_button("Download")
        if wanted:
            _download(queue, size, labeller)
        st.caption("Fill in the `gold` column, or write skip. Rows may be sorted or left blank.")
        file = st.file_uploader("The filled-in batch", max_upload_size=200)
        correct = st.checkbox("Correct", help="Replace earlier labels that differ. Otherwise the first label stands.")
        if file is not None and st.button("Add its labels", type="primary"):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder) / f"batch{Path(file.name).suffix}"
                path.write_bytes(file.getvalue())
                status = add_labels(
                    queue.workspace, path, queue=queue.number, labeller=labeller, correct=correct, name=file.name
                )
            st.success(plain(status.summary))
            notices(status.warnings)


def _download(queue: Queue, size: int, labeller: str) -> None:
    cases, key = next_cases(queue.workspace, size, queue=queue.number, labeller=labeller), f"batch-{uuid.uuid4().hex}"
    if cases.empty:
        st.caption("There is nothing left to label.")
        return
    label = plain(f"Save these {len(cases):,} cases{labeller and f' for {labeller}'} again")
    st.download_button(
        label, as_csv(cases), f"queue-{queue.number}.csv", "text/csv", key=key, on_click="ignore", type="tertiary"
    )
    st.html(_PRESS % key, unsafe_allow_javascript=True)
