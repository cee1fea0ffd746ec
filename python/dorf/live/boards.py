"""Which of the boards that send to one port is which receiver."""

import math
from collections.abc import Callable, Iterator
from ipaddress import ip_address

from dorf.errors import DorfError
from dorf.live.sources.base import Packets, Sender
from dorf.reading import Stream

_GATHER_S = 1.0
"""The packets of new senders wait this long, so that boards which are on together are numbered together."""
_MOST_WAITING = 1024
MOST_BOARDS = 16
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
        """Boards that came while all receivers were alive. They stand elsewhere, and never replace one."""
        self.has_heard = False
        self._waiting: list[Packets] = []
        self._first_waiting = math.inf

    def sort(self, packets: Packets, is_silent: Callable[[int], bool]) -> Iterator[tuple[int, Packets]]:
        """The packets that are ready, each with the number of its receiver."""
        if packets.sender in self.senders:
            yield self.senders.index(packets.sender), packets
        elif packets.sender and packets.sender not in self.passed_over:
            self._waiting.append(packets)
            self._first_waiting, self.has_heard = min(self._first_waiting, packets.arrived), True
        if packets.arrived - self._first_waiting > _GATHER_S or len(self._waiting) == _MOST_WAITING:
            waiting, self._waiting, self._first_waiting = self._waiting, [], math.inf
            boards = _with_frames(waiting)
            if self.senders:
                self._admit(boards, is_silent)
            else:
                self._start(boards)
            yield from (
                (self.senders.index(each.sender), each) for each in waiting if each.sender in self.senders
            )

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

    def _admit(self, boards: list[Sender], is_silent: Callable[[int], bool]) -> None:
        """A board that comes back with a new address takes its old place. A crowd of new ones is a flood."""
        if len(boards) > MOST_BOARDS:
            return
        for board in boards:
            places = [at for at, old in enumerate(self.senders) if old.node == board.node and is_silent(at)]
            places = [at for at in places if self.senders[at] not in boards]
            if len(places) == 1:
                self.senders[places[0]] = board
            elif self._may_grow and len(self.senders) < MOST_BOARDS:
                self.senders.append(board)
            elif len(self.passed_over) < _MOST_PASSED_OVER:
                self.passed_over.add(board)


def listed(boards: list[Sender]) -> str:
    return ", ".join(map(str, boards[:MOST_BOARDS]))


def _with_frames(waiting: list[Packets]) -> list[Sender]:
    """The senders whose packets hold more than a stray frame, in order."""
    senders = {each.sender for each in waiting if each.sender}
    boards = [
        sender for sender in senders if _frames([each for each in waiting if each.sender == sender]) > 1
    ]
    return sorted(boards, key=lambda board: (board.node or 0, ip_address(board.address).packed))


def _frames(sent: list[Packets]) -> int:
    stream = Stream()
    try:
        captures = [*(stream.feed(packets.data) for packets in sent), *iter(stream.flush, None)]
    except DorfError:
        return 0
    return sum(capture.csi.shape[-1] for capture in captures if capture)
