"""forge_loop.py BINARY FUNCTION: a recording with branch stacks, of that function's loop.

The binary is for x86-64 and has no PIE. There are 50 samples, each with 8 turns of the loop.
"""
import os
import re
import struct
import subprocess
import sys

binary, function = os.path.abspath(sys.argv[1]), sys.argv[2]
code = subprocess.check_output(["objdump", f"--disassemble={function}", binary], text=True)
jumps = [(int(at, 16), int(to, 16)) for at, to in re.findall(r"(\w+):\t.*\tj\w+ +(\w+) <", code)]
source, target = next((at, to) for at, to in jumps if to < at)
segments = subprocess.check_output(["readelf", "-lW", binary], text=True)
offset, start = (int(n, 16) for n in re.search(r"LOAD +(\w+) (\w+) .* R E", segments).groups())
PID, IP_TID_TIME_BRANCHES, MMAP_COMM_IDS_MMAP2 = 100, 0x807, 1 << 8 | 1 << 9 | 1 << 18 | 1 << 23


def record(kind, body):
    return struct.pack("<IHH", kind, 2, 8 + len(body)) + body


def sideband(kind, fields, name):
    name = name.encode() + bytes(8 - len(name) % 8)
    task = struct.pack("<II", PID, PID)
    return record(kind, task + fields + name + task + struct.pack("<Q", 1))


attr = struct.pack("<II5Q24xQ", 0, 128, 0, 1000, IP_TID_TIME_BRANCHES, 0, MMAP_COMM_IDS_MMAP2, 9)
data = sideband(3, b"", os.path.basename(binary))
data += sideband(10, struct.pack("<3Q24xII", start, 0x1000, offset, 5, 2), binary)
for n in range(50):
    data += record(9, struct.pack("<QIIQQ", target, PID, PID, 1000 + n, 8)
                   + struct.pack("<3Q", source, target, 2) * 8)
# The header, the attribute with its empty list of ids, and the records.
sys.stdout.buffer.write(struct.pack("<8s6Q48x", b"PERFILE2", 104, 144, 104, 144, 248, len(data))
                        + attr.ljust(144, b"\0") + data)
