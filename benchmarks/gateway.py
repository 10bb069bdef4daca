"""Measures the CPU time that the model gateway takes for a call, from the request to its events in the trace."""

import argparse
import asyncio
import json
import multiprocessing
import time
from contextlib import closing

from everdict.outbound.addresses import AddressPolicy
from everdict.pricing import PriceList
from runners.gateway.callers import Gateway
from runners.gateway.upstreams import upstreams_in
from runners.sandboxes.base import Requirements
from runners.sandboxes.local import LocalSandbox
from tests.support.mock_model import MockModel
from tests.support.provider import looks_up

AT_ONCE = 64


def serve(origins: "multiprocessing.Queue[str]") -> None:
    with MockModel(looks_up) as model:
        origins.put(model.origin)
        time.sleep(3600)


def ask(urls: list[str], stream: bool) -> None:
    """The agents and the mock have processes of their own, so that only the gateway's time is counted."""
    import aiohttp

    body = json.dumps({"model": "gpt-4.1", "messages": [{"role": "user", "content": "word0"}], "stream": stream})

    async def trial(session: aiohttp.ClientSession, url: str) -> None:
        for _ in range(2):
            async with session.post(f"{url}/chat/completions", data=body, raise_for_status=True) as reply:
                await reply.read()

    async def trials() -> None:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=AT_ONCE)) as session:
            await asyncio.gather(*(trial(session, url) for url in urls))

    asyncio.run(trials())


def seconds_for(gateway: Gateway, count: int, stream: bool) -> float:
    sandbox, began = LocalSandbox("unused", Requirements()), time.process_time()
    trials = [gateway.for_trial() for _ in range(count)]
    urls = [trial.variables(sandbox, {})["OPENAI_BASE_URL"] for trial in trials]
    agents = multiprocessing.get_context("spawn").Process(target=ask, args=[urls, stream])
    agents.start()
    agents.join()
    for trial in trials:
        with closing(trial):
            if sum(event.kind == "llm_call" and bool(event.cost) for event in trial.take().events) != 2:
                raise SystemExit("A trace lacks a call.")
    return time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000, help="each makes two calls")
    count, processes = parser.parse_args().trials, multiprocessing.get_context("spawn")
    origins = processes.Queue()
    processes.Process(target=serve, args=[origins], daemon=True).start()
    env = {"OPENAI_BASE_URL": f"{origins.get()}/v1"}
    gateway = Gateway(upstreams_in(env, {}), {}, AddressPolicy(private=True), PriceList())
    print(f"Starting the server and loading the prices: {seconds_for(gateway, 1, False):.2f} s")
    for name, stream in (("A call", False), ("A streamed call", True)):
        print(f"{name}: {seconds_for(gateway, count, stream) / (2 * count) * 1000:.2f} ms")


if __name__ == "__main__":
    main()
