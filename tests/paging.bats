# Large files, whose pages a thread maps ahead of the reader and releases behind it.
load helpers

# Writes 30,000 samples to `raw`, with enough between them to make it 240 MB.
forge_large() {
	tool forge --pipe --samples 30000 >small
	"$PYTHON" -c 'import struct, sys
data, at = sys.stdin.buffer.read(), 16
SAMPLE, ROUND, PADDING = 9, 68, 8000
sys.stdout.buffer.write(data[:at])
while at < len(data):
    kind, _, size = struct.unpack_from("=IHH", data, at)
    sys.stdout.buffer.write(data[at:at + size])
    if kind == SAMPLE:
        sys.stdout.buffer.write(struct.pack("=IHH", ROUND, 0, PADDING).ljust(PADDING, b"\0"))
    at += size' <small >raw
}

# bats test_tags=threads,promise:memory
@test "a large file gives what a pipe does, and only part of it stays in memory" {
	needs /usr/bin/time && forge_large
	pfx-fmt -q < <(cat raw) >expected
	(($(wc -l <expected) >= 30000))
	/usr/bin/time -f %M -o peak pfx-fmt -q raw | cmp expected -
	is_sanitized || (($(<peak) < 160 * 1024))
}
