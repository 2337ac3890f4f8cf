"""Writes recordings that these machines cannot make: with every field, big-endian, and so on."""
import argparse
import struct
import subprocess
import sys

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--big-endian", action="store_true")
parser.add_argument("--pipe", action="store_true")
parser.add_argument("--attr-size", type=int, default=128)
parser.add_argument("--zstd", type=int, help="the type of the compressed records: 81 or 83")
parser.add_argument("--extra", type=int, help="add two empty records of this type")
parser.add_argument("--killed", action="store_true", help="leave the data size 0")
parser.add_argument("--lbr-stack", action="store_true", help="the branches are a call stack")
parser.add_argument("--deferred", choices=("whole", "lost"),
                    help="the user's frames follow in records of their own, or fail to")
parser.add_argument("--off-cpu", choices=("sums", "long-waits"),
                    help="the samples are those of perf record --off-cpu; needs --pipe")
parser.add_argument("--path", default="/absent/app", help="of the mapped file")
parser.add_argument("--base", type=lambda text: int(text, 0), default=0x400000)
parser.add_argument("--ip", type=lambda text: int(text, 0), default=0x401100)
parser.add_argument("--kernel-callers", nargs="+", default=[], type=lambda text: int(text, 0),
                    help="offsets in the kernel's image, innermost first")
parser.add_argument("--kallsyms", type=argparse.FileType(), default=[],
                    help="the recording carries these symbols of 256 bytes, as pfx-record's do")
parser.add_argument("--host", help="its name, in the pipe format")
parser.add_argument("--pid", type=int, default=100)
parser.add_argument("--samples", type=int, default=6)
args = parser.parse_args()

ORDER = ">" if args.big_endian else "<"
ID, KERNEL, MODULE = 7, 0xFFFFFFFF81000000, 0xFFFFFFFFC0000000
# All of the kernel's sample fields but READ, RAW, STACK_USER, AUX and the older WEIGHT.
SAMPLE_TYPE = 0x1FFFFFF & ~(1 << 4 | 1 << 10 | 1 << 13 | 1 << 14 | 1 << 20)
if args.off_cpu:  # IP, TID, TIME, ID, CPU, PERIOD, STREAM_ID, RAW and IDENTIFIER
    SAMPLE_TYPE = 0x107C7
IN_KERNEL, IN_USER, DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640


def pack(layout, *values):
    return struct.pack(ORDER + layout, *values)


def bits(*fields):
    """A word of bit fields, given as (place, width, value) on a little-endian machine."""
    return sum(value << (64 - at - width if args.big_endian else at) for at, width, value in fields)


def text(name):
    data = name.encode(errors="surrogateescape") + b"\0"
    return data + bytes(-len(data) % 8)


def record(kind, misc, body):
    return pack("IHH", kind, misc, 8 + len(body)) + body


def sideband(kind, misc, body, time):
    return record(kind, misc, body + pack("IIQQQIIQ", args.pid, args.pid, time, ID, ID, 1, 0, ID))


def mmap(pid, misc, start, size, offset, name):
    return sideband(1, misc, pack("iiQQQ", pid, max(pid, 0), start, size, offset) + text(name), 2)


def time_of(n):
    return 5 * 10**9 + n * 1234567


def user_frames(n):
    return [args.ip + n % 4, args.ip + 9]


def counted(words):
    return pack(f"{len(words) + 1}Q", len(words), *words)


def off_cpu_sample(n):
    """Of a second thread of the process. Only the payload says so."""
    pid, tid = args.pid, args.pid + 1
    payload = pack("2Q", pid << 32 | tid if args.off_cpu == "long-waits" else tid << 32 | pid,
                   1000 + n)
    payload += counted([IN_USER, *user_frames(n)]) + pack("QI", 55, 0)
    return record(9, 1 if args.off_cpu == "long-waits" else 2,
                  pack("8QI", ID, 0, 0, time_of(n), ID, ID, 0, 0, len(payload)) + payload)


def deferred_samples():
    for n in range(args.samples):
        yield sample(n)
        if args.deferred == "whole":
            yield sideband(22, 2, pack("Q", 900 + n) + counted(user_frames(n)), time_of(n) + 1)
        elif n == 1:  # with a cookie that is no sample's
            yield sideband(22, 2, pack("Q", 1) + counted([args.ip + 77]), time_of(n) + 1)
        elif n == 3:  # an exec
            comm = pack("II", args.pid, args.pid) + text("next")
            yield sideband(3, 1 << 13, comm, time_of(n) + 1)


