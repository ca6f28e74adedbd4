import io
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial

import numpy as np
import pytest

import everyfloat as ef

ENDLESS_ROWS = {"domain": (0, 1), "grid": "fp32", "every_point": True, "threads": 1}
ENDLESS = {"format": "fp32", "every_point": True, "backend": "cpu", "threads": 1}
# A run that misses its signal ends after this many seconds, so its test fails and does not hang.
PATIENCE = 20


@pytest.fixture(autouse=True)
def ctrl_c():
    """A script's background job starts with SIGINT ignored, and Python then leaves it so."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


class Terminal(io.StringIO):
    def isatty(self):
        return True


def long_evaluation(_, **run):
    network = ef.Network.from_arrays([np.ones((200, 1)), np.ones((200, 200)), np.ones((1, 200))])
    ef.evaluate(network, np.ones((10**6, 1)), "fp32", backend="reference", threads=1, **run)


@pytest.mark.parametrize(
    "call",
    [
        partial(ef.sweep, **ENDLESS),
        partial(ef.prove, target="0", max_error=9, **ENDLESS),
        partial(ef.compare, formats=["fp16", "bf16"], **ENDLESS_ROWS),
        long_evaluation,
    ],
)
def test_ctrl_c_interrupts_a_run(wave, call):
    # The timer's thread runs only if the call has released the GIL.
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    started = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        call(wave, time_limit=PATIENCE)
    assert time.monotonic() - started < 10


def test_a_run_leaves_signals_alone():
    code = (
        "import everyfloat as ef, signal;"
        "signal.signal(signal.SIGTERM, signal.SIG_DFL);"
        "ef.sweep(ef.Network.from_arrays([[[1]]]), format='fp16');"
        "signal.raise_signal(signal.SIGTERM)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGTERM


def test_a_time_limit_gives_a_partial_report_and_progress_shows(wave, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "stderr", Terminal())
    report = ef.sweep(wave, time_limit=1.5, checkpoint=tmp_path / "saved", **ENDLESS)
    assert (report.verdict, report.run.stopped) == ("partial", True)
    assert (tmp_path / "saved").exists()
    *_, line, blank, end = sys.stderr.getvalue().split("\r")
    assert "% in " in line
    assert (blank.strip(), end) == ("", "")


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_process_forked_during_a_run_does_not_keep_its_checkpoint(wave, monkeypatch, tmp_path):
    child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(PATIENCE,))

    class Forking(Terminal):
        def write(self, progress):
            if child.pid is None:
                child.start()

    run = partial(ef.sweep, wave, time_limit=1.5, checkpoint=tmp_path / "saved", **ENDLESS)
    monkeypatch.setattr(sys, "stderr", Forking())
    first = run()
    assert child.is_alive()
    try:
        assert run().run.evaluated > first.run.evaluated
    finally:
        child.kill()
        child.join()


def test_the_command_answers_ctrl_c_as_the_program_does(script, wave_file):
    words = [script, "sweep", wave_file, "--format=fp32", "--every-point", "--threads=1", "--json"]
    words.append(f"--time-limit={PATIENCE}")
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        announcement = run.stderr.readline()
        started = time.monotonic()
        run.send_signal(signal.SIGINT)
        report, errors = run.communicate()
    assert time.monotonic() - started < 10
    assert "to cover" in announcement
    assert (run.returncode, json.loads(report)["verdict"]) == (75, "partial")
    assert "Traceback" not in errors
