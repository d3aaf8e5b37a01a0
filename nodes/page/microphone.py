"""The browser's microphone as the agent's source of audio. The agent's own gives way while this is on the bus."""

import time
from contextlib import suppress

import numpy as np
import soxr
from aiohttp import WSMsgType, web

from acorns.agent.hearing.timeline import HANDOVER_SECONDS
from acorns.nodes.sound.microphone import STAND_IN
from acorns.protocols.address import Address
from acorns.protocols.bus import Bus
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Audio, require
from acorns.protocols.speech import RATE, Floats

RATES = range(8000, 192_001)
STALL_SECONDS = 3.0  # without audio, after which the agent gets its own microphone back
MOST_BLOCK_BYTES = 2**16
JITTER_SECONDS = 0.25  # a block is taken to follow the last one in time, unless it comes this much later


class BrowserMicrophone:
    """Takes blocks of float32 samples from one WebSocket at a time. It answers "ready", or a complaint."""

    def __init__(self, address: Address) -> None:
        self._address, self._lent = address, False

    async def handle(self, request: web.Request) -> web.StreamResponse:
        browser, rate = (
            web.WebSocketResponse(compress=False, max_msg_size=MOST_BLOCK_BYTES),
            request.query.get("rate", ""),
        )
        await browser.prepare(request)
        with suppress(ConnectionError):
            try:
                require(rate.isdecimal() and len(rate) < 7 and int(rate) in RATES, "the rate must be 8 to 192 kHz")
                require(not self._lent, "another page is lending its microphone already")
                await self._lend(browser, int(rate))
            except AcornsError as error:
                await browser.send_str(str(error))
            await browser.close()
        return browser

    async def _lend(self, browser: web.WebSocketResponse, rate: int) -> None:
        resampler, sample, reached = soxr.ResampleStream(rate, RATE, 1), 0, 0.0
        with Bus(self._address, STAND_IN) as bus:
            self._lent, opens = True, time.monotonic() + 1.5 * HANDOVER_SECONDS
            try:
                while (block := await _next_block(browser)) is not None:
                    samples = np.asarray(resampler.resample_chunk(block), np.float32)
                    if not (bus.wait_connected(0) and len(samples)) or time.monotonic() < opens:
                        continue
                    if not sample:
                        await browser.send_str("ready")
                    latest = time.time() - len(samples) / RATE
                    began = reached if 0 <= latest - reached < JITTER_SECONDS else latest
                    bus.publish(Audio(sample, began, samples))
                    sample, reached = sample + len(samples), began + len(samples) / RATE
            finally:
                self._lent = False
                if sample:
                    bus.publish(Audio(sample, reached, np.zeros(0, np.float32), end=True))


async def _next_block(browser: web.WebSocketResponse) -> Floats | None:
    try:
        message = await browser.receive(STALL_SECONDS)
    except TimeoutError:
        raise AcornsError("the browser stopped sending audio") from None
    if message.type != WSMsgType.BINARY:
        return None
    require(len(message.data) % 4 == 0, "audio must be float32 samples")
    return np.asarray(np.nan_to_num(np.frombuffer(message.data, "<f4")).clip(-1, 1), np.float32)
