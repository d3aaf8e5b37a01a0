import subprocess
import sys

from harness import PATIENCE, Background

CHILD = """
import os, time
from acorns.nodes.runtime.lifeline import end_with_parent
end_with_parent(lambda line: print(line.decode().strip()))
print(os.read(0, 1))
time.sleep(600)
"""


def test_a_process_follows_its_parent_with_no_read_pending_on_its_standard_input():
    with Background([sys.executable, "-uPc", CHILD], stdin=subprocess.PIPE) as child:
        assert child.line() == "b''"
        print("hello", file=child.process.stdin, flush=True)
        assert child.line() == "hello"
        child.process.stdin.close()
        assert child.process.wait(PATIENCE) == 0
