"""later_stream.py write|read: a stream with parts and a sideband kind that pfx does not know.

Each table's first entry is unused, so that a stage has to change the ids of the others.
"""
import struct
import sys

HOST, EVENT, STRING, THREAD, _, _, SITE, LOCATION, SAMPLES, SIDEBAND, *_, END = range(1, 15)
SIDEBAND_HEAD = struct.Struct("<HHQII44xxI")  # with an empty name, and the size of its data


def record(kind, body):
    return struct.pack("<II", kind, len(body)) + body


def write():
    two = struct.pack("<I", 2)
    parts = {30: b"plain", 48: two, 54: two, 60: two, 200: b"high", 201: b"higher"}
    body = b"".join(struct.pack("<I", len(part) << 8 | n) + part for n, part in parts.items())
    attr = struct.pack("<IIQQQ", 1, 64, 0, 1, 0x107).ljust(64, b"\0")
    sys.stdout.buffer.writelines([
        b"PFXSTRM\n\1\0\0\0",
        record(HOST, struct.pack("<I", 1) + bytes(48)),
        record(EVENT, struct.pack("<II2sI", 1, 1, b"e", 64) + attr + bytes(8)),
        *(record(STRING, text) for text in (b"first", b"second")),
        *(record(THREAD, struct.pack("<IiiI", 1, tid, tid, 2)) for tid in (11, 22)),
        record(SITE, bytes(35)),
        *(record(LOCATION, struct.pack("<QIB", address, 1, 2)) for address in (0x1000, 0x2000)),
        record(SIDEBAND, SIDEBAND_HEAD.pack(99, 0, 1, 1, 2, 0) + b"tail"),
        record(SAMPLES, struct.pack("<IIIHhQQ", 32 + len(body), 2, 2, 1, 0, 2, 1) + body),
        record(END, b""),
    ])


def print_parts(parts, tables):
    while parts:
        size, number = divmod(struct.unpack_from("<I", parts)[0], 256)
        value, parts = parts[4:4 + size], parts[4 + size:]
        index = int.from_bytes(value, "little") - 1
        if number == 48:
            print(number, hex(struct.unpack_from("<Q", tables[LOCATION][index])[0]))
        elif number == 60:
            print(number, struct.unpack_from("<8xi", tables[THREAD][index])[0])
        else:
            print(number, (tables[STRING][index] if number == 54 else value).decode())


def read():
    data, tables = sys.stdin.buffer.read()[12:], {}
    while data:
        kind, size = struct.unpack_from("<II", data)
        body, data = data[8:8 + size], data[8 + size:]
        tables.setdefault(kind, []).append(body)
        if kind == SIDEBAND:
            print("sideband", body[0], body[SIDEBAND_HEAD.size:].decode())
        elif kind == SAMPLES:
            print_parts(body[32:], tables)


{"write": write, "read": read}[sys.argv[1]]()
