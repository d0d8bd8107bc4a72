"""The signals that ask a command to stop, on whichever platform."""

import asyncio
import signal
from collections.abc import Callable

_CAUSES = {"SIGINT": "Ctrl-C", "SIGBREAK": "Ctrl-Break", "SIGTERM": "SIGTERM", "SIGHUP": "a closed terminal"}


def on_stop_signal(stop: Callable[[str], object]) -> None:
    """Have the running event loop call `stop` at each such signal, with its cause in words."""
    loop = asyncio.get_running_loop()

    def from_outside_the_loop(number: int, _: object) -> None:
        if loop.is_closed():
            raise KeyboardInterrupt
        loop.call_soon_threadsafe(stop, _CAUSES[signal.Signals(number).name])

    for number in _stop_signals():
        try:
            loop.add_signal_handler(number, stop, _CAUSES[number.name])
        except NotImplementedError:  # on Windows
            signal.signal(number, from_outside_the_loop)


def exit_on_next_signal() -> None:
    for number in _stop_signals():
        if number.name != "SIGHUP":  # a closing terminal sends that one twice
            signal.signal(number, signal.SIG_DFL)


def _stop_signals() -> list[signal.Signals]:
    """A signal that the parent has us ignore, as nohup does, stays ignored."""
    known = [getattr(signal, name) for name in _CAUSES if hasattr(signal, name)]
    return [number for number in known if signal.getsignal(number) != signal.SIG_IGN]
