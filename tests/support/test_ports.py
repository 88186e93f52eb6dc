import socket
import subprocess
import sys

from tests.support.ports import unused_port
from tests.support.servers import ROOT


def test_a_port_goes_to_one_caller_even_while_nothing_listens_on_it():
    ours = [unused_port() for _ in range(150)]
    script = "from tests.support.ports import *; print(*(unused_port() for _ in range(150)))"
    theirs = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT).split()
    assert len({*ours, *map(int, theirs)}) == 300
    for _ in range(1000):
        with socket.create_server(("127.0.0.1", 0)) as picked_by_the_system:
            assert picked_by_the_system.getsockname()[1] not in ours
