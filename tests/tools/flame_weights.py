"""flame_weights.py SVG: prints each box's name, and the weight that the boxes on it do not have."""
import re
import sys
from xml.etree import ElementTree

boxes = []
for box in ElementTree.parse(sys.argv[1]).find("*[@id='frames']"):
    name, weight = re.fullmatch(r"(.*) \((\d+) .*\)", box[0].text).groups()
    x, width = (float(box.get(key)[:-1]) for key in ("x", "width"))
    boxes.append((name, int(weight), x, width, int(box.get("y")), int(box.get("height"))))

for name, weight, x, width, y, height in boxes:
    above = [b[1] for b in boxes if b[4] == y - height and x < b[2] + b[3] / 2 < x + width]
    if weight != sum(above):
        print(name, weight - sum(above), sep="\t")
