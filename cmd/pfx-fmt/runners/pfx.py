"""Reads pfx's sample stream, which pfx-stream(5) specifies.

    import pfx
    for sample in pfx.samples("perf.data"):
        print(sample.time, sample.comm, sample.sym, [frame.sym for frame in sample.callchain])
"""

from __future__ import annotations

import io
import os
import struct
import warnings
import zlib
from typing import IO, Any, Callable, Iterator, NamedTuple

MAGIC = b"PFXSTRM\n"
VERSION = 1
HEADER = MAGIC + struct.pack("<I", VERSION)
RECORD_MAX = 16 << 20
BLOCK_MAX = 32 << 20
PAYLOAD_MAX = 1 << 16

HOST, EVENT, STRING, THREAD, MODULE, SYMBOL, SITE, LOCATION = range(1, 9)
SAMPLES, SIDEBAND, TEXT, WATERMARK, RESET, END, CHECKSUM = range(9, 16)

# The parts of a sample that this module or the runner reads.
FRAMES, ADDRESS_LOCATION, BRANCH_LOCATIONS, TRACE_LOCATIONS = range(4)
MISC, TRUNCATION, ID, STREAM_ID, ADDRESS, WEIGHT = range(4, 10)
DATA_SOURCE, TRANSACTION, PHYSICAL_ADDRESS = range(10, 13)
BRANCHES, USER_REGS, INTR_REGS, READ = range(16, 20)
PAYLOAD = 22

SAMPLE_HEAD = struct.Struct("<IIIHhQQ")  # size, thread, location, event, cpu, time, period
SIDEBAND_HEAD = struct.Struct("<HH44xQ")  # kind, misc, size
LOST, LOST_SAMPLES, THROTTLE = range(7, 10)
FILTERED = 1 << 15  # in misc: perf's --filter dropped these samples on purpose
NO_TIME = 2**64 - 1
WORD = struct.Struct("<I")

# The kinds of a tracepoint's fields, and their flags.
NUMBER, TEXT_FIELD, ARRAY = range(3)
SIGNED, DYNAMIC, RELATIVE, COMMON, MAY_BE_TEXT = 1, 2, 4, 8, 16


class StreamError(Exception):
    """The stream is damaged, truncated or no sample stream. All before that has been delivered."""


class Frame(NamedTuple):
    """A function at an address. What is unknown is None."""

    ip: int
    sym: str | None
    symoff: int | None
    dso: str | None
    dsoff: int | None
    build_id: str | None
    inlined: bool
    file: str | None
    line: int | None


class Sample(NamedTuple):
    """One sample, with the names of pfx-fmt's jsonl. The time is in nanoseconds."""

    host: str
    time: int | None
    event: str
    comm: str
    pid: int
    tid: int
    cpu: int | None
    period: int
    ip: int
    sym: str | None
    symoff: int | None
    dso: str | None
    callchain: tuple[Frame, ...]
    trace: dict[str, Any] | None

    @property
    def duration(self) -> int | None:
        """Of a call that pfx-filter --durations has paired, in nanoseconds."""
        return self.period if isinstance(self, Call) else None

    @property
    def syscall(self) -> str | None:
        return self._syscall_field("syscall")

    @property
    def errno(self) -> str | None:
        """A name such as "ENOENT", or "" if the system call succeeded."""
        return self._syscall_field("errno")

    def _syscall_field(self, name: str) -> str | None:
        is_syscall = isinstance(self, Call) and self.event == "syscall"
        return self.trace.get(name) if is_syscall and self.trace else None


class Call(Sample):
    """A sample that stands for an entry and its exit."""

    __slots__ = ()


class Host(NamedTuple):
    name: str
    is_big_endian: bool
    record: bytes


class Thread(NamedTuple):
    comm: str
    pid: int
    tid: int


class Module(NamedTuple):
    name: str
    build_id: str


class Symbol(NamedTuple):
    name: str
    start: int
    end: int
    binding: int


class Site(NamedTuple):
    module: Module | None
    symbol: Symbol | None
    offset: int
    functions: tuple[tuple[str | None, str | None, int], ...]  # name, file, line; innermost first


