"""scattered.py INPUTS SAMPLES: writes input000 and so on, which overlap in time.

Each sample has an address of its own, which is also its period, and whose lowest byte is its pid.
"""
import struct
import sys


def record(kind, body):
    return struct.pack("IHH", kind, 2, 8 + len(body)) + body


inputs, samples = map(int, sys.argv[1:])
for number in range(inputs):
    pid = number + 1
    start = 10**9 + number % 7 * 20000
    with open(f"input{number:03}", "wb") as out:
        out.write(b"PERFILE2" + struct.pack("Q", 16))
        out.write(record(64, struct.pack("II4Q24x", 1, 64, 0, 1, 0x107, 0)))  # IP TID TIME PERIOD
        out.write(record(1, struct.pack("2I3Q16s", pid, pid, 0, 2**32, 0, b"/absent/%d" % pid)))
        for step in range(1, samples + 1):
            ip = step << 8 | pid
            out.write(record(9, struct.pack("Q2I2Q", ip, pid, pid, start + step * 1000, ip)))
