"""Play MiniWoB++ with any model, through the Python API, and print the rewards that its pages give.

One thing differs from MiniWoB++'s own set-up: an episode has no time limit, so the reward is the raw one,
with no discount for time. miniwob_site.py credits its authors.
"""

import argparse
import asyncio
import re
from contextlib import AsyncExitStack

from agent_core import api
from tests.benchmarks.miniwob_site import REQUIREMENT, Episode, html_folder, task_pages

TASK = (
    "Do what the instruction at the top of the page asks. You have one attempt, and must not reload the "
    "page. When the page says that the episode is over, finish."
)
# Chosen by kind, before any was played. Tasks that race the clock are left out, since it is lifted.
DEFAULT_TASKS = {
    "forms": "enter-text-2 enter-date enter-time login-user-popup choose-list click-checkboxes-soft "
    "form-sequence multi-layouts",
    "widgets": "choose-date use-autocomplete use-slider use-spinner click-menu click-tab-2 "
    "click-collapsible-2 click-dialog-2 navigate-tree text-editor terminal",
    "drag": "drag-box drag-items drag-items-grid drag-shapes drag-sort-numbers highlight-text "
    "resize-textarea",
    "scroll": "scroll-text scroll-text-2 click-scroll-list sign-agreement",
    "reading": "read-table-2 search-engine phone-book social-media-some order-food copy-paste",
    "email": "email-inbox email-inbox-nl-turk email-inbox-star-reply",
    "flights": "book-flight buy-ticket flight.Alaska",
    "visual": "click-shape count-shape click-color grid-coordinate find-midpoint tic-tac-toe",
}


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True, help="PROVIDER:NAME")
    parser.add_argument("--base-url")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--tasks", nargs="+", metavar="NAME", default=" ".join(DEFAULT_TASKS.values()).split()
    )
    parser.add_argument("--share", default="1/1", metavar="K/N", help="play every Nth task, from the Kth")
    parser.add_argument("--max-steps", type=int, default=30)
    parser.add_argument("--db", help="where the runs are recorded")
    arguments = parser.parse_args()
    share = re.fullmatch(r"(\d+)/(\d+)", arguments.share)
    if not share or not 1 <= int(share[1]) <= int(share[2]):
        parser.error("--share takes K/N, such as 2/4")
    if unknown := set(arguments.tasks) - task_pages(html_folder()).keys():
        parser.error(f"MiniWoB++ has no task called {', '.join(sorted(unknown))}")
    arguments.tasks = list(dict.fromkeys(arguments.tasks))[int(share[1]) - 1 :: int(share[2])]
    return arguments


async def play(arguments):
    folder = html_folder()
    pages = task_pages(folder)
    settings = {"model": arguments.model, "base_url": arguments.base_url, "max_steps": arguments.max_steps}
    async with AsyncExitStack() as servers:
        episodes = [
            await servers.enter_async_context(Episode(folder, pages[name], arguments.seed).served())
            for name in arguments.tasks
        ]
        jobs = [
            api.Job(TASK, url=episode.url, allow_domains=["127.0.0.1"], **settings) for episode in episodes
        ]
        runs = await api.run(*jobs, concurrency=1, db=arguments.db)
    return [episode.reward for episode in episodes], runs


def main():
    arguments = parse_arguments()
    try:
        rewards, runs = asyncio.run(play(arguments))
    except api.SetupError as error:
        raise SystemExit(str(error)) from None
    print("| Task | Reward | Calls | Run | Status |\n|---|---|---|---|---|")
    for name, reward, run in zip(arguments.tasks, rewards, runs, strict=True):
        shown = "none" if reward is None else f"{reward:.2f}"
        print(f"| {name} | {shown} | {run['calls']} | {run['id']} | {run['status']} |")
    solved, rewarded = rewards.count(1), sum(1 for reward in rewards if reward and reward > 0)
    print(
        f"\n{REQUIREMENT}, seed {arguments.seed}, {arguments.model}, no time limit: "
        f"{rewarded} of {len(rewards)} had a reward above 0, and {solved} the full reward."
    )


if __name__ == "__main__":
    main()
