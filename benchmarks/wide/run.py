"""Times each feature through each interface that offers it, on both databases, with a small and a tenfold input.

    python benchmarks/wide/run.py [--only 'edit|Gate.call'] [--databases sqlite] [--rounds 3] [--scale 5]

Each feature gets its own copy of a ledger, which is tenfold too. The two sizes take turns, and a figure is the best of
the rounds after a warm-up. CPU is that of this process: not the model's, nor PostgreSQL's. Elapsed time has both, and
every wait. A growth above 10 is faster than the input's.
"""

import argparse
import gc
import logging
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

ROOT = Path(__file__).parents[2]
sys.path += [str(ROOT / folder) for folder in ("tests", "benchmarks", "benchmarks/adapters", "benchmarks/peers")]

import psycopg  # noqa: E402
from audit import fill  # noqa: E402
from compare import QUIET  # noqa: E402
from postgres_cluster import Cluster  # noqa: E402

os.environ.update(QUIET, PYTHONPATH=os.pathsep.join(sys.path))

from features import FEATURES, LEDGER  # noqa: E402
from shop import Shop  # noqa: E402

DATABASES = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}


class Timer:
    def __init__(self):
        self.cpu, self.elapsed = [], []

    def __enter__(self):
        self.began = time.process_time(), time.perf_counter()

    def __exit__(self, *exception):
        self.cpu.append((time.process_time() - self.began[0]) * 1000)
        self.elapsed.append((time.perf_counter() - self.began[1]) * 1000)


class Ledgers(ExitStack):
    """A small and a tenfold ledger, each filled once and then copied."""

    def __init__(self, database, scales):
        super().__init__()
        self.cluster = self.enter_context(Cluster(durable=True)) if database == "postgresql" else None
        self.folder = self.enter_context(tempfile.TemporaryDirectory())
        self.originals = {}
        for scale in scales:
            url = self.cluster.new_database() if self.cluster else f"sqlite:///{self.folder}/{scale}.db"
            fill(range(LEDGER * scale), url)
            self.originals[scale] = url

    def copy(self, scale):
        original = self.originals[scale]
        if self.cluster is None:
            return "sqlite:///" + shutil.copy(original.removeprefix("sqlite:///"), tempfile.mkdtemp(dir=self.folder))
        server, _, name = original.rpartition("/")
        with psycopg.connect(original, autocommit=True) as connection:
            connection.execute("ANALYZE")
            connection.execute(f"DROP DATABASE IF EXISTS {name}_copy WITH (FORCE)")
            connection.execute(f"CREATE DATABASE {name}_copy TEMPLATE {name}")
        return f"{server}/{name}_copy"


def measure(feature, kinds, ledgers, model_url, rounds):
    """The cells of each interface's row, for one database."""
    sizes = [feature.size * scale for scale in ledgers.originals]
    with ExitStack() as stack:
        shops = [
            stack.enter_context(Shop(ledgers.copy(scale), model_url, **feature.options(size)))
            for scale, size in zip(ledgers.originals, sizes, strict=True)
        ]
        for kind in kinds:
            timers = Timer(), Timer()
            with kind(shops[0]) as small, kind(shops[1]) as large:
                for _ in range(1 + rounds):
                    for interface, size, timer in zip((small, large), sizes, timers, strict=True):
                        interface.shop.paid.clear()
                        feature.run(interface, size, timer)
            small, large = (min(timer.cpu[1:]) for timer in timers)
            yield f"{small:.1f} | {large:.1f} | {large / small:.1f} | {min(timers[1].elapsed[1:]):.0f}"


def report(only, databases, rounds, scale):
    with ExitStack() as stack:
        model = [sys.executable, Path(__file__).with_name("model.py")]
        server = stack.enter_context(subprocess.Popen(model, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        model_url = server.stdout.readline().strip()
        ledgers = [stack.enter_context(Ledgers(database, [scale, scale * 10])) for database in databases]
        heads = [f"{DATABASES[each]}: CPU (ms) | Tenfold | Growth | Tenfold, elapsed" for each in databases]
        print(f"| Feature | Small input | Interface | {' | '.join(heads)} |\n|---|---|---|{'--:|' * 4 * len(heads)}")
        for feature in FEATURES:
            kinds = {name: kind for name, kind in feature.interfaces.items() if only.search(f"{feature.name}, {name}")}
            columns = [list(measure(feature, kinds.values(), each, model_url, rounds)) for each in ledgers if kinds]
            for name, *cells in zip(kinds, *columns, strict=True):
                print(
                    f"| {feature.name} | {feature.size * scale} {feature.unit} | {name} | {' | '.join(cells)} |",
                    flush=True,
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", type=re.compile, default="", help="a pattern to find in 'feature, interface'")
    parser.add_argument("--databases", nargs="+", choices=DATABASES, default=list(DATABASES))
    parser.add_argument("--rounds", type=int, choices=range(1, 101), metavar="N", default=2)
    parser.add_argument("--scale", type=int, choices=range(1, 11), metavar="N", default=1, help="multiplies all inputs")
    options = parser.parse_args()
    # Some tools fail on purpose.
    logging.disable(logging.ERROR)
    # A full collection would search every framework's modules, and fall on whichever feature was running.
    gc.freeze()
    report(options.only, options.databases, options.rounds, options.scale)


if __name__ == "__main__":
    main()
