"""What a point and a comma mean in a column of numbers."""

from decimal import Decimal

import pytest

from agent_core.browser.collecting.amounts import amounts_in


@pytest.mark.parametrize(
    ("column", "total"),
    [
        (["950 €", "1.200 €", "2.500 €"], None),
        (["950,50 €", "1.200 €"], "2150.50"),
        (["950 €", "1.200 €", "1.000.000 €"], "1002150"),
        (["0,5 kg", "1,250 kg"], "1.75"),
        (["0.125 kg", "1.250 kg", "2 kg"], "3.375"),
        (["1.250", "2.375"], "3.625"),
        (["$950", "$1,200"], "2150"),
        (["$9.50", "-$1,200.25", "Sold out"], "-1190.75"),
        (["3.50", "4,50"], "8"),
        (["3.50", "4,50", "1,200"], None),
    ],
)
def test_the_column_decides_or_gives_no_total(column, total):
    amounts = amounts_in(dict(enumerate(column)))
    assert (amounts and sum(amount.size for amount in amounts.values())) == (total and Decimal(total))
