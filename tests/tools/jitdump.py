"""jitdump.py PID ADDRESS TIME:NAME...: writes a jitdump that loads each name at one address."""
import struct
import sys

pid, address = int(sys.argv[1]), int(sys.argv[2], 0)
out = sys.stdout.buffer
out.write(struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, pid, 0, 0))
for index, entry in enumerate(sys.argv[3:]):
    time, name = entry.split(":")
    body = struct.pack("<2I4Q", pid, pid, address, address, 16, index)
    body += name.encode() + bytes(17)
    out.write(struct.pack("<2IQ", 0, 16 + len(body), int(time)) + body)
