"""churn.py COUNT: a raw stream of so many short processes, which share no name, file or address."""
import struct
import sys

MMAP, COMM, EXIT, FORK, SAMPLE, ATTR, ROUND = 1, 3, 4, 7, 9, 64, 68
USER, EXEC, IN_USER = 2, 1 << 13, 2**64 - 512
IP_TID_TIME_CALLCHAIN, MMAP_COMM_ID_ALL = 0x27, 1 << 8 | 1 << 9 | 1 << 18
write = sys.stdout.buffer.write


def record(kind, misc, body):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


attr = struct.pack("<II5Q80xQ", 1, 128, 0, 1000, IP_TID_TIME_CALLCHAIN, 0, MMAP_COMM_ID_ALL, 7)
write(b"PERFILE2" + struct.pack("<Q", 16) + record(ATTR, 0, attr))
for pid in range(10**7, 10**7 + int(sys.argv[1])):
    start, trailer = pid << 16, struct.pack("<IIQ", pid, pid, pid * 1000)
    task = struct.pack("<4IQ", pid, 1, pid, 1, pid * 1000) + trailer
    mapping = struct.pack("<II3Q24s", pid, pid, start, 4096, 0, b"/absent/%d" % pid)
    sample = struct.pack("<Q16s4Q", start, trailer, 3, IN_USER, start, start + 9)
    write(record(FORK, 0, task)
          + record(COMM, EXEC, struct.pack("<II16s", pid, pid, b"%d" % pid) + trailer)
          + record(MMAP, USER, mapping + trailer)
          + record(SAMPLE, USER, sample)
          + record(EXIT, 0, task)
          + (b"" if pid % 100 else record(ROUND, 0, b"")))
