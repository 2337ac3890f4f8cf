"""compare_attrs.py FILE: holds pfx-record --dry-run to perf record -vv, for each line of FILE."""
import re
import subprocess
import sys

DECIDED = """type config { bp_addr, config1 }|{ bp_len, config2 }|{ sample_period, sample_freq }
freq exclude_user exclude_kernel exclude_hv exclude_idle exclude_host exclude_guest precise_ip
pinned exclusive inherit write_backward bp_type sample_max_stack sample_stack_user
branch_sample_type exclude_callchain_user"""
FIELDS = re.findall(r"\{.*?\}|\w+", DECIDED)


def decided(fields):
    values = {name: fields.get(name, "0").split(" (")[0] for name in FIELDS}
    return {name: value for name, value in values.items() if value not in ("0", "")}


def by_perf(text):
    """perf stops at the first event that it cannot open, and prints each attempt."""
    command = ["perf-6.12", "record", "-vv", "-N", "--no-bpf-event", "-o", "/dev/null", "-e", text]
    log = subprocess.run([*command, "true"], capture_output=True, text=True).stderr
    attrs = []
    for body, outcome in re.findall(r"perf_event_attr:\n(.*?)\n---+\n(.*?)(?=\n---|\Z)", log, re.S):
        attrs.append(decided(dict(re.findall(r"^  (\{.*\}|\w+) +(.*)$", body, re.M))))
        if "failed" in outcome:
            break
    return attrs


def by_pfx(text):
    lines = subprocess.check_output(["pfx-record", "--dry-run", "-e", text], text=True).splitlines()
    return [decided(dict(re.findall(r"[:,] (\{.*?\}|\w+): ([^,]*)", line))) for line in lines]


def agree(text, perf, pfx):
    if perf[1:] and perf[-1].get("config") == "0x9":  # its own dummy event
        perf = perf[:-1]
    if re.search(r"^\{.*:[a-zA-Z]*S", text):  # perf 6.12 keeps such a group to one thread
        perf = [{**attr, "inherit": "1"} for attr in perf]
    if "*" in text:  # perf takes tracepoints in the order of their directory
        return sorted(map(str, perf)) == sorted(map(str, pfx))
    stopped_early = perf and perf[-1].get("type") not in ("1", "2")
    return perf == pfx or (stopped_early and perf == pfx[:len(perf)])


texts = [line.strip() for line in open(sys.argv[1]) if not line.startswith("#")]
results = [(text, by_perf(text), by_pfx(text)) for text in texts]
wrong = [result for result in results if not agree(*result)]
for text, perf, pfx in wrong:
    print(f"{text}\n  perf: {perf}\n  pfx:  {pfx}")
print(f"{len(texts) - len(wrong)} of {len(texts)} agree")
sys.exit(bool(wrong))
