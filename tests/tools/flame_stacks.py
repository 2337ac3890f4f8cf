"""flame_stacks.py SVG: prints the stacks that a flame graph carries, as --format folded does."""
import collections
import re
import sys
from xml.etree import ElementTree

profile = ElementTree.parse(sys.argv[1]).find("{*}metadata/{*}profile")
names = [line.split("\t")[3].replace(";", ":") for line in profile[0].text.split("\n")[:-1]]
sum_count = 1 + int(profile.get("has-baseline"))
events = profile[1:]
totals = collections.defaultdict(lambda: [0] * sum_count)  # kinds of one name are one frame here

for event in events:
    numbers = (sum((digit - 63 & 31) << 5 * place for place, digit in enumerate(text.encode()))
               for text in re.findall(r"[_-~]*[?-^]", event.text or ""))
    stack, weights = [], [0] * sum_count
    for shared in numbers:
        stack[shared:] = [names[next(numbers)] for _ in range(next(numbers))]
        line = ";".join([event.get("name")] * (len(events) > 1) + stack)
        for i in range(sum_count):
            if code := next(numbers):
                weights[i] = code - 1
            totals[line][i] += weights[i]

for line, weights in totals.items():
    print(line, *weights[::-1])
