"""Runs a Python script that was written for perf script -s. pfx-fmt starts it; see script.c."""

from __future__ import annotations

import collections
import functools
import gc
import os
import re
import signal
import struct
import sys
import types
from typing import TYPE_CHECKING, Any, Callable, cast

STREAM, READER, ANSWERS = 3, 5, 6  # descriptors
FACT = 32768  # the type of the records that script_facts.h describes
SIDEBAND_MAP, SIDEBAND_SWITCH, SIDEBAND_SWITCH_CPU = 1, 5, 6
SIDEBAND_THROTTLE, SIDEBAND_UNTHROTTLE = 9, 10
WEIGHT_STRUCT = 1 << 24
UNKNOWN = 2**64 - 1

if TYPE_CHECKING:
    import pfx
else:
    pfx = sys.modules["pfx"] = types.ModuleType("pfx")
    with open(READER, "rb") as source:
        exec(compile(source.read(), "pfx.py", "exec"), vars(pfx))

Dict = dict[str, Any]
Caller = Callable[[bytes, int], None]  # takes a batch, and where a sample is in it
Shape = tuple[int, ...]
SHAPE = struct.Struct("<I8xH18xI")  # of a sample: its size, its event, and its first part's word

# For the usual sample of a tracepoint, whose fields are numbers or arrays of a fixed size.
QUICK_CALLER = """
def call(batch, at):
    thread, cpu, time, word, {names} = unpack(batch, at)
    if word != payload_word:
        return general(batch, at)
    comm = reader.threads[thread][0]
    handler(name, context, cpu, time // 10**9, time % 10**9, v0, comm, [], {values})
"""


def number_in(parts: dict[int, bytes], part: int, otherwise: int = 0) -> int:
    return int.from_bytes(parts[part], "little") if part in parts else otherwise


def call_fields(event: pfx.Event, period: int, payload: bytes) -> dict[str, Any]:
    names = ("syscall", "errno") if event.name == "syscall" else ()
    strings = {f.name: f.value_in(payload) for f in event.fields if f.name in names}
    return {"duration": period, **strings}


def words_in(parts: dict[int, bytes], part: int) -> tuple[int, ...]:
    data = parts.get(part, b"")
    return struct.unpack_from(f"<{len(data) // 8}Q", data)


def array_value(field: pfx.Field, payload: bytes) -> str | bytearray:
    """perf gives text as a string, and any other array as its bytes."""
    data = field.bytes_in(payload)
    if data[-1:] == b"\0" and field.flags & pfx.MAY_BE_TEXT:
        text = data[: data.index(0)]
        if not re.search(rb"[^\t-\r -~]", text):
            return text.decode()
    return bytearray(data)


