"""The last step of every policy: a request stays within the provider's limits on images, bytes and tokens."""

from policies import budget, screenshots
from policies.conditions import Conditions
from policies.history import History

SIZE_MARGIN = 0.9


def fit_request(history: History, conditions: Conditions) -> History:
    """Screenshots go first, and text only if that leaves little room."""
    if not (limit := _limit_reached(history, conditions)):
        return history
    history = screenshots.keep_newest(history, 1)
    room = conditions.traits.prompt_room * SIZE_MARGIN
    if conditions.tokens(history) > room * SIZE_MARGIN or _limit_reached(history, conditions):
        fitting_chars = history.chars * min(1.0, room / conditions.tokens(history))
        history = budget.trim_half(history, int(fitting_chars))
    if conditions.tokens(history) > room:
        history = budget.trim(history, 0)
        bare = conditions.tokens(budget.cut_pages(history, 0))
        if (excess := conditions.tokens(history) - room) > 0 and bare < room:
            history = budget.cut_pages(history, (room - bare) / (room - bare + excess))
    return history.because(limit)


def _limit_reached(history: History, conditions: Conditions) -> str | None:
    traits, images = conditions.traits, history.images
    if len(images) > traits.max_images:
        return f"a request may hold {traits.max_images} images"
    if sum(len(image.base64) for image in images) + history.chars > traits.max_body_bytes * SIZE_MARGIN:
        return f"a request may hold {traits.max_body_bytes / 1e6:.3g} MB"
    if conditions.tokens(history) > traits.prompt_room * SIZE_MARGIN:
        return "the model's window was nearly full"
    return None
