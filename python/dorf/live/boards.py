"""Which of the boards that send to one port is which receiver."""

import math
from collections.abc import Iterable, Iterator
from ipaddress import ip_address

from dorf.errors import AmbiguousError, DorfError
from dorf.live.sources.base import CHUNK, Packets, Sender
from dorf.reading import Stream

MOST_BOARDS = 16

_GATHER_S = 1.0
"""The packets of new senders wait this long, so that boards which are on together are numbered together."""
_OVERLAP_S = 0.1
"""A new sender is another board if the old one is still heard this long after it."""
_STEADY_FRAMES = 6
"""A sender with fewer frames in that wait is ignored, unless it is the start and none has more."""
_MOST_WAITING = 1024
_MOST_PASSED_OVER = 256


class Boards:
    """Boards are numbered by their node and then by their address, so each run gives the same order.

    Args:
        count: How many are needed. By default all that are heard at first are taken.
        may_grow: Whether boards that appear later become further receivers.
    """

    def __init__(self, name: str, count: int | None, *, may_grow: bool) -> None:
        self._name, self._count, self._may_grow = name, count, may_grow and count is None
        self.senders: list[Sender] = []
        """Of each receiver."""
        self.too_few: list[Sender] = []
        """The boards that were last heard, while they are fewer than needed."""
        self.passed_over: set[Sender] = set()
        """Boards that found no place. They may stand in another room, so they never get one later."""
        self.unplaced: set[Sender] = set()
        """Boards that could be either of several that fell silent. They wait for that to become clear."""
        self.has_heard = False
        self._replaced: dict[Sender, int] = {}
        """The place that each board had before another took it."""
        self._heard: dict[int, float] = {}
        """When each receiver's latest packets arrived."""
        self._waiting: list[Packets] = []
        self._first_waiting = math.inf
        self._openings: dict[Sender, bytes] = {}
        """What each TCP connection sent before its first frames, such as a table's header."""

    def sort(self, packets: Packets) -> Iterator[tuple[int, Packets]]:
        """The packets that are ready, each with the number of its receiver."""
        ready = [packets]
        if packets.sender and packets.sender not in self.senders and packets.sender not in self.passed_over:
            self._waiting.append(self._with_opening(ready.pop()))
            self._first_waiting, self.has_heard = min(self._first_waiting, packets.arrived), True
        if packets.arrived - self._first_waiting > _GATHER_S or len(self._waiting) == _MOST_WAITING:
            ready += self._settle()
        for each in ready:
            if each.sender in self.senders:
                self._heard[number := self.senders.index(each.sender)] = each.arrived
                yield number, each

    def _with_opening(self, packets: Packets) -> Packets:
        if packets.sender and isinstance(packets.data, bytes):
            return packets._replace(data=self._openings.pop(packets.sender, b"") + packets.data)
        return packets

    def _settle(self) -> list[Packets]:
        """Decide on the senders that wait, and give their packets."""
        waiting, self._waiting, self._first_waiting = self._waiting, [], math.inf
        senders = sorted({each.sender for each in waiting if each.sender}, key=_sort_key)
        sent = {sender: [each for each in waiting if each.sender == sender] for sender in senders}
        frames = {sender: _frames(sent[sender]) for sender in senders}
        boards = [sender for sender in senders if frames[sender] >= _STEADY_FRAMES]
        if not self.senders:
            self._start(boards or [sender for sender in senders if frames[sender] > 1])
        elif len(boards) <= MOST_BOARDS:  # A crowd of new ones is a flood.
            self._admit({board: sent[board][0].arrived for board in boards})
        for sender in (each for each in senders if each not in self.senders and not frames[each]):
            opening = b"".join(each.data for each in sent[sender] if isinstance(each.data, bytes))
            if 0 < len(opening) <= CHUNK and len(self._openings) < MOST_BOARDS:
                self._openings[sender] = opening
        return waiting

    def _start(self, boards: list[Sender]) -> None:
        most = self._count or MOST_BOARDS
        if len(boards) > most:
            first = boards[0]
            is_node_unique = first.node is not None and [each.node for each in boards].count(first.node) == 1
            choice = f"{self._name}?board={first.node if is_node_unique else first.address}"
            raise DorfError(
                f"{len(boards)} boards send to it ({listed(boards)}), and {most} can be used. "
                f"Choose each by its number or address, as in '{choice}'"
            )
        is_enough = len(boards) >= (self._count or 1)
        self.senders, self.too_few = (boards, []) if is_enough else ([], boards)

    def _admit(self, first_heard: dict[Sender, float]) -> None:
        """A board that comes back with a new address takes its old place, if that is clear."""
        self.unplaced = set()
        for board, first in first_heard.items():
            vacant = [
                number
                for number, old in enumerate(self.senders)
                if old.node == board.node
                and old not in first_heard
                and self._heard[number] < first + _OVERLAP_S
            ]
            is_clear = len(vacant) == [other.node for other in first_heard].count(board.node) == 1
            if board in self._replaced and not self._may_grow:  # The old address is back.
                self.passed_over.add(self.senders[number := self._replaced.pop(board)])
                self.senders[number] = board
            # The order of receivers matters to a model, and not to a monitor.
            elif is_clear or (vacant and self._may_grow):
                if len(self._replaced) < _MOST_PASSED_OVER:
                    self._replaced[self.senders[vacant[0]]] = vacant[0]
                self.senders[vacant[0]] = board
            elif vacant:
                self.unplaced.add(board)
            elif self._may_grow and len(self.senders) < MOST_BOARDS:
                self.senders.append(board)
            elif len(self.passed_over) < _MOST_PASSED_OVER:
                self.passed_over.add(board)


def listed(boards: Iterable[Sender]) -> str:
    return ", ".join(map(str, sorted(boards, key=_sort_key)[:MOST_BOARDS]))


def _sort_key(board: Sender) -> tuple[int, bytes]:
    return board.node or 0, ip_address(board.address).packed


def _frames(sent: list[Packets]) -> int:
    stream = Stream()
    try:
        captures = [*(stream.feed(packets.data) for packets in sent), *iter(stream.flush, None)]
    except AmbiguousError:
        return _STEADY_FRAMES  # A table that needs an option is left to its feed, which has the user's.
    except DorfError:
        return 0
    return sum(capture.csi.shape[-1] for capture in captures if capture)
