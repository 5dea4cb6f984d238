"""Reading a file without a workspace."""

from cutline.importers.loading import load_grid
from cutline.importers.mapping import map_columns
from cutline.importers.reading import read_mapped


def read_file(connection, scratch, path, options, *, name=None):
    return read_mapped(map_columns(load_grid(connection, scratch, path, options, name=name), options), scratch, options)
