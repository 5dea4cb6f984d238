"""A log of 100 million rows in local Spark: Cutline's shares from its counts, beside the exact ones.

After `bash .ci/peers`, run it from the checkout as `python -m benchmarks.counts [ROWS] [FOLDER]`.
It needs 2 GB of disk.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cutline import count_query
from tests.peers import running_spark

DAYS, LABELS, SLICES = 30, 5000, ("en", "de", "fr", "es", "ja")


def write_log(spark, rows, folder):
    """Simulated: 3% are positive, and 0.2% of the requests fail."""
    spark.sql(f"""
        SELECT id, timestamp_seconds(1772409600 + id * {DAYS * 86_400} DIV {rows}) AS time, gold,
               element_at(array{SLICES}, INT(rand(2) * {len(SLICES)}) + 1) AS lang,
               IF(rand(3) < 0.002, NULL, 1 / (1 + exp(5 - 2 * randn(4) - IF(gold, 6, 0)))) AS score
        FROM (SELECT id, rand(1) < 0.03 AS gold FROM range(0, {rows}, 1, 16))""").write.parquet(str(folder))
    spark.read.parquet(str(folder)).createOrReplaceTempView("log")


def command(folder, *arguments):
    """Prints its time and peak memory, and returns its result."""
    words, start = [Path(sys.executable).with_name("cutline"), *map(str, arguments), "--json"], time.perf_counter()
    process = subprocess.Popen(words, cwd=folder, stdout=subprocess.PIPE)
    output, peak = process.stdout.read(), os.wait4(process.pid, 0)[2].ru_maxrss / 1024
    print(f"| `{' '.join(map(str, arguments))}` | {time.perf_counter() - start:.1f} s | {peak:.0f} MB |", flush=True)
    return json.loads(output)


def main(rows, folder):
    with running_spark(cores=2) as spark:
        spark.conf.set("spark.sql.session.timeZone", "UTC")
        write_log(spark, rows, folder / "log")
        start = time.perf_counter()
        spark.sql(count_query("log", "spark", by="lang")).write.parquet(str(folder / "counts"))
        print(f"Spark counts {rows:,} rows in {time.perf_counter() - start:.0f} s.")
        spark.sql(f"SELECT * FROM log WHERE id % {rows // LABELS} = 0").write.parquet(str(folder / "labelled"))

        print("| Command | Time | Peak memory |\n|---|--:|--:|")
        imported = command(folder, "import", "labelled", "counts", "--track", "t", "--model", "m")
        certified = command(folder, "tune", "--max-miss", 0.05, "--save")
        capacity = command(folder, "tune", "--max-flagged-per-day", rows // DAYS // 50)
        monitored = command(folder, "monitor", "--by", "day")
        thresholds = [certified["threshold"], capacity["threshold"], 0.5, 0.123456, 0.00037, 0.9991]
        shares = [command(folder, "evaluate", "--threshold", at)["traffic"]["flag_rate"] for at in thresholds]

        flagged = ", ".join(f"count_if(coalesce(score >= {at!r}D, true))" for at in thresholds)
        days = spark.sql(f"SELECT DATE(time), count(*), {flagged} FROM log GROUP BY 1 ORDER BY 1").collect()
        cells = spark.read.parquet(str(folder / "counts")).collect()
    print(imported["summary"], certified["summary"], monitored["summary"], sep="\n")
    print("| Threshold | From counts | Exact | Rounding allows |\n|--:|--:|--:|--:|")
    for place, (at, share) in enumerate(zip(thresholds, shares, strict=True), 2):
        exact = sum(day[place] for day in days) / rows
        spanning = sum(
            c.requests for c in cells if c.lowest_score is not None and c.lowest_score < at <= c.highest_score
        )
        print(f"| {at:.6g} | {share:.4%} | {exact:.4%} | {spanning / rows:.4%} |")
        assert abs(share - exact) <= (spanning + 0.5) / rows
    gaps = [abs(period["flag_rate"] - day[2] / day[1]) for period, day in zip(monitored["periods"], days, strict=True)]
    over = sum(day[3] > rows // DAYS // 50 for day in days)
    print(f"Monitor's daily shares are within {max(gaps):.4%}. The capacity is passed on {over} of {DAYS} days.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(int(sys.argv[1]) if sys.argv[1:] else 100_000_000, Path(sys.argv[2] if sys.argv[2:] else scratch))
