"""Run the sandbox alone, for clients in other processes."""

import argparse
import asyncio
import contextlib

from agent_core.errors import SetupError
from agent_core.sandbox.server import PROVIDERS, Sandbox


async def serve(sandbox: Sandbox) -> None:
    async with sandbox as box:
        urls = {"shop": box.shop_url} | {name: box.base_url(name) for name in PROVIDERS}
        urls["ledger"] = box.ledger_url
        print("\n".join(f"{name:<10} {url}" for name, url in urls.items()), flush=True)
        await asyncio.Event().wait()


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m agent_core.sandbox",
        description="Serve the simulated providers and the shop on loopback.",
    )
    parser.add_argument("--port", type=int, default=0, metavar="N", help="default: a free one")
    parser.add_argument("--latency", type=float, default=0.0, metavar="S", help="seconds that a reply takes")
    parser.add_argument("--fault-rate", type=float, default=0.0, metavar="R", help="chance that a call fails")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="of the faults")
    try:
        with contextlib.suppress(KeyboardInterrupt):
            asyncio.run(serve(Sandbox(**vars(parser.parse_args()))))
    except SetupError as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
