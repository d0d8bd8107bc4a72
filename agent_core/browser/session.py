"""One run's browser: each action ends in an Observation, whatever the page does."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from playwright.async_api import Error

from agent_core.browser.actions.base import Browser, Missed, Outcome
from agent_core.browser.actions.collecting import collect_stored
from agent_core.browser.actions.looking import MAX_WAIT_SECONDS
from agent_core.browser.checkpoints import Checkpoints
from agent_core.browser.collecting.table import RunTable
from agent_core.browser.deadlines import Deadlines
from agent_core.browser.dialogs import DialogOpen
from agent_core.browser.documents.viewer import Viewer
from agent_core.browser.excerpts import Excerpts
from agent_core.browser.hosts import HostRules
from agent_core.browser.labels import with_labels
from agent_core.browser.observation import ActionError, BrowserLost, Observation, Screenshot
from agent_core.browser.observer import Observer
from agent_core.browser.options import PageOptions
from agent_core.browser.reading import PageText, quote
from agent_core.browser.refs import Refs
from agent_core.browser.targets.describing import note_outcome, note_targets
from agent_core.browser.targets.description import Targets
from agent_core.browser.targets.finding import Call, Missing, check_question, pointed_at
from agent_core.browser.targets.submissions import Submission, note_submission
from agent_core.browser.tools import offered_tools
from agent_core.browser.view import Shown, View, search
from agent_core.browser.windows import Windows
from agent_core.tools import BadCall, Tool, named
from storage.records import Json


@dataclass
class _Step:
    name: str
    outcome: Outcome = field(default_factory=Outcome)
    failed: bool = False
    wanted: Targets | None = None
    facts: Json = field(default_factory=dict)
    begun: bool = False
    ended: bool = False
    stored: bool = False

    def fail(self, reason: str) -> None:
        self.outcome, self.failed = Outcome(reason, whole=True), True


class Session:
    def __init__(
        self,
        windows: Windows,
        options: PageOptions,
        checkpoints: Checkpoints,
        deadlines: Deadlines,
        rules: HostRules,
        release: Callable[[], None],
    ) -> None:
        self._windows = windows
        self._options = options
        self._checkpoints = checkpoints
        self._deadlines = deadlines
        self._release = release
        self._tools = offered_tools(options)
        self._refs = Refs()
        self._view = View()
        self._excerpts = Excerpts(options.excerpts_for) if options.excerpts_for else None
        self._browser = Browser(windows, self._refs, rules, options, deadlines)
        self._observer = Observer(windows, rules, options, deadlines)
        self._viewer = Viewer(windows, options)
        self._title = ""
        self._submission: Submission | None = None  # until its outcome is known, which a dialog can put off

    def collect_into(self, table: RunTable) -> None:
        self._browser.table = table

    async def start(self) -> Observation:
        """Open the checkpoint's page, else the start URL, else a blank page."""
        self._browser.earlier_urls = list(self._checkpoints.trail)
        only_a_file = self._viewer.restore(self._checkpoints.file)
        if (url := self._checkpoints.url) and not only_a_file:
            return await self.act("navigate", {"url": url}, last=True)
        return await self.act("read", {}, last=True)

    async def act(
        self,
        name: str,
        arguments: dict[str, Any],
        *,
        last: bool,
        wanted: Targets | None = None,
        stored: bool = False,
    ) -> Observation:
        """Do one tool call. `last` says that it ends the model's reply, as a failed one does too.

        A routine's step gives `wanted` in place of refs and points, or says that `arguments` are a `stored`
        collect step.
        """
        step = _Step(name, wanted=wanted, stored=stored)
        try:
            await self._perform(step, arguments)
            await self._judge_submission(step)
            page, screenshot = await self._look(step, last)
            while self._windows.dialogs.holds_form:
                await self._ask_about_form(step)
                await self._judge_submission(step)
                page, screenshot = await self._look(step, last)
        except Exception as error:
            # Playwright reports the death of its driver as a bare Exception.
            if isinstance(error, Error | TimeoutError) or type(error) is Exception:
                raise BrowserLost("the browser has closed or stopped answering") from None
            raise
        shown = self._show(step, page)
        if self._viewer.page:
            screenshot = await self._viewer.picture(shown.span, wanted=self._wants_picture(step, last))
        observation = self._report(step, page, shown, screenshot)
        if last or step.failed:
            self._refs.end_reply()
            self._browser.scrolled_unasked = False
            self._windows.dialogs.seen = self._windows.dialogs.question is not None
        return observation

    async def checkpoint(self) -> dict[str, Any]:
        """The state for `BrowserPool.open`. It never raises: a lost browser gives the last known state."""
        return self._viewer.checkpoint() | await self._checkpoints.take(
            self._windows, self._browser.earlier_urls, self._deadlines.housekeeping
        )

    async def close(self) -> None:
        self._windows.downloads.cancel()
        try:
            with suppress(Exception):
                await asyncio.wait_for(self._windows.context.close(), self._deadlines.housekeeping)
        finally:
            self._release()

    async def _perform(self, step: _Step, arguments: dict[str, Any]) -> None:
        dialogs = self._windows.dialogs
        async with self._reporting_failure(step):
            tool = Tool(collect_stored) if step.stored else named(self._tools, step.name)
            call = partial(
                tool.call, self._browser, **tool.check({"step": arguments} if step.stored else arguments)
            )
            if self._viewer.close_for(step.name, arguments):
                step.outcome = Outcome("Went back.", travelled=True)
                return
            async with asyncio.timeout(self._seconds_for(step.name)):
                if dialogs.question and not dialogs.seen:
                    raise ActionError(f"{step.name} was not done.")
                if step.wanted:
                    check_question(self._browser, step.name, step.wanted)
                step.facts["asks"] = dialogs.message
                if step.name == "dialog":  # the one tool that works while the page is frozen
                    step.begun = True
                    step.outcome = Outcome(await call())
                    await dialogs.unless_asked(self._settle())
                else:
                    if dialogs.question:  # the model read the question and moved on
                        self._windows.tell(await dialogs.answer(accept=False))
                    await dialogs.unless_asked(self._do(step, call))

    @asynccontextmanager
    async def _reporting_failure(self, step: _Step) -> AsyncIterator[None]:
        try:
            yield
        except DialogOpen:
            if not step.begun:  # else the report says all
                step.fail(f"{step.name} was not done.")
        except (ActionError, BadCall) as error:
            step.facts["missing"] = isinstance(error, Missing)
            step.fail(str(error))
        except (Error, TimeoutError) as error:
            step.fail(await self._recover(error))
        await self._windows.downloads.wait()

    def _seconds_for(self, tool: str) -> float | None:
        """Each page that `collect` opens has a deadline of its own."""
        return None if tool == "collect" else self._deadlines.action + MAX_WAIT_SECONDS * (tool == "wait")

    async def _ask_about_form(self, step: _Step) -> None:
        """No deadline runs while the user decides."""
        dialogs = self._windows.dialogs
        if await dialogs.put_form_to_user():
            self._windows.tell("The user approved submitting the form.")
            had_more_to_do = self._browser.keys_left or step.name in ("collect", "scroll", "wait")
            if had_more_to_do and not (step.ended or step.failed):
                step.fail(f"{step.name} was cut short, since the page submitted a form. Check the page.")
        else:
            step.facts["declined"] = True
            step.fail("The user declined to submit the form, so it was not sent. Do not try it another way.")
        async with self._reporting_failure(step), asyncio.timeout(self._deadlines.action):
            await dialogs.unless_asked(self._settle())

    async def _judge_submission(self, step: _Step) -> None:
        """A model sees for itself what the site said, so only a routine's step fails by it."""
        submission, wanted, dialogs = self._submission, step.wanted, self._windows.dialogs
        if submission is None or dialogs.question or dialogs.holds_form:
            return
        self._submission = None
        if step.failed:
            return
        async with self._reporting_failure(step), asyncio.timeout(self._deadlines.action):
            step.facts |= await dialogs.unless_asked(submission.outcome(self._browser, wanted))
            if wanted and wanted.closes_form:  # it may have closed only now
                await dialogs.unless_asked(self._settle())

    async def _do(self, step: _Step, call: Call) -> None:
        windows = self._windows
        await windows.leave_closed()
        if windows.current.crashed:
            raise Error("crashed")
        if step.wanted:
            call = await pointed_at(self._browser, step.wanted, call)
        else:
            step.facts |= await note_targets(self._browser, step.name, call.keywords)
        self._submission = await note_submission(self._browser, step.name, call.keywords)
        step.begun, self._browser.keys_left = True, 0
        try:
            await self._call(step, call)
        except Missed:
            if step.name != "click":
                raise
            await self._call(step, call)  # the page got none of it, and the mouse's arrival may have moved it

    async def _call(self, step: _Step, call: Call) -> None:
        try:
            outcome = await call()
            step.ended = True
            step.outcome = Outcome(outcome) if isinstance(outcome, str) else outcome
        except Error:
            if not self._windows.current.page.is_closed():  # else the action closed its own tab
                raise
        await asyncio.wait_for(self._settle(), self._deadlines.action if step.name == "collect" else None)

    async def _settle(self) -> None:
        windows = self._windows
        await self._browser.settle()
        if windows.current.crashed:
            raise Error("crashed")
        shows_file = self._viewer.page or windows.downloads.has_news
        if not shows_file and (failure := await self._observer.load_failure()):
            raise ActionError(failure)

    async def _recover(self, error: Error | TimeoutError) -> str:
        """Leave a tab that works, and say what went wrong. Raises if the browser itself is gone."""
        tab, secrets = self._windows.current, self._options.secrets
        # Only a round trip tells: is_connected() stays true when Playwright's driver dies.
        await asyncio.wait_for(self._windows.context.cookies(), self._deadlines.action)
        if isinstance(error, Error) and not (tab.crashed or "crashed" in error.message):
            # Playwright's first line, less the name of its own method.
            reason = re.sub(r"^\w+\.\w+: (Error: )?", "", secrets.mask(error.message).split("\n")[0])
            if reason.startswith("Timeout"):
                return "The element is hidden, covered or read-only."
            return f"That failed: {quote(reason, secrets)}."
        loading = tab.navigating
        if isinstance(error, TimeoutError) and not tab.crashed and await tab.interrupt():
            return f"The page {'took too long to load' if loading else 'did not respond'} and was stopped."
        await asyncio.wait_for(self._windows.replace_current(), self._deadlines.action)
        fate = "froze" if isinstance(error, TimeoutError) and not tab.crashed else "crashed"
        return f"The tab at {quote(tab.url, secrets)} {fate} and was replaced by a blank one. Use navigate."

    def _wants_picture(self, step: _Step, last: bool) -> bool:
        is_due = (last and not step.outcome.unseen) or step.failed
        return step.outcome.picture or (self._options.screenshots == "every-step" and is_due)

    async def _look(self, step: _Step, last: bool) -> tuple[PageText | None, Screenshot | None]:
        if not await self._viewer.open_download() and not self._viewer.page:
            seen = await self._look_at_tab(step, last)
            if not await self._viewer.open_download():  # looking saves a PDF that a script made
                return seen
        return self._viewer.page, None

    async def _look_at_tab(self, step: _Step, last: bool) -> tuple[PageText | None, Screenshot | None]:
        for _ in range(2):
            picture = self._wants_picture(step, last)
            try:
                async with asyncio.timeout(self._deadlines.reading):
                    looking = self._observer.look(picture=picture, urls=step.outcome.urls)
                    return await self._windows.dialogs.unless_asked(looking)
            except DialogOpen:
                break
            except (Error, TimeoutError) as error:
                step.fail(await self._recover(error))
        return None, None

    def _report(
        self, step: _Step, page: PageText | None, shown: Shown, screenshot: Screenshot | None
    ) -> Observation:
        if page:
            self._title = page.title
        if page and not self._viewer.page:  # the refs of the page behind a file still hold
            self._refs.show(page, shown.text + (shown.whole or ""))
            if step.outcome.travelled:
                self._refs.expect(page)
        if screenshot and step.outcome.labels:
            screenshot = with_labels(screenshot, step.outcome.labels)
        mask = self._options.secrets.mask
        said = [mask(line) for line in (step.outcome.said, *self._windows.take_notes()) if line]
        return Observation(
            text="\n".join([*said, shown.text]),
            full_text=shown.whole and "\n".join([*said, shown.whole]),
            url=page.url if page else mask(self._windows.current.url),
            title=self._title,
            screenshot=screenshot,
            is_error=step.failed,
            facts=step.facts | note_outcome(self._browser, page, step.facts, step.wanted),
            collected=step.outcome.collected,
        )

    def _show(self, step: _Step, page: PageText | None) -> Shown:
        if page is None:
            return Shown(self._windows.dialogs.question or "The page could not be read.")
        outcome = step.outcome
        if self._excerpts:
            return self._excerpts.show(page, outcome.find)
        if outcome.find:
            return search(page, outcome.find)
        if not outcome.whole:
            return self._view.update(page, follow_viewport=outcome.scrolled)
        try:
            return self._view.whole(page, outcome.part)
        except ActionError as error:
            step.fail(str(error))
            return self._view.whole(page)
