import pytest

from agent_core.errors import SetupError
from agent_core.study.scoring.reference import read_reference
from agent_core.study.scoring.terms import terms

PLAIN = 'Title,Price\nDune,51.77\n"Emma, Again",1053.70\nUlysses,9\n'


@pytest.fixture
def read(tmp_path):
    def read(content, name="facts.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_reference(tmp_path / name)

    return read


def meaning(reference):
    return [[terms(cell) for cell in row] for row in (reference.columns, *reference.items)]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + PLAIN,
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.upper(),
        PLAIN.replace("\n", "\n\n"),
        PLAIN.replace("\n", ",,\n,,,\n"),
        "Books\n" + PLAIN,
        "Books,\n,\n" + PLAIN,
        "Books, as checked on Monday\n\n" + PLAIN,
        "Books\nExported:,2026-03-05\n\n" + PLAIN,
        "Books\nExported:,2026-03-05\n" + PLAIN,
        PLAIN + "Title,Price\n",
        ',Title,Price\n,Dune,51.77\n,"Emma, Again",1053.70\n,Ulysses,9\n',
        ' Title , Price \n Dune , £51.77\n "Emma, Again", "£1,053.70"\nUlysses, £9.00',
        "Title;Price\nDune;51,77\nEmma, Again;1.053,70\nUlysses;9\n",
        "Books, checked\nTitle;Price\nDune;51,77\nEmma, Again;1.053,70\nUlysses;9,00\n",
        "sep=;\nTitle;Price\nDune;51.77\nEmma, Again;1053.7\nUlysses;9\n",
        "Title\tPrice\nDune\t51.77\nEmma, Again\t1,053.70\nUlysses\t9\n",
    ],
)
def test_a_file_as_people_save_it_reads_the_same(read, saved):
    assert meaning(read(saved)) == meaning(read(PLAIN))


def test_one_column_is_a_list_of_items(read):
    assert read("Title\nDune\nEmma; Again\nUlysses\n").items == (("Dune",), ("Emma; Again",), ("Ulysses",))


def test_an_item_may_be_called_total(read):
    assert read("Company,Price\nShell,30\nBP,5\nTotal,60\n").total == 6


def test_empty_cells_are_not_facts(read):
    assert read("Title,Price,Note\nDune,1,\nEmma,2\nUlysses,-,long\n").total == 6


def test_a_column_settles_what_its_numbers_and_dates_mean(read):
    assert read("Item,Day\na,05/03/2026\nb,25/03/2026\n").items[0] == ("a", "2026-03-05")
    assert read("Item,Day\na,05/03/2026\nb,03/25/2026\n").items[0] == ("a", "2026-05-03")
    assert read("Item,Weight\na,1.05370E+03\n").items[0] == ("a", "1053.70")
    assert read("Item;Weight\na;1.234\nb;2,5\n").items[0] == ("a", "1234")
    assert read("Item;Weight\na;1,234\nb;2,5\n").items[0] == ("a", "1.234")
    assert read('Item,Weight\na,"1,234"\n').items[0] == ("a", "1234")


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ("", "has no items"),
        ("Title,Price\n", "has no items"),
        (PLAIN.encode("utf-16"), "not UTF-8"),
        ("Title,Price\nDune,£5\n".encode("cp1252"), "not UTF-8"),
        ("Dune,51.77\nEmma,3\n", "line 1: '51.77' is not a column's name"),
        ("Title,Price\nDune,1\nEmma, Again,2\nUlysses,3\n", "line 3: 3 cells"),
        ("Title,Price\nEmma, Again,2\n", "line 2"),
        ('Title,Price\n"Dune,1\nEmma,2\n', "quotation marks"),
        ("Title,Price\nDune,1\nDUNE,2\n", "line 3: 'DUNE' is also on line 2"),
        ("Title,Price\nDune,1\n,2\n", "line 3: the first cell is empty"),
        ("Title,Price\nDune,£1.10\nEmma,£2.20\nTOTAL:,£3.30\n", "line 4: 'TOTAL:' adds up the rows above"),
        (",Title,Price\n0,Dune,1\n", "column 1 has no name"),
        (PLAIN + "Checked on Monday\n", "line 5: 'Checked on Monday' has no facts"),
        ("Title,ISBN\nDune,9.78044E+12\n", "line 2: a spreadsheet has put '9.78044E+12'"),
        ("Item,Day\na,05/03/2026\n", "line 2: '05/03/2026' could start with the day or the month"),
        ("Item;Weight\na;1.234\n", "line 2: '1.234' could be a whole number or a fraction"),
        ("Books\n\nTitle\nDune\nEmma\n", "line 1: this could be a title or the header"),
        pytest.param("a,b\n" + "x,1\n" * 10_001, "limit of 20,000 facts", id="many facts"),
        pytest.param("a,b\nx," + "y" * 3000, "limit of 2,000 characters", id="long cell"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused_with_the_cause(read, saved, cause):
    with pytest.raises(SetupError, match=r"facts\.csv") as refusal:
        read(saved)
    assert cause in str(refusal.value)


def test_a_workbook_is_told_apart(read):
    with pytest.raises(SetupError, match="save the sheet as CSV"):
        read(b"PK\3\4", "facts.xlsx")
