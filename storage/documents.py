"""JSON documents stored as trees of content-addressed blobs, so that what repeats is kept once.

Inside a stored node, a string that starts with "@" is a reference: "@", a letter, a digest. The letter
says what the blob holds: `j` a JSON node, `t` text, `b` the bytes behind base64 (any data-URL head follows
the digest), `+` the earlier part of the list that it opens. A growing list is thus a chain of fixed chunks.
"""

import binascii
import json
import re
import zlib
from base64 import b64decode, b64encode, urlsafe_b64encode
from collections.abc import Callable, Iterator
from hashlib import sha256
from operator import is_
from typing import Any

from storage.database import Database, StorageError

INLINE_CHARS = 160
CHUNK_ITEMS = 16
_DIGEST_END = 24
_BASE64_START = re.compile(r"(data:[\w/+.-]{1,60};base64,)?(?=[A-Za-z0-9+/]{1000})")
_FETCH_BATCH = 500

SaveBlob = Callable[[str, bool, bytes], None]


class Packer:
    """Turns one run's documents into blobs, passing on only those that it has not seen."""

    def __init__(self, save: SaveBlob) -> None:
        self._save = save
        self._saved: set[str] = set()
        self._items: dict[str, dict[int, tuple[Any, Any]]] = {}
        self._chunks: dict[str, list[tuple[list[Any], str]]] = {}

    def put(self, document: Any, *, growing: str | None = None) -> str:
        """Store a document and return its digest.

        `growing` names a top-level list whose items mostly are the same unchanged objects as last time.
        """
        if growing and isinstance(document.get(growing), list):
            node = {
                key: self._grown(key, value) if key == growing else self._pack(value)
                for key, value in document.items()
            }
        else:
            node = self._node(document)
        return self._put_text(_dump(node))

    def put_bytes(self, data: bytes, *, compress: bool = False) -> str:
        digest = urlsafe_b64encode(sha256(data).digest()[:16]).decode().rstrip("=")
        if digest not in self._saved:
            self._saved.add(digest)
            self._save(digest, compress, zlib.compress(data) if compress else data)
        return digest

    def _put_text(self, text: str) -> str:
        return self.put_bytes(text.encode("utf-8", "surrogatepass"), compress=True)

    def _grown(self, key: str, items: list[Any]) -> list[Any]:
        known = self._items.get(key, {})
        pairs = [known.get(id(item)) or (item, self._pack(item)) for item in items]
        self._items[key] = {id(pair[0]): pair for pair in pairs}
        return self._chain([packed for _, packed in pairs], self._chunks.setdefault(key, []))

    def _pack(self, value: Any) -> Any:
        node = self._node(value)
        if isinstance(node, dict | list) and len(text := _dump(node)) > INLINE_CHARS:
            return "@j" + self._put_text(text)
        return node

    def _node(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._pack(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return self._chain([self._pack(item) for item in value], [])
        if isinstance(value, str) and (len(value) > INLINE_CHARS or value.startswith("@")):
            return self._binary(value) or "@t" + self._put_text(value)
        return value

    def _chain(self, items: list[Any], made: list[tuple[list[Any], str]]) -> list[Any]:
        """`made` has the chunks of this list's last version, with their references, and is updated."""
        earlier: list[str] = []
        whole = len(items) - len(items) % CHUNK_ITEMS
        for number, start in enumerate(range(0, whole, CHUNK_ITEMS)):
            chunk = earlier + items[start : start + CHUNK_ITEMS]
            # By identity, since equal objects may differ in key order.
            if number == len(made) or not all(map(is_, chunk, made[number][0])):
                made[number:] = [(chunk, "@+" + self._put_text(_dump(chunk)))]
            earlier = [made[number][1]]
        return earlier + items[whole:]

    def _binary(self, text: str) -> str | None:
        if not (head := _BASE64_START.match(text)):
            return None
        encoded = text[head.end() :]
        try:
            data = b64decode(encoded)
        except (binascii.Error, ValueError):
            return None
        return f"@b{self.put_bytes(data)}{head[0]}" if b64encode(data).decode() == encoded else None


def _dump(node: Any) -> str:
    return json.dumps(node, ensure_ascii=False, separators=(",", ":"))


class Loader:
    """Rebuilds documents. Reuse one for a run's documents: their common parts load once, and are shared."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._stored: dict[str, Any] = {}
        self._expanded: dict[str, Any] = {}

    async def document(self, digest: str) -> Any:
        root = "@j" + digest
        wanted = {root} - self._stored.keys()
        fetched: dict[str, Any] = {}
        while wanted:
            blobs = await self._fetch({reference[2:_DIGEST_END] for reference in wanted})
            level = {reference: _decode(reference, blobs[reference[2:_DIGEST_END]]) for reference in wanted}
            fetched |= level
            inner = (r for ref, node in level.items() if ref[1] in "j+" for r in _references(node))
            wanted = {r for r in inner if r not in self._stored and r not in fetched}
        self._stored |= fetched
        return self._expand(self._stored[root])

    async def digests_under(self, documents: set[str]) -> set[str]:
        """Every blob that these documents are made of. Their texts and images are not read."""
        found = {"@j" + digest for digest in documents}
        unread = list(found)
        while unread:
            batch, unread = unread[:_FETCH_BATCH], unread[_FETCH_BATCH:]
            nodes = await self._fetch({reference[2:] for reference in batch})
            inner = {r for data in nodes.values() for r in _references(_decode("@j", data))} - found
            found |= inner
            unread += [reference for reference in inner if reference[1] in "j+"]
        return {reference[2:_DIGEST_END] for reference in found}

    async def blob(self, digest: str) -> bytes:
        return (await self._fetch({digest}))[digest]

    async def _fetch(self, digests: set[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        ordered = list(digests)
        for start in range(0, len(ordered), _FETCH_BATCH):
            batch = ordered[start : start + _FETCH_BATCH]
            sql = f"SELECT digest, compressed, data FROM blobs WHERE digest IN ({','.join('?' * len(batch))})"
            for digest, compressed, data in await self._database.rows(sql, batch):
                try:
                    found[digest] = zlib.decompress(data) if compressed else data
                except zlib.error as error:
                    path = self._database.path
                    raise StorageError(f"part of this run's content is corrupt in {path}") from error
        if len(found) < len(digests):
            raise StorageError(f"part of this run's content is missing from {self._database.path}")
        return found

    def _expand(self, node: Any) -> Any:
        if isinstance(node, dict):
            return {key: self._expand(value) for key, value in node.items()}
        if isinstance(node, list):
            chunks = []
            while node and isinstance(node[0], str) and node[0].startswith("@+"):
                chunks.append(node[1:])
                node = self._stored[node[0]]
            return [self._expand(item) for chunk in (node, *reversed(chunks)) for item in chunk]
        if not (isinstance(node, str) and node.startswith("@")):
            return node
        if node[1] == "j" and node not in self._expanded:
            self._expanded[node] = self._expand(self._stored[node])
        return self._expanded[node] if node[1] == "j" else self._stored[node]


def _decode(reference: str, data: bytes) -> Any:
    if reference[1] == "b":
        return reference[_DIGEST_END:] + b64encode(data).decode()
    text = data.decode("utf-8", "surrogatepass")
    return text if reference[1] == "t" else json.loads(text)


def _references(node: Any) -> Iterator[str]:
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _references(child)
    elif isinstance(node, str) and node.startswith("@"):
        yield node