def sample(n):
    in_kernel = n % 3 == 2
    ip = (KERNEL, MODULE)[n % 2] + 0x120 if in_kernel else args.ip + n % 4
    chain = [IN_KERNEL, ip, *(KERNEL + at for at in args.kernel_callers)] * in_kernel
    chain += [DEFERRED, 900 + n] if args.deferred else [IN_USER, *user_frames(n)]
    body = pack("QQIIQQ", ID, ip, args.pid, args.pid, time_of(n), 0x7000 + n)
    body += pack("QQIIQ", ID, ID, n % 2, 0, 1000 + n)
    body += counted(chain) + pack("Q", 2)
    for b in range(2):
        flags = bits((b, 1, 1), (2, 1, n % 2), (4, 16, 3 + n))
        body += pack("3Q", args.ip + b + 2, args.ip + 16 * b, flags)
    body += pack("3Q", 2, n, 0xABC)  # the user's registers
    body += pack("Q", 40 + n | 9 << 32)  # the weights
    body += pack("2Q", (0x68100142, 0x5080021, 0x28100842)[n % 3], 0)  # source, transaction
    body += pack("3Q", 2, n + 1, 0xDEF)  # the interrupt's registers
    body += pack("4Q", 0x123000 + n, 55, 4096, 2 << 20)  # physical address, cgroup, page sizes
    return record(9, 1 if in_kernel else 2, body)


def kernel_symbol(line):
    address, binding, name = line.split()
    body = pack("IIQQ", 0x786670FF, 3, int(address, 16), 256) + text(binding + name)
    return record(65, 0, body.ljust(72, b"\0"))


def records():
    yield sideband(3, 0, pack("II", args.pid, args.pid) + text("app"), 1)
    yield mmap(-1, 1, KERNEL, 0x1000000, KERNEL, "[kernel.kallsyms]_text")
    yield mmap(-1, 1, MODULE, 0x4000, 0, "/lib/modules/9.9/kernel/fs/foo.ko")
    yield from map(kernel_symbol, args.kallsyms)
    yield mmap(args.pid, 2, args.base, 0x100000, 0, args.path)
    yield sideband(19, 0, pack("Q", 55) + text("/jobs/a"), 3)
    yield from [record(args.extra, 0, bytes(8))] * 2 if args.extra else []
    if args.off_cpu:
        yield record(78, 0, pack("QQ", 2, ID) + text("offcpu-time"))
        yield sideband(7, 0, pack("4IQ", args.pid, args.pid, args.pid + 1, args.pid, 4), 4)
        yield from map(off_cpu_sample, range(args.samples))
    else:
        yield from deferred_samples() if args.deferred else map(sample, range(args.samples))
    yield sideband(2, 0, pack("QQ", ID, 13), 6 * 10**12)


def compressed(data):
    data = subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout
    for at in range(0, len(data), 101):  # so that records span the pieces
        piece = data[at:at + 101]
        padded = pack("Q", len(piece)) + piece + bytes(-len(piece) % 8)
        yield record(args.zstd, 0, padded if args.zstd == 83 else piece)


flags = bits((8, 1, 1), (9, 1, 1), (18, 1, 1), (32, 1, 1))  # mmap, comm, sample_id_all, cgroup
flags |= bits((38, 1, 1), (39, 1, 1)) if args.deferred else 0
kind, config = (1, 10) if args.off_cpu else (0, 0)  # bpf-output, or cycles
branches = 1 | (1 << 11 if args.lbr_stack else 8)
attr = pack("IIQQQQQIIQQQQIiQ", kind, args.attr_size, config, 1000, SAMPLE_TYPE, 0, flags, 0, 0,
            0, 0, branches, 0x101, 0, 0, 0x3).ljust(args.attr_size, b"\0")
data = b"".join(records())
data = b"".join(compressed(data)) if args.zstd else data
magic = pack("Q", int.from_bytes(b"PERFILE2", "little"))
if args.pipe:
    head = magic + pack("Q", 16) + record(64, 0, attr + pack("Q", ID))
    if args.host:
        head += record(80, 0, pack("QI", 3, len(text(args.host))) + text(args.host) + bytes(4))
else:
    entry = len(attr) + 16
    head = magic + pack("8Q", 104, entry, 112, entry, 112 + entry,
                        0 if args.killed else len(data), 0, 0)
    head += bytes(32) + pack("Q", ID) + attr + pack("QQ", 104, 8)
sys.stdout.buffer.write(head + data)
