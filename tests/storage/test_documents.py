import json
import random
from base64 import b64encode

import pytest

from storage.database import StorageError
from storage.documents import CHUNK_ITEMS, INLINE_CHARS, Loader, Packer

PICTURE = random.Random(0).randbytes(30_000)
ENCODED = b64encode(PICTURE).decode()
AWKWARD = [
    "",
    "@",
    "@@",
    *(f"@{letter}{'A' * 22}" for letter in "jtb+"),
    "\x00",
    "\ud800",
    "\udc00\ud800" * INLINE_CHARS,
    "£51.77 \U0001f4da\u2028",
    "x" * INLINE_CHARS,
    "x" * (INLINE_CHARS + 1),
    ENCODED[:2000],
    f"data:image/png;base64,{ENCODED[:2000]}",
    ENCODED[:2001],  # these start as base64 does, and would not come back from a decoding
    ENCODED[:2000] + "QR==",
    ENCODED[:2000] + "\n" + ENCODED[:76],
    ENCODED[:2000] + " and £ more",
    ENCODED[:2000] + "\ud800",
]
SCALARS = [None, True, False, 0, 1, -0.0, 1.0, 1e-300, 2**70, *AWKWARD]


def any_json(dice, depth):
    kind = dice.choice(("scalar", "list", "object")) if depth else "scalar"
    if kind == "list":
        size = dice.choice((0, 1, 3, CHUNK_ITEMS - 1, CHUNK_ITEMS, CHUNK_ITEMS + 1, 2 * CHUNK_ITEMS))
        return [any_json(dice, dice.randrange(depth)) for _ in range(size)]
    if kind == "object":
        keys = dice.sample(["b", "a", "10", "2", *AWKWARD[:9]], dice.randrange(6))
        return {key: any_json(dice, depth - 1) for key in keys}
    return dice.choice(SCALARS)


async def round_trip(writer, documents, **options):
    """Compares JSON text, which tells key orders apart, and 1 from 1.0 and true."""
    packer, loader = writer.packer("run1"), Loader(writer.database)
    digests = [packer.put(document, **options) for document in documents]
    await writer.flush()
    for digest, document in zip(digests, documents, strict=True):
        assert json.dumps(await loader.document(digest)) == json.dumps(document)
    return digests


@pytest.mark.parametrize("seed", range(3))
async def test_random_documents_come_back_as_they_were(writer, seed):
    dice = random.Random(seed)
    await round_trip(writer, [any_json(dice, 4) for _ in range(40)])


async def test_awkward_values_come_back_wherever_they_stand(writer):
    await round_trip(writer, [shape for value in SCALARS for shape in (value, [value], {"key": value})])


async def test_key_order_is_part_of_a_document(writer):
    first, second = await round_trip(writer, [{"b": 1, "a": 2}, {"a": 2, "b": 1}])
    assert first != second


async def test_a_string_that_names_a_real_blob_stays_a_string(writer):
    [digest] = await round_trip(writer, [["private"] * 40])
    await round_trip(writer, [[f"@{letter}{digest}"] for letter in "jtb+"])


async def test_the_same_bytes_can_be_a_node_a_text_and_a_blob(writer):
    node = ["y" * 100, "z" * 100]
    text = json.dumps(node, separators=(",", ":"))
    digest = writer.packer("run1").put_bytes(text.encode())
    await round_trip(writer, [[node, text], node])
    assert await Loader(writer.database).blob(digest) == text.encode()


async def test_a_history_comes_back_through_appends_edits_and_cuts(writer):
    dice, history, requests = random.Random(1), [], []
    for step in range(120):
        history = [*history, {"step": step, "content": any_json(dice, 1)}]
        if step % 7 == 0:
            history[dice.randrange(len(history))] = {"content": "[screenshot removed]"}
        if step % 50 == 49:
            history = history[20:]
        requests.append({"model": "m", "messages": history, "stream": True})
    await round_trip(writer, [*requests, {"messages": "no list"}, {}], growing="messages")


def test_a_screenshot_is_stored_once_and_as_bytes():
    blobs = []
    packer = Packer(lambda digest, compressed, data: blobs.append(data))
    packer.put_bytes(PICTURE)
    packer.put({"source": {"data": ENCODED}})
    packer.put({"image_url": f"data:image/jpeg;base64,{ENCODED}"})
    assert sum(map(len, blobs)) < len(PICTURE) + 300


async def test_the_file_grows_linearly_though_each_request_repeats_the_history(writer, path):
    dice, packer, history, sizes = random.Random(2), writer.packer("run1"), [], [0]
    for _ in range(3):
        for _ in range(100):
            shot = b64encode(dice.randbytes(20_000)).decode()
            history += [{"text": dice.randbytes(500).hex()}, {"image": shot}]
            packer.put({"system": "Be brief. " * 500, "messages": history}, growing="messages")
        await writer.flush()
        await writer.database.rows("PRAGMA wal_checkpoint(TRUNCATE)")
        sizes.append(path.stat().st_size)
    assert sizes[3] - sizes[2] < 1.05 * (sizes[2] - sizes[1])
    assert sizes[3] < 1.3 * 300 * 21_000


@pytest.mark.parametrize(
    ("damage", "words"),
    [("DELETE FROM blobs", "missing from"), ("UPDATE blobs SET data = substr(data, 1, 9)", "corrupt in")],
)
async def test_damaged_content_is_named(writer, damage, words):
    [digest] = await round_trip(writer, [{"text": "long " * 100}])
    await writer.database.rows(damage)
    with pytest.raises(StorageError, match=f"{words} .*record.db"):
        await Loader(writer.database).document(digest)
