"""make_stream.py [FORMAT]: writes a sample stream of version 1 with exactly known contents.

Each line of input is a sample: SECONDS EVENT COMM PERIOD STACK [PAYLOAD]. The stack is outermost
first, joined by semicolons, and a frame is NAME or NAME@MODULE. The payload is in hexadecimal, for
the event "test:point", whose format is in the file FORMAT. A line with only an EVENT declares it
before its first sample. The host's wall clock starts in 2001.
"""
import struct
import sys

HOST, EVENT, STRING, THREAD, MODULE, SYMBOL, SITE, LOCATION, SAMPLES, END = *range(1, 10), 14
SOFTWARE = {b"cpu-clock": 0, b"page-faults": 2, b"offcpu-time": 3, b"runqueue-time": 3}
ids, counts = {}, [0] * SAMPLES
write = sys.stdout.buffer.write


def record(kind, body):
    write(struct.pack("<II", kind, len(body)) + body)


def define(kind, body):
    if (kind, body) not in ids:
        counts[kind] += 1
        ids[kind, body] = counts[kind]
        record(kind, struct.pack("<I", counts[kind]) + body if kind == EVENT else body)
    return ids[kind, body]


def event(name):
    is_point = name == b"test:point"
    kind, config = (2, 1) if is_point else (1, SOFTWARE[name]) if name in SOFTWARE else (0, 0)
    attr = struct.pack("<IIQQQ", kind, 64, config, 1, 0x527 if is_point else 0x127).ljust(64, b"\0")
    trace = b"test\0" + open(sys.argv[1], "rb").read() if is_point else b"\0"
    return define(EVENT, struct.pack("<I", 1) + name + b"\0" + struct.pack("<I", 64) + attr
                  + bytes(6) + trace + b"\0")


def location(frame):
    name, _, path = frame.partition(b"@")
    path = (path or b"/bin/app") + b"\0"
    module = define(MODULE, struct.pack("<IB", 1, 0) + path + path + bytes(48))
    start = 16 * define(STRING, name)
    symbol = define(SYMBOL, struct.pack("<IQQB", start // 16, start, start + 16, 1))
    site = define(SITE, struct.pack("<IIQQBIIH", module, symbol, start, 0, 4, 0, 0, 0))
    return define(LOCATION, struct.pack("<QIB", start, site, 2))


def part(number, body):
    return struct.pack("<I", len(body) << 8 | number) + body


write(b"PFXSTRM\n\1\0\0\0")
record(HOST, struct.pack("<IIqqQ", 1, 4, 10**18, 0, 0) + b"here\0" + bytes(19))
for line in sys.stdin.buffer:
    if len(line.split()) == 1:
        event(line.strip())
        continue
    seconds, name, comm, period, stack, *payload = line.split()
    number, frames = event(name), [location(frame) for frame in stack.split(b";")[::-1]]
    tid = define(STRING, comm)
    thread = define(THREAD, struct.pack("<IiiI", 1, 1, tid, tid))
    parts = part(0, struct.pack(f"<{len(frames)}I", *frames))
    parts += b"".join(part(22, bytes.fromhex(text.decode())) for text in payload)
    record(SAMPLES, struct.pack("<IIIHhQQ", 32 + len(parts), thread, frames[0], number, 0,
                                round(float(seconds) * 1e9), int(period)) + parts)
record(END, b"")
