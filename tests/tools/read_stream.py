"""A reader of the sample stream that follows pfx-stream(5), and shares nothing with pfx."""
import struct
import sys

data = sys.stdin.buffer.read()
assert data[:12] == b"PFXSTRM\n\1\0\0\0"
STRING, THREAD, MODULE, SYMBOL, SITE, LOCATION, SAMPLES, RESET, END = 3, 4, 5, 6, 7, 8, 9, 13, 14
tables = {}


def entry(table, number, layout):
    return struct.unpack_from("<" + layout, tables[table][number - 1])


def string(number):
    return tables[STRING][number - 1].decode() if number else "[unknown]"


def place(location):
    """The address, the module's name, and the functions there from the outermost on."""
    address, site = entry(LOCATION, location, "QI")
    module, symbol, *_, count = entry(SITE, site, "IIQQBIIH")
    inlined = entry(SITE, site, f"35x{3 * count}I")[::3]
    names = [entry(SYMBOL, symbol, "I")[0] if symbol else 0, *inlined[::-1]]
    dso = tables[MODULE][module - 1][5:].split(b"\0")[0].decode() if module else "[unknown]"
    return address, dso, [string(name) for name in names]


def print_samples(body):
    while body:
        size, thread, location, _, _, time, period = struct.unpack_from("<IIIHhQQ", body)
        parts, body, chain = body[32:size], body[size:], []
        while parts:
            length, part = divmod(struct.unpack_from("<I", parts)[0], 256)
            for (frame,) in struct.iter_unpack("<I", parts[4:4 + length] if part == 0 else b""):
                chain = place(frame)[2] + chain
            parts = parts[4 + length:]
        _, _, tid, name = entry(THREAD, thread, "IiiI")
        address, dso, names = place(location)
        print(string(name), tid, "%d.%09d" % divmod(time, 10**9), period, hex(address), names[0],
              dso, ";".join(chain), sep="\t")


at, kind = 12, 0
while kind != END:
    kind, size = struct.unpack_from("<II", data, at)
    body, at = data[at + 8:at + 8 + size], at + 8 + size
    if STRING <= kind <= LOCATION:
        tables.setdefault(kind, []).append(body)
    elif kind == SAMPLES:
        print_samples(body)
    elif kind == RESET:
        tables.clear()
sys.exit(body.decode() or 0)
