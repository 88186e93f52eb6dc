"""A released version, from git history, to run beside today's code."""

import io
import os
import subprocess
import sys
import tarfile

from tests.support.servers import ROOT

# The commit that released each format.
COMMITS = {1: "7063b49", 2: "c4f47ec"}


def is_in_history():
    return not subprocess.run(["git", "cat-file", "-e", COMMITS[1]], cwd=ROOT).returncode


def unpack(commit, folder):
    packed = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(packed)) as files:
        files.extractall(folder, filter="data")


def running_from(folder):
    """What `subprocess` needs to run the source in a folder, in place of the installed one."""
    paths = os.pathsep.join(str(folder / name) for name in ("worker", "schemas"))
    return {"cwd": folder, "env": os.environ | {"PYTHONPATH": paths}, "text": True}


class Release:
    """Its source, in a folder. It runs on the dependencies that are installed for today's."""

    def __init__(self, folder, version=1):
        unpack(COMMITS[version], folder)
        self.folder, self.version, self.options = folder, version, running_from(folder)

    def start(self, *arguments):
        command = [sys.executable, "-m", "rating_worker", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(command, **pipes, **self.options)

    def run(self, *arguments, status=0):
        with self.start(*arguments) as process:
            output = process.communicate()[0]
        assert process.returncode == status, output
        return output
