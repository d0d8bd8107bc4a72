"""Tools that choose an option or a file."""

import re
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

from playwright.async_api import Error
from playwright.async_api import TimeoutError as PlaywrightTimeout

from agent_core.browser import script
from agent_core.browser.actions.base import Browser, action, action_if
from agent_core.browser.actions.mouse import click_on
from agent_core.browser.observation import ActionError


@action
async def select(browser: Browser, /, ref: str, option: str, remove: bool = False) -> str:
    """Choose an option by its label. A multiple list adds it, or removes it."""
    target = await browser.find(ref)
    if target.facts["tag"] != "select":
        raise ActionError(f"{target.ref} is not a native dropdown. Click it, then click the option.")
    before = await script.call(target.frame, "optionsOf", target.local_ref)
    options = before["options"]
    index = _index_of(browser, target.ref, options, option)
    label = browser.quote(options[index]["label"])
    if options[index]["disabled"]:
        raise ActionError(f"{label} is disabled in {target.ref}.")
    if remove and not before["multiple"]:
        raise ActionError(f"{target.ref} takes one choice. Select another instead.")
    kept = {n for n, each in enumerate(options) if each["chosen"] and before["multiple"]}
    wanted = sorted(kept - {index} if remove else kept | {index})
    await script.call(target.frame, "chooseOptions", target.local_ref, wanted)
    said = f"{'Deselected' if remove else 'Selected'} {label} in {target.ref}."
    await browser.settle()
    with suppress(Error):  # the choice led to another page
        after = await script.call(target.frame, "optionsOf", target.local_ref)
        if after and after["document"] == before["document"]:
            chosen = [each["label"] for each in after["options"] if each["chosen"]]
            now = f"It now has {', '.join(map(browser.quote, chosen)) or 'no choice'}."
            if chosen != [options[n]["label"] for n in wanted]:
                return f"{said} The page then changed that. {now}"
            return f"{said} {now}" if before["multiple"] else said
    return said


@action_if(lambda options: options.upload_dir is not None)
async def upload(browser: Browser, /, ref: str, file: str) -> str:
    """Give a file from the user's upload folder to a field or button."""
    path = _upload_path(browser, file)
    target = await browser.find(ref, "aim")
    if target.facts["type"] == "file":
        await (await target.element()).set_input_files(path)
    else:
        try:
            async with browser.page.expect_file_chooser() as chooser:
                await click_on(browser, target)
        except PlaywrightTimeout:
            raise ActionError(f"{target.ref} was clicked, but it asked for no file.") from None
        await (await chooser.value).set_files(path)
        browser.windows.retract(browser.windows.file_wanted)
    return f"Attached {browser.quote(path.name)}."


def _index_of(browser: Browser, ref: str, options: list[dict[str, Any]], wanted: str) -> int:
    mask = browser.options.secrets.mask
    wanted = " ".join(wanted.split())
    for key, flags in product(("label", "value"), (re.NOFLAG, re.IGNORECASE)):
        found = [
            n for n, each in enumerate(options) if re.fullmatch(re.escape(wanted), mask(each[key]), flags)
        ]
        values = dict.fromkeys(browser.quote(options[n]["value"]) for n in found)
        if len(values) > 1:
            raise ActionError(f"{ref} has several such options. Give one's value: {', '.join(values)}.")
        if found:
            return found[0]
    labels = ", ".join(each["label"] for each in options)
    raise ActionError(f"{ref} has no such option. It has: {browser.quote(labels, 4000)}")


def _upload_path(browser: Browser, file: str) -> Path:
    assert browser.options.upload_dir  # the tool is not offered otherwise
    folder = browser.options.upload_dir.resolve()
    with suppress(OSError, ValueError, RuntimeError):
        path = (folder / file).resolve()
        if path.is_relative_to(folder) and path.is_file():
            return path
    names = ", ".join(sorted(path.name for path in folder.glob("[!.]*")))
    raise ActionError(f"The upload folder has no such file. It holds: {browser.quote(names, 2000)}")
