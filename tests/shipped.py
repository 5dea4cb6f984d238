"""A rule that was shipped with a precision floor, and the weeks that came after it."""

import sqlite3
from contextlib import contextmanager
from unittest import mock

import numpy as np

import cutline
from cutline.labelling.queue import open_queue
from tests.traffic import add_gold, add_log, week

FLOOR, NAME = cutline.Goal(min_precision=0.8), "t/decision/flag"


def ship(workspace, goal=FLOOR):
    add_gold(workspace, add_log(workspace, week(gap=3)))
    cutline.tune(workspace, cutline.Selection("t"), goal, splits=0, save=True)
    return workspace.settings.rules()[0]


def drifted(number=1, n=14_000):
    """The negatives score higher, so the precision falls to about a half."""
    log = week(number, n=n, gap=3)
    logit = np.log(log.score / (1 - log.score)) + 0.95 * ~log.gold
    return log.assign(score=(1 / (1 + np.exp(-logit))).round(5))


def label(workspace, *logs, size=10, most=2000, until=lambda status: status.done):
    gold, status = (
        {id: gold for log in logs for id, gold in zip(log.id, log.gold, strict=True)},
        cutline.queue_status(workspace),
    )
    while not until(status) and not status.done and status.labels_used < most:
        status = cutline.add_labels(workspace, {id: gold[id] for id in cutline.next_cases(workspace, size).id})
    return status


@contextmanager
def trials(workspace):
    """Gives a function that empties the newest queue again. Meanwhile no write waits for the disk."""
    path, connect = open_queue(workspace).file.path, sqlite3.connect
    fresh = path.read_bytes()

    def unsynced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")
        return connection

    def reset():
        with path.open("r+b") as file:
            file.truncate(file.write(fresh))

    with mock.patch("sqlite3.connect", unsynced):
        yield reset
