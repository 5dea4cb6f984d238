import json

import pytest

from cutline.cli.wording import worded
from cutline.importers.importing import import_files
from cutline.importers.options import ImportOptions
from cutline.schema.engine import shared_cursor
from cutline.schema.errors import InputError
from cutline.store.ledger import Ledger
from cutline.store.views import Views
from tests.importers.reading import read_file


class Bench:
    """Writes small files, imports them and reads the workspace back."""

    def __init__(self, workspace, folder):
        self.workspace, self.folder = workspace, folder

    def write(self, name, content):
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def load(self, name, content, **options):
        return import_files(self.workspace, self.write(name, content), **options)

    def read(self, name, content, columns, **options):
        """Columns of the answers that a file would give, beside their gold. Far quicker than importing it."""
        with shared_cursor() as connection:
            path = self.write(name, content)
            tables = read_file(connection, self.folder, path, ImportOptions.of(**options)).tables
            labels = tables.get("labels", "SELECT '' AS id, '' AS question, '' AS gold")
            rows = f"({tables['answers']}) LEFT JOIN ({labels}) USING (id, question)"
            return connection.execute(f"SELECT {columns} FROM {rows} ORDER BY ALL").fetchall()

    def refusal(self, name, content, **options):
        before = self.workspace.revision
        with pytest.raises(InputError) as raised:
            self.load(name, content, **options)
        assert self.workspace.revision == before
        return worded(str(raised.value))

    def rows(self, query):
        with shared_cursor() as connection:
            Views(Ledger.read(self.workspace.root)).create(connection, used_by=query)
            return connection.execute(f"FROM ({query}) ORDER BY ALL").fetchall()

    def scores(self):
        return self.rows("SELECT id, p, gold FROM answers JOIN labels USING (track, id, question)")


@pytest.fixture
def bench(workspace, tmp_path):
    return Bench(workspace, tmp_path / "files")
