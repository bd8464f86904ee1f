"""Places where cachegap cannot keep compiled code, or cannot run solvers."""

import os
import subprocess
import sys

NOT_POSIX = """
import os, signal, subprocess, sys
del os.fork, os.killpg, os.register_at_fork, os.sysconf, os.sched_getaffinity
del signal.SIGKILL, signal.SIGHUP, signal.SIGXCPU, signal.SIGUSR1
from cachegap.evaluation import solve
from cachegap.evaluation.cli import main
main()
"""


def python(code, *arguments, **variables):
    command = [sys.executable, "-P", "-c", code, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)


def test_compiled_code_runs_where_no_folder_can_keep_it():
    code = "import numpy as np; from cachegap.formulations.delivery.score import fetches as f; a = np.arange(2)\n"
    code += "print(f(a, 0 * a, -a, 1), f.stats.cache_path)"
    ran = python(code, NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator", NUMBA_CACHE_DIR="")
    assert ran.stdout == "[0 0] None\n", ran.stderr


def test_a_system_without_posix_processes_is_told_so():
    ran = python(NOT_POSIX, "solve", "delivery-small")
    assert (ran.returncode, ran.stderr.count("\n")) == (2, 1), ran.stderr
    assert "use WSL" in ran.stderr
