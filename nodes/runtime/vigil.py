"""Tells a process that hangs from one that is only busy, or starved of the processor."""

import time

HUNG_SECONDS = 5.0
LOOK_SECONDS = 0.4
LONGEST_LOOK_SECONDS = 1.0  # a longer time between two looks means that the watcher itself was held up
WORK_SECONDS = 0.03  # of processor time: more than a stuck process's ZeroMQ thread uses


class Vigil:
    """Watches a process from which something is awaited. Call `look` about twice a second, or more."""

    def __init__(self, pid: int) -> None:
        self.waited = self.idle = 0.0  # seconds: in all, and since it last did any work
        self.stopped = False
        self._pid, self._looked, self._used = pid, time.monotonic(), 0.0

    def look(self) -> bool:
        """Whether it has done nothing for so long that it must be hung."""
        if (passed := time.monotonic() - self._looked) >= LOOK_SECONDS:
            self._looked, passed = self._looked + passed, min(passed, LONGEST_LOOK_SECONDS)
            self.waited += passed
            self.idle = 0.0 if self._works() else self.idle + passed
        return self.idle >= HUNG_SECONDS

    def _works(self) -> bool:
        import psutil  # on first use: a dialogue that never sleeps is spared its memory

        try:
            process = psutil.Process(self._pid)
            status, used = process.status(), sum(process.cpu_times()[:2])
        except psutil.Error:
            return False
        self.stopped = status == psutil.STATUS_STOPPED
        if not self._used or used - self._used >= WORK_SECONDS:
            self._used, before = used, self._used
            if before:
                return True
        return status in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