class Location(NamedTuple):
    address: int
    site: Site
    mode: int


class Field(NamedTuple):
    """One field of a tracepoint."""

    name: str
    offset: int
    size: int
    kind: int
    item_size: int
    flags: int
    order: Any  # "little" or "big"

    def bytes_in(self, payload: bytes) -> bytes:
        start, size = self.offset, self.size or len(payload)
        if self.flags & DYNAMIC:
            place = int.from_bytes(payload[start : start + 4], self.order)
            start = (place & 0xFFFF) + (start + 4 if self.flags & RELATIVE else 0)
            size = place >> 16
        return payload[start : start + size]

    def value_in(self, payload: bytes) -> int | str | list[int]:
        data, step, signed = self.bytes_in(payload), self.item_size, bool(self.flags & SIGNED)
        if self.kind == NUMBER:
            return int.from_bytes(data, self.order, signed=signed)
        if self.kind == TEXT_FIELD:
            return text_of(data.partition(b"\0")[0])
        starts = range(0, len(data) - step + 1, step)
        return [int.from_bytes(data[at : at + step], self.order, signed=signed) for at in starts]


class Event(NamedTuple):
    name: str
    host: Host
    attr: bytes
    system: str  # of a tracepoint, and its own name
    tracepoint: str
    fields: tuple[Field, ...]
    has_durations: bool


