"""The shop's books. Each is a function of its number, so every machine sees the same shop."""

import hashlib
import random
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

MAX_BOOKS = 1000
PAGE_SIZE = 20

CATEGORIES = (
    "Adventure", "Biography", "Classics", "Essays", "Fantasy", "History",
    "Mystery", "Nature", "Poetry", "Romance", "Science", "Travel",
)  # fmt: skip

# The two counts are coprime and their product exceeds MAX_BOOKS, so no title repeats or contains another.
_ADJECTIVES = (
    "Salt", "Winter", "Glass", "Hollow", "Amber", "Drowned", "Paper", "Copper", "Silent", "Northern",
    "Borrowed", "Crooked", "Velvet", "Midnight", "Painted", "Iron", "Wandering", "Pale", "Burning", "Secret",
    "Tidal", "Gilded", "Last", "Scarlet", "Sleeping", "Broken", "Distant", "Wild", "Marble", "Forgotten",
    "Blue", "Restless", "Autumn", "Narrow", "Sunken", "Golden", "Quiet",
)  # fmt: skip
_NOUNS = (
    "Orchard", "Lighthouse", "Harbour", "Atlas", "Garden", "Ferry", "Library", "Meridian", "Valley", "Tower",
    "Archive", "Island", "Bridge", "Lantern", "Forest", "Station", "Compass", "Estuary", "Chapel", "Road",
    "Market", "Glacier", "Theatre", "Canal", "Mill", "Observatory", "Coast", "Almanac", "Kingdom",
)  # fmt: skip
_TITLES = ("The {}", "Beyond the {}", "Letters from the {}", "The {}", "Songs of the {}", "Under the {}")
_FORENAMES = ("Ada", "Bram", "Cora", "Dev", "Edith", "Femi", "Greta", "Hugo", "Ines", "Jun", "Kit", "Lena")
_SURNAMES = ("Ashgrove", "Brackwell", "Coldmere", "Dunhallow", "Eastwick", "Fennimore", "Gullane", "Harrowby")

_PEOPLE = (
    "a retired mapmaker", "the harbour master's daughter", "a reluctant heir", "an apprentice bookbinder",
    "a disgraced astronomer", "the village's only doctor", "a translator of dead languages", "a night porter",
)  # fmt: skip
_THINGS = (
    "a bundle of unsent letters", "a ledger with one page missing", "a key that fits no door",
    "a photograph of a stranger", "a timetable for a closed railway", "a debt nobody will explain",
)  # fmt: skip
_PLACES = (
    "a town that floods each spring", "the last inn before the border", "a house let for one summer",
    "an island with two churches", "a city under curfew", "the far end of a salt marsh",
)  # fmt: skip
_SENTENCES = (
    "When {person} comes upon {thing}, the trail leads to {place}.",
    "Nobody in {place} wants to talk about {thing}, least of all {person}.",
    "The middle chapters belong to {person}, who has good reason to fear {thing}.",
    "Years later, {person} returns to {place} and finds the story told quite differently.",
    "What begins with {thing} becomes a patient portrait of {place}.",
    "It falls to {person} to decide what should be done about {thing}.",
)


@dataclass(frozen=True)
class Book:
    number: int
    title: str
    author: str
    category: str
    upc: str
    price: Decimal
    stock: int
    stars: int

    @property
    def path(self) -> str:
        return f"/book/{self.number:04}"

    @property
    def availability(self) -> str:
        if self.stock == 0:
            return "Sold out"
        return "Last copies" if self.stock < 4 else "In stock"


@cache
def book(number: int) -> Book:
    """The book at this place in the catalogue, counted from 1."""
    dice = random.Random(number)
    subject = f"{_ADJECTIVES[(number - 1) % len(_ADJECTIVES)]} {_NOUNS[(number - 1) % len(_NOUNS)]}"
    return Book(
        number=number,
        title=dice.choice(_TITLES).format(subject),
        author=f"{dice.choice(_FORENAMES)} {dice.choice(_SURNAMES)}",
        category=CATEGORIES[number * 5 % len(CATEGORIES)],
        upc=hashlib.sha256(subject.encode()).hexdigest()[:16],
        # 1733 is coprime to 5000, so prices are distinct and there is one cheapest and one dearest book.
        price=Decimal(600 + number * 1733 % 5000).scaleb(-2),
        stock=dice.randrange(25),
        stars=dice.randint(2, 5),
    )


def description(number: int, characters: int) -> list[str]:
    """Paragraphs about a book, of about this length in all, and never less than a sentence."""
    dice = random.Random(f"description {number}")
    sentences: list[str] = []
    length = 0
    while not sentences or length < characters:
        sentence = _SENTENCES[(number + len(sentences)) % len(_SENTENCES)].format(
            person=dice.choice(_PEOPLE), thing=dice.choice(_THINGS), place=dice.choice(_PLACES)
        )
        sentences.append(sentence)
        length += len(sentence) + 1
    return [" ".join(sentences[start : start + 4]) for start in range(0, len(sentences), 4)]
