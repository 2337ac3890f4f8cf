"""check_tables.py COMM FILE: checks one stream's formats, which are in files named after them."""
import csv
import json
import os
import re
import sys
from xml.etree import ElementTree

comm, file = (os.fsencode(word).decode(errors="replace") for word in sys.argv[1:])
objects = [json.loads(line) for line in open("jsonl", encoding="utf-8")]
assert objects and all(o["comm"] == comm and o["dso"].endswith(file) for o in objects), objects[0]

rows = list(csv.DictReader(open("csv", newline="", encoding="utf-8")))
cell = ("'" if comm[0] == "=" else "") + comm.replace("\033", "\\x1b")
assert [row["comm"] for row in rows] == [cell] * len(objects)
assert [int(row["period"]) for row in rows] == [o["period"] for o in objects]

cells = [line.split("\t") for line in open("tsv", newline="\n", encoding="utf-8")][1:]
assert [len(row) for row in cells] == [14] * len(objects)

text = open("text", "rb").read()
assert text.count(b"\n") == len(objects) and not re.search(rb"[\0-\t\v-\x1f]", text)
assert [line.count(b";") for line in open("folded", "rb")] == [1]
assert "spin" in "".join(ElementTree.parse("flamegraph").getroot().itertext())
