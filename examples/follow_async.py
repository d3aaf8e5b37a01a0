"""Prints each response, with asyncio. Start `acorns run` first."""

import asyncio

from acorns.protocols.aio import AsyncClient
from acorns.protocols.messages import Gap


async def main() -> None:
    async with AsyncClient() as client, await client.responses() as responses:
        print("following", flush=True)
        async for response in responses:
            if isinstance(response, Gap):
                print("something may have been missed:", response.reason, flush=True)
            else:
                print(response.decision, *(word.tag for word in response.words), flush=True)


asyncio.run(main())
