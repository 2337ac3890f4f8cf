"""examples.py PAGE: the examples of a manual page as a shell script.

A display is a command if it starts with "$ ", and a file if it starts with its name in a comment.
"""
import re
import sys

for display in re.findall(r"^\.Bd -literal.*?\n(.*?)^\.Ed", open(sys.argv[1]).read(), re.M | re.S):
    display = display.replace("\\&", "").replace("\\(aq", "'").replace("\\e", "\\")
    name = re.match(r"/\* (\S+\.c)\b", display)
    if name:
        print(f"cat >{name[1]} <<'END'\n{display}END")
    elif display.startswith("$ "):
        print(re.sub(r"^\$ ", "", display, flags=re.M), end="")
