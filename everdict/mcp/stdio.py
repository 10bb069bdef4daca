import threading
from concurrent.futures import Future

import anyio
from mcp.server.stdio import stdio_server

from everdict.client import Client
from everdict.mcp.server import build_server
from everdict.mcp.toolbox import Toolbox


def serve(client: Client) -> None:
    """Until standard input closes or a signal comes. The tools are those of the server that `client` talks to."""
    toolbox = Toolbox(client.request("GET", "/openapi.json"))
    # A wrong key is better found now than by the model.
    toolbox.offered(client)
    server = build_server(toolbox, client)

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    # The SDK cannot cancel its read of standard input. In a daemon thread, that read does not keep a signal from
    # ending the process.
    ended: Future[None] = Future()

    def run_to_the_end() -> None:
        try:
            ended.set_result(anyio.run(run))
        except BaseException as error:
            ended.set_exception(error)

    threading.Thread(target=run_to_the_end, name="mcp", daemon=True).start()
    ended.result()
