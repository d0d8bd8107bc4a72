"""Values that are part of a line."""

import pytest

from agent_core.browser.collecting import patterns


@pytest.mark.parametrize(
    ("rest", "value"),
    [(rest, "12") for rest in ("12", "12 (today)", "12 - new", "12, rising")]
    + [
        (f"{longer} (today)", None) for longer in ("1.2k", "1 200", "1'200", "10+", "5-10", "5 - 10", "3 May")
    ],
)
def test_the_start_of_a_longer_value_is_not_taken_for_the_number(rest, value):
    (_, pattern), *_ = patterns.learn("Downloads: ", "950", " (this week)", [])
    span = patterns.span_in(pattern, line := f"Downloads: {rest}")
    assert (span and line[slice(*span)]) == value