class Context:
    """The sample that is being handled, for the helpers of perf_trace_context."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner

    def common(self, name: str) -> object:
        batch, at = self.runner.batch, self.runner.at
        size, _, _, event, *_ = pfx.SAMPLE_HEAD.unpack_from(batch, at)
        payload = pfx.parts_of(batch, at, at + size).get(pfx.PAYLOAD, b"")
        fields = [field for field in self.runner.reader.events[event].fields if field.name == name]
        return fields[0].value_in(payload) if fields else -1

    def source_line(self) -> tuple[str | None, int]:
        location = pfx.SAMPLE_HEAD.unpack_from(self.runner.batch, self.runner.at)[2]
        _, file, line = self.runner.reader.locations[location].site.functions[0]
        return file, line


def context_module() -> types.ModuleType:
    module = types.ModuleType("perf_trace_context")
    vars(module).update(
        common_pc=lambda context: context.common("common_preempt_count"),
        common_flags=lambda context: context.common("common_flags"),
        common_lock_depth=lambda context: context.common("common_lock_depth"),
        perf_sample_srcline=lambda context: context.source_line(),
        # pfx-fmt opens no binary or source file, and decodes no hardware trace.
        perf_sample_srccode=lambda context: (*context.source_line(), None),
        perf_sample_insn=lambda context: None,
        perf_set_itrace_options=lambda context, options: -1,
    )
    return module


class Dictionaries:
    """Makes the dictionaries that perf gives a script. Each call gets its own, to change."""

    def __init__(self, reader: pfx.Reader) -> None:
        self.reader = reader
        self.places: dict[int, Dict] = {}
        self.frames: dict[int, list[tuple[Dict, Dict | None]]] = {}  # each with its "sym"
        self.mappings: dict[str, collections.deque[tuple[range, int]]] = {}
        self.registers: dict[tuple[int, str], list[str]] = {}
        self.data_sources: dict[int, str] = {}
        self.usual_source = 0
        keys = "pid tid cpu ip time period phys_addr addr values weight ins_lat transaction"
        self.usual_sample: Dict = {
            "id": UNKNOWN,
            "stream_id": UNKNOWN,
            **dict.fromkeys(keys.split(), 0),
            "datasrc": 0,
            "datasrc_decode": None,
            "cpumode": 0,
        }

    def add_mapping(self, name: str, mapping: range, offset: int) -> None:
        """Keeps the latest mappings of the files that were mapped last, so as to stay bounded."""
        known = self.mappings.pop(name, None) or collections.deque(maxlen=4096)
        known.appendleft((mapping, offset))
        self.mappings[name] = known
        if len(self.mappings) > 65536:
            del self.mappings[next(iter(self.mappings))]

    def mapping_of(self, name: str, address: int, offset: int) -> range:
        """Many processes may map one file, each at an address of its own."""
        for mapping, first_offset in self.mappings.get(name, ()):
            if address in mapping and offset in (address, address - mapping.start + first_offset):
                return mapping
        return range(0)

    def place(self, number: int) -> Dict:
        address, (module, symbol, offset, _), _ = self.reader.locations[number]
        place = self.places[number] = {}
        if module:
            mapping = self.mapping_of(module.name, address, offset)
            place.update(
                dso=module.name,
                dso_bid=module.build_id,
                dso_map_start=mapping.start,
                dso_map_end=mapping.stop,
            )
        if symbol:
            place.update(symbol=symbol.name, symoff=offset - symbol.start)
        return place

    def frames_at(self, number: int) -> list[tuple[Dict, Dict | None]]:
        address, (module, symbol, offset, functions), _ = self.reader.locations[number]
        frames = self.frames[number] = []
        for name, file, line in functions:
            frame: Dict = {"ip": address}
            if symbol:
                frame["sym"] = {
                    "start": symbol.start,
                    "end": symbol.end,
                    "binding": symbol.binding,
                    "name": name,
                }
                frame["sym_off"] = offset - symbol.start
            if symbol and file:
                frame["sym_srcline"] = f"{os.path.basename(file)}:{line}"
            if module:
                frame["dso"] = module.name
            frames.append((frame, frame.get("sym")))
        return frames

    def callchain(self, part: bytes) -> list[Dict]:
        known, chain = self.frames, []
        for each in pfx.ids_of(part):
            for frame, symbol in known.get(each) or self.frames_at(each):
                frame = frame.copy()
                if symbol:
                    frame["sym"] = symbol.copy()
                chain.append(frame)
        return chain

    def add_branches(self, result: Dict, parts: dict[int, bytes]) -> None:
        words, ends = words_in(parts, pfx.BRANCHES), pfx.ids_of(
            parts.get(pfx.BRANCH_LOCATIONS, b"")
        )
        for flags, pair in zip(words[2::3], zip(ends[::2], ends[1::2])):
            mispred, predicted, in_tx, abort = (bool(flags >> bit & 1) for bit in range(4))
            branch: Dict = dict(
                mispred=mispred,
                predicted=predicted,
                in_tx=in_tx,
                abort=abort,
                cycles=flags >> 4 & 0xFFFF,
            )
            named = dict(
                pred="P" if predicted else "M" if mispred else "-",
                in_tx="-X"[in_tx],
                abort="-A"[abort],
            )
            for key, end in zip(("from", "to"), pair):
                place = self.places.get(end) or self.place(end)
                branch[key] = self.reader.locations[end].address
                branch[f"{key}_dsoname"] = place.get("dso", "[unknown]")
                named[key] = (
                    f"{place['symbol']}+{place['symoff']:#x}" if "symbol" in place else "[unknown]"
                )
            result["brstack"].append(branch)
            result["brstacksym"].append(named)

    @staticmethod
    def add_counters(sample: Dict, words: list[int], read_format: int) -> None:
        enabled, running, has_id, is_group, has_lost = (read_format >> bit & 1 for bit in range(5))
        first = words.pop(0)
        for key in ["time_enabled"] * enabled + ["time_running"] * running:
            sample[key] = words.pop(0)
        words = words if is_group else [first, *words]
        counters = zip(*[iter(words)] * (1 + has_id + has_lost))
        sample["values"] = [
            (counter[1] if has_id else 0, counter[0], *counter[1 + has_id :])
            for counter in counters
        ]

    def add_details(self, result: Dict, event: int, parts: dict[int, bytes]) -> None:
        """Adds what only some events record."""
        sample = result["sample"]
        sample_type, read_format = struct.unpack_from("<QQ", result["attr"], 24)
        weight, source = number_in(parts, pfx.WEIGHT), number_in(
            parts, pfx.DATA_SOURCE, self.usual_source
        )
        is_split = sample_type & WEIGHT_STRUCT
        sample.update(
            stream_id=number_in(parts, pfx.STREAM_ID, UNKNOWN),
            phys_addr=number_in(parts, pfx.PHYSICAL_ADDRESS),
            addr=number_in(parts, pfx.ADDRESS),
            transaction=number_in(parts, pfx.TRANSACTION),
            weight=weight & 0xFFFFFFFF if is_split else weight,
            ins_lat=weight >> 32 & 0xFFFF if is_split else 0,
            datasrc=source,
            datasrc_decode=self.data_sources[source],
        )
        if pfx.READ in parts:
            self.add_counters(sample, list(words_in(parts, pfx.READ)), read_format)
        for location in pfx.ids_of(parts.get(pfx.ADDRESS_LOCATION, b"")):
            sample["addr_correlates_sym"] = True
            sample.update(
                {
                    f"addr_{key}": value
                    for key, value in (self.places.get(location) or self.place(location)).items()
                }
            )
        for key, part in (("iregs", pfx.INTR_REGS), ("uregs", pfx.USER_REGS)):
            values = zip(self.registers[event, key], words_in(parts, part)[1:])
            result[key] = "".join(f"{name:>5}:{value:#x} " for name, value in values)
        self.add_branches(result, parts)

    USUAL_PARTS = {pfx.FRAMES, pfx.ID, pfx.PAYLOAD, pfx.MISC, pfx.TRUNCATION, pfx.TRACE_LOCATIONS}

    def use_source(self, source: int) -> None:
        """Sets the data source of the samples that record none."""
        self.usual_source = source
        self.usual_sample.update(datasrc=source, datasrc_decode=self.data_sources[source])

    def sample(self, head: tuple[int, ...], parts: dict[int, bytes], callchain: list[Dict]) -> Dict:
        _, thread, location, number, cpu, time, period = head
        reader = self.reader
        event = reader.events[number]
        sample = self.usual_sample.copy()  # which is far quicker than making it anew
        comm, sample["pid"], sample["tid"] = reader.threads[thread]
        sample["ip"], _, sample["cpumode"] = reader.locations[location]
        sample["cpu"], sample["time"], sample["period"] = cpu, time, period
        if pfx.ID in parts:
            sample["id"] = number_in(parts, pfx.ID)
        result = {
            "ev_name": event.name,
            "attr": event.attr,
            "raw_buf": parts.get(pfx.PAYLOAD, b""),
            "comm": comm,
            "callchain": callchain,
            "brstack": [],
            "brstacksym": [],
            "iregs": "",
            "uregs": "",
            "sample": sample,
            **(self.places.get(location) or self.place(location)),
        }
        sample["values"] = [(0, 0)]
        if not self.USUAL_PARTS.issuperset(parts):
            self.add_details(result, number, parts)
        if event.has_durations:
            result.update(call_fields(event, period, parts.get(pfx.PAYLOAD, b"")))
        return result


class Tracepoint:
    """How to call the handler of one tracepoint."""

    def __init__(self, event: pfx.Event, script: Dict) -> None:
        self.name = f"{event.system}__{event.tracepoint}"
        words = (
            re.sub(r"\W|^(?=\d)", "_", word, flags=re.ASCII)
            for word in (event.system, event.tracepoint)
        )
        own = script.get("__".join(words))
        self.handler: Any = own or script.get("trace_unhandled")
        self.is_unhandled = not own
        self.fields = [field for field in event.fields if not field.flags & pfx.COMMON]
        self.arrays = [(at, f) for at, f in enumerate(self.fields, 1) if f.kind != pfx.NUMBER]
        code = getattr(self.handler, "__code__", None)
        self.wants_sample = bool(code and code.co_argcount == (9 + len(self.fields) if own else 4))

        # One call unpacks the pid and every number.
        layout, end = ">" if event.host.is_big_endian else "<", 0
        pid = [field for field in event.fields if field.name == "common_pid"]
        for field in pid + self.fields:
            layout += f"{max(field.offset - end, 0)}x"
            if field.kind == pfx.NUMBER:
                letter = {1: "B", 2: "H", 4: "I", 8: "Q"}[field.size]
                layout += letter.lower() if field.flags & pfx.SIGNED else letter
            else:
                layout += f"{field.size}s"
            end = max(field.offset, end) + field.size
        self.layout, self.unpack, self.size = layout, struct.Struct(layout).unpack_from, end
        has_text = any(f.flags & (pfx.MAY_BE_TEXT | pfx.DYNAMIC) for _, f in self.arrays)
        is_odd = event.host.is_big_endian or len(pid) != 1
        self.is_plain = not (has_text or is_odd or self.wants_sample or self.is_unhandled)

    @functools.cached_property
    def quick_caller(self) -> types.CodeType:
        """With a variable for each field, a call costs half as much as with a list."""
        names = [f"v{index}" for index in range(1 + len(self.fields))]
        values = names.copy()
        for index, _ in self.arrays:
            values[index] = f"bytearray(v{index})"
        source = QUICK_CALLER.format(names=", ".join(names), values=", ".join(values[1:]))
        return cast(types.CodeType, compile(source, __file__, "exec"))

    def values(self, payload: bytes) -> list[Any]:
        values = list(self.unpack(payload.ljust(self.size, b"\0")))
        for index, field in self.arrays:
            values[index] = array_value(field, payload)
        return values


class Runner:
    def __init__(self, script: Dict) -> None:
        self.script = script
        self.reader = pfx.Reader(open(STREAM, "rb", buffering=1 << 20))
        self.dictionaries = Dictionaries(self.reader)
        self.context = Context(self)
        self.batch, self.at = b"", 0
        self.tracepoints: dict[int, Tracepoint] = {}  # by event
        self.callers: dict[Shape, Caller] = {}

    def call(self, name: str, *arguments: Any) -> None:
        if name in self.script:
            self.script[name](*arguments)

    def process_event(self, batch: bytes, at: int) -> None:
        head = pfx.SAMPLE_HEAD.unpack_from(batch, at)
        parts = pfx.parts_of(batch, at, at + head[0]) if head[0] > pfx.SAMPLE_HEAD.size else {}
        callchain = self.dictionaries.callchain(parts[pfx.FRAMES]) if pfx.FRAMES in parts else []
        self.script["process_event"](self.dictionaries.sample(head, parts, callchain))

    def tracepoint_caller(self, tracepoint: Tracepoint) -> Caller:
        name, context, reader = tracepoint.name, self.context, self.reader
        handler, names = tracepoint.handler, [field.name for field in tracepoint.fields]

        def call(batch: bytes, at: int) -> None:
            size, thread, _, _, cpu, time, _ = head = pfx.SAMPLE_HEAD.unpack_from(batch, at)
            parts = pfx.parts_of(batch, at, at + size)
            pid, *values = tracepoint.values(parts.get(pfx.PAYLOAD, b""))
            callchain = (
                self.dictionaries.callchain(parts[pfx.FRAMES]) if pfx.FRAMES in parts else []
            )
            seconds, nanoseconds = divmod(time, 1_000_000_000)
            comm = reader.threads[thread][0]
            last = (
                [self.dictionaries.sample(head, parts, callchain)]
                if tracepoint.wants_sample
                else ()
            )
            if not tracepoint.is_unhandled:
                handler(
                    name, context, cpu, seconds, nanoseconds, pid, comm, callchain, *values, *last
                )
                return
            fields = dict(
                common_cpu=cpu,
                common_s=seconds,
                common_ns=nanoseconds,
                common_pid=pid,
                common_comm=comm,
            )
            handler(
                name,
                context,
                {**fields, "common_callchain": callchain, **dict(zip(names, values))},
                *last,
            )

        return call

    def caller_for(self, batch: bytes, at: int) -> Caller:
        """For all samples that have the shape of this one."""
        size, number, _ = SHAPE.unpack_from(batch, at)
        tracepoint = self.tracepoints.get(number)
        if not tracepoint:
            return self.process_event
        general, parts = self.tracepoint_caller(tracepoint), pfx.parts_of(batch, at, at + size)
        payload = parts.get(pfx.PAYLOAD, b"")
        if not tracepoint.is_plain or pfx.FRAMES in parts or len(payload) < tracepoint.size:
            return general
        before = sum(4 + len(value) for part, value in parts.items() if part < pfx.PAYLOAD)
        known = dict(
            unpack=struct.Struct(f"<4xI6xhQ{8 + before}xI{tracepoint.layout[1:]}").unpack_from,
            payload_word=len(payload) << 8 | pfx.PAYLOAD,
            general=general,
            reader=self.reader,
            handler=tracepoint.handler,
            name=tracepoint.name,
            context=self.context,
        )
        exec(tracepoint.quick_caller, known)
        return cast(Caller, known["call"])

    def take_event(self, number: int) -> None:
        event = self.reader.events[number]
        self.callers.clear()
        self.tracepoints.pop(number, None)
        is_wanted = "process_event" in self.script
        if event.fields:
            self.tracepoints[number] = Tracepoint(event, self.script)
            is_wanted = bool(self.tracepoints[number].handler)
        os.write(ANSWERS, bytes([is_wanted]))

    def take_batch(self, batch: bytes) -> None:
        at, end = 0, len(batch)
        self.batch = batch = batch + bytes(4)  # The last sample may have no part.
        callers, shape_at = self.callers, SHAPE.unpack_from
        if len(callers) > 4096:
            callers.clear()
        while at < end:
            shape = shape_at(batch, at)
            try:
                caller = callers[shape]
            except KeyError:
                caller = callers[shape] = self.caller_for(batch, at)
            self.at = at
            caller(batch, at)
            at += shape[0]

    def take_sideband(self, body: pfx.Cursor) -> None:
        (
            kind,
            misc,
            time,
            _,
            thread,
            cpu,
            _,
            _,
            other_pid,
            other_tid,
            address,
            size,
            offset,
        ) = body.numbers("<HHQIIiiiiiQQQ")
        _, pid, tid = self.reader.threads[thread]
        if kind == SIDEBAND_MAP:
            name = re.sub(r"^(\[kernel.kallsyms]).*", r"\1", body.text())
            self.dictionaries.add_mapping(name, range(address, address + size), offset)
        elif kind in (SIDEBAND_SWITCH, SIDEBAND_SWITCH_CPU):
            other = (other_pid, other_tid) if kind == SIDEBAND_SWITCH_CPU else (-1, -1)
            is_out, is_preempted = bool(misc >> 13 & 1), misc >> 13 & 3 == 3
            self.call(
                "context_switch", time, cpu, pid, tid, *other, -1, is_out, is_preempted, 0, -1
            )
        elif kind in (SIDEBAND_THROTTLE, SIDEBAND_UNTHROTTLE):
            self.call(
                "throttle" if kind == SIDEBAND_THROTTLE else "unthrottle",
                time,
                address,
                offset,
                cpu,
                pid,
                tid,
            )

    def take_fact(self, kind: str, number: str, a: str, b: str, c: str) -> None:
        if kind == "registers":
            self.dictionaries.registers[int(number), a] = b.split()
        elif kind == "data_source":
            self.dictionaries.data_sources[int(a)] = b
            if c:
                self.dictionaries.use_source(int(a))
        else:
            event = self.reader.events[int(number)]
            more = (
                (int(b), c)
                if kind.endswith("value")
                else (b,)
                if kind == "define_flag_field"
                else ()
            )
            self.call(kind, f"{event.system}__{event.tracepoint}", a, *more)

    def run(self) -> None:
        self.call("trace_begin")
        for kind, body in self.reader.records():
            if kind == pfx.SAMPLES:
                self.take_batch(body)
            elif kind == pfx.EVENT:
                self.take_event(int.from_bytes(body[:4], "little"))
            elif kind == pfx.SIDEBAND:
                self.take_sideband(pfx.Cursor(body))
            elif kind == FACT:
                self.take_fact(*pfx.text_of(body).split("\0")[:5])
            elif kind == pfx.RESET:
                self.dictionaries.places.clear()
                self.dictionaries.frames.clear()
            elif kind == pfx.WATERMARK:
                sys.stdout.flush()
        self.call("trace_end")


def main() -> None:
    if sys.argv.pop(1) == "outlive":  # the first Ctrl-C, as pfx-fmt does
        signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, signal.SIG_DFL))
    elif signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    sys.stdout.reconfigure(errors="surrogateescape")  # type: ignore[attr-defined]
    for descriptor in STREAM, ANSWERS:  # or a program that the script starts keeps pfx-fmt waiting
        os.set_inheritable(descriptor, False)
    gc.set_threshold(10_000)  # or it keeps searching the growing tables, which have no cycles
    del sys.argv[0]
    sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))
    script = types.ModuleType("__main__")
    runner = Runner(vars(script))
    helpers = sys.modules["perf_trace_context"] = context_module()
    vars(helpers)["perf_script_context"] = vars(script)["perf_script_context"] = runner.context
    script.__file__ = sys.argv[0]
    sys.modules["runner"], sys.modules["__main__"] = sys.modules["__main__"], script
    try:
        with open(sys.argv[0], "rb") as file:
            exec(compile(file.read(), sys.argv[0], "exec"), vars(script))
        runner.run()
    except pfx.StreamError:
        sys.exit(1)  # pfx-fmt is gone
    except Exception as error:
        import traceback

        own = error.__traceback__
        while own and own.tb_frame.f_code.co_filename == __file__:
            own = own.tb_next
        traceback.print_exception(type(error), error, own)
        sys.exit(1)


main()
