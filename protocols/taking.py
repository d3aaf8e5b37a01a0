"""A `teach` that waits in the background, and that can be withdrawn however far it has come."""

import threading
from concurrent.futures import Future, wait

from acorns.protocols.client import Client
from acorns.protocols.messages import Cancel, Progress, Reply, Teach


class Taking:
    def __init__(self, client: Client, teach: Teach) -> None:
        self._client, self.teach = client, teach
        self.listening = False
        self.outcome: Future[Reply] = Future()
        self.outcome.set_running_or_notify_cancel()
        threading.Thread(target=self._pursue, daemon=True).start()

    def _pursue(self) -> None:
        try:
            self.outcome.set_result(self._client.request(self.teach, self._watch))
        except Exception as error:
            self.outcome.set_exception(error)

    def _watch(self, news: Reply | Progress) -> None:
        self.listening |= isinstance(news, Reply) and news.state == "listening"

    def withdraw(self) -> None:
        """Nothing of the take is left afterwards: if the agent had stored it already, it is erased."""
        while not self.outcome.done():
            self._client.publish(Cancel(self.teach.id))
            wait([self.outcome], 0.2)
        if not self.outcome.exception() and (reply := self.outcome.result()).added:
            self._client.forget(episode=reply.episodes[0])
