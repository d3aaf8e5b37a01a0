import sys

from acorns.nodes.runtime.vigil import Vigil

from harness import Background, until

BUSY = "import time\nwhile True: sum(range(50_000)); time.sleep(0.02)"


def test_a_process_that_waits_for_good_is_hung_and_one_that_works_is_not():
    with (
        Background([sys.executable, "-c", "import time; time.sleep(600)"]) as stuck,
        Background([sys.executable, "-c", BUSY]) as busy,
    ):
        vigils = [Vigil(stuck.process.pid), Vigil(busy.process.pid)]
        assert until(lambda: any(hung := [vigil.look() for vigil in vigils]) and hung) == [True, False]
