"""compare_lines.py BINARY: holds the frames of pfx-fmt's jsonl to those of llvm-symbolizer."""
import json
import os
import subprocess
import sys

binary = sys.argv[1]
segments = [[int(word, 16) for word in line.split()[1:5]]
            for line in subprocess.check_output(["readelf", "-lW", binary], text=True).splitlines()
            if line.split()[:1] == ["LOAD"]]


def linked(offset):
    return next(offset - at + base for at, base, _, size in segments if 0 <= offset - at < size)


def place(file, line):
    return (os.path.basename(file), line) if line else None


ours = {}
for row in sys.stdin:
    group = []
    for frame in json.loads(row)["callchain"]:
        name = frame["sym"] if frame["inlined"] else None  # the holder is named by its symbol
        group.append((name, place(frame["file"], frame["line"])))
        if not frame["inlined"]:
            if frame["dso"] == binary:
                ours[linked(int(frame["dsoff"], 16))] = group
            group = []

answers = subprocess.check_output(
    ["llvm-symbolizer", "--output-style=JSON", "--no-demangle", "-e", binary],
    input="".join(f"{address:#x}\n" for address in ours), text=True).splitlines()
wrong = 0
for (address, group), answer in zip(ours.items(), answers):
    frames = json.loads(answer)["Symbol"]
    theirs = [(frame["FunctionName"] if frame is not frames[-1] else None,
               place(frame["FileName"], frame["Line"])) for frame in frames]
    if theirs != group:
        wrong += 1
        print(f"{address:#x}\n  llvm: {theirs}\n  pfx:  {group}")
print(f"{binary}: {len(ours) - wrong} of {len(ours)} addresses agree")
sys.exit(len(ours) < 10 or wrong > len(ours) / 100)
