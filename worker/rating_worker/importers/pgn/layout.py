"""Cuts PGN into games by what it holds, wherever its lines break and its empty lines fall."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from rating_worker.importers.notes import Notes

_TAG = re.compile(
    r'\[\s*([A-Za-z0-9][\w+#=:-]*)\s*"((?:[^"\\]++|\\.|"(?!\s*+(?:\]|$)))*+)"\s*+(?:\]|$)'
)
_TOKEN = re.compile(
    r'\{[^}]*\}?|;.*|(?P<tag>\[\s*[A-Za-z0-9][\w+#=:-]*+\s*+")|(?P<end>\*|1[-\u2013]0|0[-\u2013]1|1/2|½)'
)
_NEW_GAME = re.compile(r'\s*\[(Event|Site|White) "')


class _Tag(NamedTuple):
    name: str
    text: str
    line: int
    after_gap: bool


@dataclass
class GameText:
    line: int = 0
    tags: list[_Tag] = field(default_factory=list)
    # Moves that stand on the line of the last tag, and those below it.
    beside: str = ""
    below: list[str] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    has_result: bool = False

    def add(self, tag: _Tag) -> None:
        self.line = self.line or tag.line
        self.tags.append(tag)
        self.names.add(tag.name)

    def split_off_next(self) -> "GameText":
        """With no moves between two games, the second starts at the gap, or at a repeated tag."""
        names = [tag.name for tag in self.tags]
        seated = max(i for i, name in enumerate(names) if name in ("white", "black")) + 1
        gaps = [i for i, tag in enumerate(self.tags) if i and tag.after_gap]
        own = set(names[:seated])
        repeats = (i for i in range(seated, len(names)) if names[i] in own)
        start = gaps[0] if len(gaps) == 1 and gaps[0] >= seated else next(repeats, len(names))
        following = GameText()
        for tag in self.tags[start:]:
            following.add(tag)
        del self.tags[start:]
        return following


def game_texts(lines: Iterator[str], notes: Notes) -> Iterator[GameText]:
    """Text between games comes as a game with no tags."""
    game, in_comment, after_gap = GameText(), False, False
    for number, line in enumerate(lines, 1):
        line = line.replace("\ufeff", "").rstrip()
        if not line:
            if game.has_result and not in_comment:
                yield game
                game = GameText()
            after_gap = True
            continue
        # A comment that is never closed must not swallow the games after it.
        in_comment = in_comment and not (after_gap and _NEW_GAME.match(line))
        position, beside_tags = 0, False
        if in_comment:
            position = line.find("}") + 1 or len(line)
            in_comment = "}" not in line
        elif line.startswith(("%", ";")):
            continue
        start = 0
        while True:
            token = _TOKEN.search(line, position)
            if token and token.lastgroup != "tag":
                game.has_result |= token.lastgroup == "end"
                in_comment = token[0].startswith("{") and not token[0].endswith("}")
                position = token.end()
                continue
            text = line[start : token.start() if token else None].strip()
            if text.startswith("[") and not (game.below or beside_tags):
                _unreadable_tag(notes, number)
            elif text and not (token and beside_tags and not game.has_result):
                game.line = game.line or number
                if beside_tags:
                    game.beside = text
                else:
                    game.below.append(text)
            if token is None:
                break
            if not (match := _TAG.match(line, token.start())):
                _unreadable_tag(notes, number)
                break
            tag = _Tag(match[1].lower(), f'[{match[1]} "{match[2]}"]', number, after_gap)
            if game.below or game.has_result:
                yield game
                game = GameText()
            elif tag.name in ("white", "black") and tag.name in game.names:
                following = game.split_off_next()
                yield game
                game = following
            game.add(tag)
            start = position = match.end()
            beside_tags, after_gap = True, False
        after_gap = False
    if game.line:
        yield game


def _unreadable_tag(notes: Notes, line: int) -> None:
    notes.count("With a tag that cannot be read", line, 'A tag is written [Name "value"].')
