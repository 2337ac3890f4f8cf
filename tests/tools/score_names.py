"""score_names.py PERCENT: checks lines of time, comm and sym against the log of programs/moving.c.

No sample may have the name of another in_* function, and PERCENT of them must have their own.
"""
import bisect
import sys

lines = sys.stdin.readlines()
with open("log") as log:
    times, names = zip(*((int(time), name) for time, name in map(str.split, log)))
total = right = wrong = 0
for line in lines:
    time, comm, symbol = line.rstrip("\n").split("\t")
    at = bisect.bisect(times, int(time.replace(".", "")))
    expected = names[at - 1] if at else "nothing"
    if expected.startswith("in_"):
        total += 1
        right += symbol == comm == expected
    if symbol.startswith("in_") and symbol != expected:
        wrong += 1
        print(f"{time}: {symbol}, but {expected} was running")
print(f"{wrong} wrong, {right} right, of {total}")
sys.exit(wrong > 0 or total < 100 or 100 * right < int(sys.argv[1]) * total)
