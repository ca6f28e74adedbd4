"""Times `everyfloat prove` on a list of verification instances, beside another verifier.

    pip install maraboupy
    python benches/instances.py target/release/everyfloat instances.tsv \
        --peer 'Marabou {network} {property} --verbosity 0'

Each row of the list has a network, a property and perhaps the answer, `sat` or `unsat`. Paths are
relative to the list. A `.csv` is split at commas, as VNN-COMP's lists are, and any other at tabs.
The peer must print `sat` or `unsat` on a line of its own.
Exits 1 if everyfloat contradicts the list.
"""

import argparse
import csv
import os
import re
import shlex
import signal
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ANSWERS = ("sat", "unsat")
ANSWER_OF_EXIT_CODE = {0: "unsat", 1: "sat", 3: "unknown"}


@dataclass(frozen=True)
class Instance:
    network: Path
    property: Path
    answer: str | None

    def __str__(self) -> str:
        return f"{self.network.stem} {self.property.stem}"


@dataclass(frozen=True)
class Outcome:
    answer: str
    seconds: float

    def contradicts(self, instance: Instance) -> bool:
        return self.answer in ANSWERS and instance.answer not in (None, self.answer)


def read_instances(path: Path) -> list[Instance]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file, delimiter="," if path.suffix == ".csv" else "\t"))
    return [
        Instance(
            path.parent / row[0],
            path.parent / row[1],
            next((cell for cell in row[2:] if cell in ANSWERS), None),
        )
        for row in rows
        if len(row) >= 2 and ".vnnlib" in row[1]
    ]


def timed(command: list[str], limit: float) -> tuple[int | None, str, float]:
    """The exit code, or None after the limit; what it printed; and the time, start-up included."""
    began = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, process_group=0
    ) as process:
        try:
            printed = process.communicate(timeout=limit)[0]
        except subprocess.TimeoutExpired:
            return None, "", limit
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
    return process.returncode, printed, time.perf_counter() - began


def run_everyfloat(instance: Instance, flags: argparse.Namespace) -> Outcome:
    command = [flags.everyfloat, "prove", str(instance.network)]
    command += ["--property", str(instance.property), "--format", flags.format]
    command += ["--backend", "cpu", "--threads", str(flags.threads)]
    code, _, seconds = timed(command, flags.limit)
    return Outcome("timeout" if code is None else ANSWER_OF_EXIT_CODE.get(code, "error"), seconds)


def run_peer(instance: Instance, flags: argparse.Namespace) -> Outcome:
    paths = {"network": instance.network, "property": instance.property}
    command = [word.format(**paths) for word in shlex.split(flags.peer)]
    code, printed, seconds = timed(command, flags.limit)
    answers = (line.strip() for line in printed.splitlines() if line.strip() in ANSWERS)
    return Outcome(next(answers, "timeout" if code is None else "error"), seconds)


def summary(instances: list[Instance], outcomes: list[Outcome]) -> str:
    decided = sum(outcome.answer in ANSWERS for outcome in outcomes)
    contradicted = sum(map(Outcome.contradicts, outcomes, instances))
    seconds = [outcome.seconds for outcome in outcomes]
    return (
        f"{decided} of {len(instances)} decided, {contradicted} against the list; "
        f"{sum(seconds):.1f} s in all, median {statistics.median(seconds):.2f} s, "
        f"longest {max(seconds):.2f} s"
    )


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("everyfloat")
    parser.add_argument("list", type=Path)
    parser.add_argument("--format", default="fp32")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--limit", type=float, default=60, help="seconds for each instance")
    parser.add_argument("--match", default="", help="a pattern that picks rows of the output")
    parser.add_argument("--peer", help="a command, with {network} and {property} in it")
    flags = parser.parse_args()

    instances = [each for each in read_instances(flags.list) if re.search(flags.match, str(each))]
    if not instances:
        parser.error(f"{flags.list} has no such rows of a network and a .vnnlib property")
    runners = {"everyfloat": run_everyfloat} | ({"peer": run_peer} if flags.peer else {})
    outcomes: dict[str, list[Outcome]] = {name: [] for name in runners}
    for instance in instances:
        row = f"{instance!s:44} {instance.answer or '':5}"
        for name, runner in runners.items():
            outcome = runner(instance, flags)
            outcomes[name].append(outcome)
            mark = "!" if outcome.contradicts(instance) else " "
            row += f"  {name} {outcome.answer:7}{mark}{outcome.seconds:6.2f} s"
        print(row, flush=True)
    for name, own in outcomes.items():
        print(f"{name}: {summary(instances, own)}")
    return int(any(map(Outcome.contradicts, outcomes["everyfloat"], instances)))


if __name__ == "__main__":
    sys.exit(main())