def text_of(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


class Cursor:
    """Takes the values of a record one after another."""

    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def numbers(self, layout: str) -> tuple[int, ...]:
        values = struct.unpack_from(layout, self.data, self.at)
        self.at += struct.calcsize(layout)
        return values

    def text(self) -> str:
        start, self.at = self.at, self.data.index(0, self.at) + 1
        return text_of(self.data[start : self.at - 1])

    def blob(self) -> bytes:
        (size,) = self.numbers("<I")
        self.at += size
        return self.data[self.at - size : self.at]


def parts_of(batch: bytes, start: int, end: int) -> dict[int, bytes]:
    """The parts of the sample that lies from start to end, by their numbers."""
    parts = {}
    at = start + SAMPLE_HEAD.size
    while at < end:
        (word,) = WORD.unpack_from(batch, at)
        start, at = at + 4, at + 4 + (word >> 8)
        parts[word & 0xFF] = batch[start:at]
    return parts


def ids_of(part: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(part) // 4}I", part)


def _fields_of(body: Cursor, host: Host) -> Iterator[Field]:
    order = "big" if host.is_big_endian else "little"
    for _ in range(*body.numbers("<I")):
        name, (offset, size, kind, item_size, flags) = body.text(), body.numbers("<IIBBB")
        offset, size = min(offset, PAYLOAD_MAX), min(size, PAYLOAD_MAX)
        yield Field(name, offset, size, kind, item_size, flags, order)


def _completed(host: bytes, event: bytes) -> Event:
    """Has pfx-decode add the layout of the fields to an event record that pfx 0.1 wrote."""
    import io
    import subprocess

    first = WORD.pack(1)
    records = (HOST, first + host[4:]), (EVENT, first + first + event[8:]), (END, b"")
    stream = MAGIC + first
    stream += b"".join(struct.pack("<II", kind, len(body)) + body for kind, body in records)
    decoded = subprocess.run(["pfx-decode"], input=stream, stdout=subprocess.PIPE).stdout
    if decoded == stream:
        raise StreamError("pfx-decode is older than this module: upgrade it")
    reader = Reader(io.BytesIO(decoded))
    next(reader.records())
    return reader.events[1]


def _records_in(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """The type and body of each record. Only a record of samples is given even if truncated."""
    while len(head := file.read(8)) == 8:
        kind, size = struct.unpack("<II", head)
        if size > RECORD_MAX:
            raise StreamError(f"a record of {size} bytes is over the limit")
        body = file.read(size)
        if len(body) == size or kind == SAMPLES:
            yield kind, body


def _stream_records(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """The records after a header, up to the end record. A block is verified before it is read."""
    checksum = None
    for kind, body in _records_in(file):
        if kind == CHECKSUM:
            size, expected = struct.unpack_from("<II", body)
            if size > BLOCK_MAX:
                raise StreamError(f"a block of {size} bytes is over the limit")
            block = file.read(size)
            checksum = zlib.crc32(block, checksum or 0)
            if len(block) == size and checksum != expected:
                raise StreamError("damaged: a block fails its checksum")
            for kind, body in _records_in(io.BytesIO(block)):
                yield kind, body
            if len(block) < size:
                break
        elif checksum is None:
            yield kind, body
        else:
            raise StreamError("damaged: a record is outside the blocks that checksums cover")
        if kind == END:
            return
    raise StreamError("truncated: the stream has no end record")


def _checked_records(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """The records of one stream, or of several that follow one another."""
    if file.read(len(HEADER)) != HEADER:
        raise StreamError(f"not a sample stream of version {VERSION}")
    yield from _stream_records(file)
    while following := file.read(len(HEADER)):
        if following != HEADER:
            raise StreamError("damaged: something follows its end")
        yield from _stream_records(file)


class Reader:
    """Keeps a stream's tables, whose entry 0 stands for none, and hands on its other records."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.hosts: dict[int, Host] = {}
        self.events: dict[int, Event] = {}
        self._reset()

    def _reset(self) -> None:
        self.strings: list[str | None] = [None]
        self.threads = [Thread("", -1, -1)]
        self.modules: list[Module | None] = [None]
        self.symbols: list[Symbol | None] = [None]
        self.sites = [Site(None, None, 0, ((None, None, 0),))]
        self.locations = [Location(0, self.sites[0], 0)]

    def _add_host(self, body: Cursor) -> None:
        number, flags, *_ = body.numbers("<IIqqQ")
        self.hosts[number] = Host(body.text(), bool(flags & 1), body.data)

    def _add_event(self, body: Cursor) -> None:
        number, host = body.numbers("<II")
        name, attr = body.text(), body.blob()
        pmu, _, _ = body.text(), body.numbers("<I"), body.text()  # the last two are its group
        system, form = body.text(), body.text()
        if body.at < len(body.data):
            fields = tuple(_fields_of(body, self.hosts[host]))
        else:
            fields = _completed(self.hosts[host].record, body.data).fields if form else ()
        tracepoint = form.partition("\n")[0].partition(" ")[2]
        self.events[number] = Event(
            name, self.hosts[host], attr, system, tracepoint, fields, pmu == "durations"
        )

    def _add_string(self, body: Cursor) -> None:
        self.strings.append(text_of(body.data))

    def _add_thread(self, body: Cursor) -> None:
        _, pid, tid, name = body.numbers("<IiiI")
        self.threads.append(Thread(self.strings[name] or "", pid, tid))

    def _add_module(self, body: Cursor) -> None:
        body.numbers("<IB")
        name, _, _, recorded_id, _, found_id = (
            body.text(),
            body.text(),
            body.numbers("<Q"),
            body.blob(),
            body.numbers("<IIQQQ"),
            body.blob(),
        )
        self.modules.append(Module(name, (recorded_id or found_id).hex()))

    def _add_symbol(self, body: Cursor) -> None:
        name, start, end, binding = body.numbers("<IQQB")
        self.symbols.append(Symbol(self.strings[name] or "", start, end, binding))

    def _add_site(self, body: Cursor) -> None:
        module, number, offset, _, _, file, line, count = body.numbers("<IIQQBIIH")
        symbol = self.symbols[number]
        inlined = [body.numbers("<III") for _ in range(count)]
        functions = [(self.strings[name], self.strings[path], row) for name, path, row in inlined]
        functions.append((symbol.name if symbol else None, self.strings[file], line))
        self.sites.append(Site(self.modules[module], symbol, offset, tuple(functions)))

    def _add_location(self, body: Cursor) -> None:
        address, site, mode = struct.unpack_from("<QIB", body.data)
        self.locations.append(Location(address, self.sites[site], mode))

    def records(self) -> Iterator[tuple[int, bytes]]:
        """Gives the type and the body of each record that does not merely define something."""
        definers: dict[int, Callable[[Cursor], None]] = {
            HOST: self._add_host,
            EVENT: self._add_event,
            STRING: self._add_string,
            THREAD: self._add_thread,
            MODULE: self._add_module,
            SYMBOL: self._add_symbol,
            SITE: self._add_site,
            LOCATION: self._add_location,
        }
        for kind, body in _checked_records(self.file):
            if kind == END and body:
                raise StreamError(f"an earlier stage failed ({text_of(body)})")
            if kind == END:  # another stream may follow
                kind = RESET
            if kind == RESET:
                self._reset()
            if kind in definers:
                definers[kind](Cursor(body))
            if kind == EVENT or kind not in definers:
                yield kind, body


def _frames_of(location: Location) -> tuple[Frame, ...]:
    module, symbol, offset, functions = location.site
    return tuple(
        Frame(
            location.address,
            name,
            offset - symbol.start if symbol else None,
            module.name if module else None,
            offset if module else None,
            module and module.build_id or None,
            depth < len(functions),
            file,
            line if file else None,
        )
        for depth, (name, file, line) in enumerate(functions, 1)
    )


def _samples_in(batch: bytes, reader: Reader, frames: list[tuple[Frame, ...]]) -> Iterator[Sample]:
    frames.extend(map(_frames_of, reader.locations[len(frames) :]))
    at = 0
    while at + SAMPLE_HEAD.size <= len(batch):
        size, thread, location, number, cpu, time, period = SAMPLE_HEAD.unpack_from(batch, at)
        if size < SAMPLE_HEAD.size:
            raise StreamError("damaged: a sample is too short")
        if at + size > len(batch):
            return
        parts, event, place = (
            parts_of(batch, at, at + size),
            reader.events[number],
            frames[location][-1],
        )
        chain = tuple(frame for each in ids_of(parts.get(FRAMES, b"")) for frame in frames[each])
        comm, pid, tid = reader.threads[thread]
        trace = None
        if event.fields and PAYLOAD in parts:
            payload = parts[PAYLOAD]
            trace = {f.name: f.value_in(payload) for f in event.fields if not f.flags & COMMON}
        yield (Call if event.has_durations else Sample)(
            event.host.name,
            None if time == NO_TIME else time,
            event.name,
            comm,
            pid,
            tid,
            None if cpu < 0 else cpu,
            period,
            place.ip,
            place.sym,
            place.symoff,
            place.dso,
            chain,
            trace,
        )
        at += size


def _warn_of_losses(losses: dict[int, int]) -> None:
    """The last reader of a pipeline is the one to mention them."""
    if lost := max(losses[LOST], losses[LOST_SAMPLES]):
        warnings.warn(f"{lost} samples were lost while recording")
    if losses[THROTTLE]:
        warnings.warn(f"the kernel throttled sampling {losses[THROTTLE]} times")


def _read(file: IO[bytes]) -> Iterator[Sample]:
    reader = Reader(file)
    frames: list[tuple[Frame, ...]] = []  # by location
    losses = dict.fromkeys((LOST, LOST_SAMPLES, THROTTLE), 0)
    try:
        for kind, body in reader.records():
            if kind == SAMPLES:
                yield from _samples_in(body, reader, frames)
            elif kind == RESET:
                frames.clear()
            elif kind == SIDEBAND:
                what, misc, size = SIDEBAND_HEAD.unpack_from(body)
                if what in losses and not misc & FILTERED:
                    losses[what] += 1 if what == THROTTLE else size
    except (struct.error, LookupError, ValueError) as error:
        raise StreamError(f"damaged: {error}") from error
    _warn_of_losses(losses)


def samples(file: str | os.PathLike[str] | IO[bytes]) -> Iterator[Sample]:
    """The samples of an open, uncompressed sample stream, or of any recording at a path.

    A path that holds anything but such a stream is read through pfx-symbolize.
    """
    if not isinstance(file, (str, os.PathLike)):
        yield from _read(file)
        return
    if os.path.isfile(file):
        with open(file, "rb") as opened:
            if opened.read(len(MAGIC)) == MAGIC:
                opened.seek(0)
                yield from _read(opened)
                return
    import subprocess  # it takes longer to load than all of this module

    with subprocess.Popen(["pfx-symbolize", "-i", file], stdout=subprocess.PIPE) as process:
        assert process.stdout
        yield from _read(process.stdout)
