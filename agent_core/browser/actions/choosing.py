"""Tools that choose an option or a file."""

from contextlib import suppress
from pathlib import Path

from playwright.async_api import TimeoutError as PlaywrightTimeout

from agent_core.browser import script
from agent_core.browser.actions.base import Browser, action, action_if
from agent_core.browser.actions.mouse import click_on
from agent_core.browser.observation import ActionError


@action
async def select(browser: Browser, /, ref: str, option: str) -> str:
    """Choose an option of a dropdown by its label."""
    target = await browser.find(ref)
    if target.facts["tag"] != "select":
        raise ActionError(f"{target.ref} is not a native dropdown. Click it, then click the option.")
    options = await script.call(target.frame, "optionsOf", target.local_ref)
    labels = [browser.options.secrets.mask(label) for label, _ in options]
    for names in (labels, [value for _, value in options]):
        with suppress(ValueError):
            index = [name.casefold() for name in names].index(option.strip().casefold())
            await (await target.element()).select_option(index=index)
            return f"Selected {browser.quote(labels[index])} in {target.ref}."
    raise ActionError(f"{target.ref} has no such option. It has: {browser.quote(', '.join(labels), 4000)}")


@action_if(lambda options: options.upload_dir is not None)
async def upload(browser: Browser, /, ref: str, file: str) -> str:
    """Give a file from the user's upload folder to a file field or upload button."""
    path = _upload_path(browser, file)
    target = await browser.find(ref, "aim")
    if target.facts["type"] == "file":
        await (await target.element()).set_input_files(path)
    else:
        try:
            async with browser.windows.current.page.expect_file_chooser() as chooser:
                await click_on(browser, target)
        except PlaywrightTimeout:
            raise ActionError(f"{target.ref} was clicked, but it asked for no file.") from None
        await (await chooser.value).set_files(path)
        browser.windows.retract(browser.windows.file_wanted)
    return f"Attached {browser.quote(path.name)}."


def _upload_path(browser: Browser, file: str) -> Path:
    assert browser.options.upload_dir  # the tool is not offered otherwise
    folder = browser.options.upload_dir.resolve()
    with suppress(OSError, ValueError, RuntimeError):
        path = (folder / file).resolve()
        if path.is_relative_to(folder) and path.is_file():
            return path
    names = ", ".join(sorted(path.name for path in folder.glob("[!.]*")))
    raise ActionError(f"The upload folder has no such file. It holds: {browser.quote(names, 2000)}")
