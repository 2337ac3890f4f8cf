"""measure.py [SECTION...]: times pfx beside its peers, on the inputs in the current directory."""
import contextlib
import glob
import json
import os
import random
import re
import shlex
import shutil
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import time

PERFS = ("perf-6.1", "perf-6.12", "perf-7")
SHORT = "pfx-symbolize {}.data | pfx-fmt"
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def start(command, **streams):
    return subprocess.Popen(["bash", "-o", "pipefail", "-c", command], **{**QUIET, **streams})


def once(command):
    begun = time.perf_counter()
    if start(command).wait():
        sys.exit(f"failed: {command}")
    return time.perf_counter() - begun


def seconds(*commands, pause=0):
    """The median of each, taken in turns after a warm-up. Slow ones run three times."""
    runs = [max(3, min(15, int(2 / once(command)))) for command in commands]
    times = [[] for _ in commands]
    for turn in range(max(runs)):
        for command, count, taken in zip(commands, runs, times):
            if turn * count % max(runs) < count:
                time.sleep(pause)
                taken.append(once(command))
    return [statistics.median(taken) for taken in times]


def memory(command):
    """The peak of each program's anonymous memory, in MB, by polling in a run of its own."""
    shell, names, peaks = start(command), {}, {}
    while shell.poll() is None:
        try:
            children = open(f"/proc/{shell.pid}/task/{shell.pid}/children").read().split()
            for pid in [str(shell.pid), *children]:
                status = open(f"/proc/{pid}/status").read()
                name, size = re.search(r"Name:\t(\S+).*RssAnon:\s+(\d+)", status, re.S).groups()
                names[pid] = name  # the last one, since perf renames itself
                peaks[pid] = max(peaks.get(pid, 0), int(size) / 1000)
        except (OSError, AttributeError):
            pass  # it has just ended
        time.sleep(0.001)
    return " + ".join(f"{size:.0f}" for pid, size in peaks.items()
                      if names[pid] not in ("bash", "soak", "wc"))


def table(*columns):
    print("\n| " + " | ".join(map(str, columns)) + " |\n|" + "---|" * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def race(name, ours, *theirs):
    mine, *others = seconds(ours, *theirs)
    best, peer = min(zip(others, theirs))
    row(name, f"{mine * 1000:.0f}", f"{best * 1000:.0f}", f"{best / mine:.1f}×", memory(ours),
        memory(peer))


def race_table(title, peer):
    table(title, "pfx, ms", f"{peer}, ms", "ratio", "pfx, MB", f"{peer}, MB")


def perf_script(name, options="", perfs=PERFS):
    return [f"{perf} script -i {name}.data {options}" for perf in perfs]


def text():
    race_table("input, as text", "perf")
    for name in ("small", "flat", "stacks", "trace", "forks", "node", "sqlite"):
        if os.path.exists(f"{name}.data"):
            race(name, SHORT.format(name), *perf_script(name))
    for name, option in (("dwarf", ""), ("python", "--srcline"), ("compiler", ""), ("clang++", ""),
                         ("clang++-z", ""), ("rustc", "")):
        if os.path.exists(f"{name}.data"):
            # perf 6.1 asks addr2line for inline frames, and takes minutes.
            race(f"{name} {option}".strip(), f"pfx-symbolize {option} {name}.data | pfx-fmt",
                 *perf_script(name, option and "-F +srcline", PERFS[1:]))


def first_run():
    """Without the copy of the kernel's symbols, as in the first run after a boot."""
    race_table("as text, with no cache", "perf")
    for name in ("small", "flat", "stacks", "trace", "forks"):
        race(name, "XDG_CACHE_HOME= " + SHORT.format(name), *perf_script(name))


def formats():
    race_table("other output", "perf")
    for name, options, perfs in (
        ("flat", "--format csv", ""), ("flat", "--format jsonl", ""),
        ("stacks", "--format csv", ""), ("stacks", "--format jsonl", ""),
        ("stacks", "--format flamegraph", ""), ("stacks", "--format pprof", ""),
        ("flat", "-F tid,time", "-F tid,time"),
        ("trace", "--format csv -F time,tid,event,trace.id,trace.ret", ""),
    ):
        race(f"{name} {options}", f"{SHORT.format(name)} {options}", *perf_script(name, perfs))
    race("stacks, piped into wc", SHORT.format("stacks") + " | wc -l",
         *perf_script("stacks", "| wc -l"))
    keep = "./keep-symbol.so --dlarg parse"
    for name, first in (("", "pfx-filter -i flat.data"),
                        (" after pfx-decode", "pfx-decode flat.data | pfx-filter")):
        race(f"flat, keep-symbol.so{name}", f"{first} {keep} | pfx-symbolize | pfx-fmt",
             *perf_script("flat", f"--dlfilter {keep}"))


def report():
    """perf gets the same question: self and total by function and module, without the graphs."""
    race_table("report", "perf")
    for name in ("flat", "stacks", "dwarf"):
        # perf is given --no-inline, which only makes it faster.
        race(name, f"{SHORT.format(name)} --format report",
             *(f"{perf} report --stdio -g none --no-inline -i {name}.data" for perf in PERFS))


def options():
    race_table("option, on forks", "perf")
    for option in ("-G", "--ns --reltime", "--max-stack 2", "--header", "-F +pid,+misc",
                   "--show-task-events --show-mmap-events"):
        race(option, f"{SHORT.format('forks')} {option}", *perf_script("forks", option))
    for option in ("-S malloc", "--comms as", "--dsos libc.so.6", "--time 1,"):
        race(option, f"pfx-filter -i forks.data {option} | pfx-symbolize | pfx-fmt",
             *perf_script("forks", option))
    for option, command in (("--header", "script --header-only"), ("--evlist", "evlist"),
                            ("--stats", "report --stats"), ("--buildids", "buildid-list"),
                            ("--dump", "script -D")):
        race(f"pfx-decode {option}", f"pfx-decode {option} forks.data",
             *(f"{perf} {command} -i forks.data" for perf in PERFS))
    race("pfx-record --list", "pfx-record --list", *(f"{perf} list" for perf in PERFS))


def scripts():
    race_table("script", "perf 6.1")
    directory = subprocess.check_output(["perf-6.1", "--exec-path"], text=True).strip()
    for name, script in (("stacks", "stackcollapse.py"), ("trace", "syscall-counts.py"),
                         ("trace", "syscall-counts-by-pid.py"),
                         ("trace", "failed-syscalls-by-pid.py"), ("trace", "failed-syscalls.pl")):
        (path,) = glob.glob(f"{directory}/scripts/*/{script}")
        race(script, f"pfx-symbolize {name}.data | PYTHON={sys.executable} pfx-fmt -s {path}",
             *perf_script(name, f"-s {path}", PERFS[:1]))


def folded():
    if not shutil.which("samply"):
        return
    race_table("folded", "samply")
    for name in ("flat", "stacks", "dwarf", "python", "forks", "node", "sqlite", "compiler",
                 "clang++", "rustc"):
        if os.path.exists(f"{name}.data"):
            race(name, f"pfx-symbolize --no-inline {name}.data | pfx-fmt --format folded",
                 f"samply import --save-only --unstable-presymbolicate -o samply.json {name}.data")


def stages():
    table("input", "short form, ms", "long form, ms", "ratio")
    for name in ("flat", "stacks", "trace", "forks"):
        short, long = seconds(SHORT.format(name), f"pfx-decode {name}.data | "
                              "pfx-filter ./keep-all.so | pfx-symbolize | pfx-fmt")
        row(name, f"{short * 1000:.0f}", f"{long * 1000:.0f}", f"{long / short:.2f}")
    one, merged = seconds("pfx-decode flat.data", "pfx-decode" + " flat.data" * 16)
    print(f"\nMerging 16 inputs costs {merged / 16 / one:.2f} times as much for each sample.")
    size = len(subprocess.check_output(["pfx-symbolize", "-qz", "dwarf.data"]))
    print(f"Symbolized and compressed, dwarf is 1/{os.path.getsize('dwarf.data') // size}.")


def many_inputs():
    """Every input is the same, so all are open at once and their samples alternate."""
    table("3,000 inputs, with a soft limit of 1,024 open files", "seconds", "MB")
    once("pfx-symbolize -qz -o small.pfx small.data")
    for name in ("small.data", "small.pfx"):
        command = "ulimit -Sn 1024; pfx-decode" + f" {name}" * 3000
        row(name, f"{seconds(command)[0]:.1f}", memory(command))


def many_stacks():
    table("three million distinct stacks", "seconds", "MB")
    once("./soak 3000000 | pfx-symbolize -o distinct.pfx")
    for name in ("folded", "flamegraph"):
        command = f"pfx-fmt --format {name} distinct.pfx"
        row(name, f"{seconds(command)[0]:.1f}", memory(command))
    os.remove("distinct.pfx")


def remove_recordings():
    for file in glob.glob("recorded*"):
        os.remove(file)


def recorder_cost(recorder, events, workload):
    """Its CPU time without the workload's, the samples that it lost, and its file's size."""
    shell = start(f"{recorder} {events} -o recorded -- time -f '%U %S' -o own {workload}")
    usage = os.wait4(shell.pid, 0)[2]
    used = usage.ru_utime + usage.ru_stime - sum(map(float, open("own").read().split()[-2:]))
    notice = start("pfx-fmt -F tid recorded", stderr=subprocess.PIPE).stderr.read().decode()
    size = os.path.getsize("recorded")
    remove_recordings()
    return used, sum(map(int, re.findall(r"(\d+) samples were lost", notice))), size


def record():
    ours, theirs = seconds("pfx-record -o recorded true", "perf-6.12 record -N -o recorded true")
    print(f"\nRecording `true`: {ours * 1000:.0f} ms, perf {theirs * 1000:.0f} ms.")
    table("recording", "pfx, CPU ms", "perf, CPU ms", "pfx, lost", "perf, lost", "pfx, MB",
          "perf, MB")
    for name, events, workload in (
        ("trace", "-e 'raw_syscalls:*,syscalls:sys_enter_read,kmem:kmalloc,sched:sched_switch'",
         "sh -c 'dd if=/dev/zero bs=64 count=100000 | cat; ls -lR /usr/include'"),
        ("-g", "-e cpu-clock -F 5000 -g", "./workload 4"),
        ("dwarf,8192", "-e cpu-clock -F 5000 --call-graph dwarf,8192", "./workload 4"),
        ("dwarf, each with its default", "-e cpu-clock -F 5000 --call-graph dwarf", "./workload 4"),
    ):
        turns = [[recorder_cost(recorder, events, workload)
                  for recorder in ("pfx-record", "perf-6.12 record -N")] for _ in range(5)]
        costs = [statistics.median_low(runs) for runs in zip(*turns)]
        used, lost, sizes = zip(*costs)
        row(name, *(f"{seconds * 1000:.0f}" for seconds in used), *lost,
            *(f"{size / 1e6:.1f}" for size in sizes))


def own_time(recorder, workload):
    """The workload's wall time, without the recorder's start and end."""
    once(f"{recorder} /usr/bin/time -f %e -o own {workload}")
    remove_recordings()
    return float(open("own").read().split()[-1])


def slowdown():
    """At the default rate. clang++ has deep stacks, and g++ shallow ones."""
    ways = ("", "-g", *(f"--call-graph dwarf,{size}" for size in (8192, 32768, 65528)))
    recorders = [f"{recorder} -e cpu-clock {way} -o recorded --"
                 for way in ways for recorder in ("pfx-record", "perf-6.12 record -N")]
    for compiler in filter(shutil.which, ("g++", "clang++")):
        turns = [[own_time(recorder, f"./compile {compiler}") for recorder in ("", *recorders)]
                 for _ in range(3)]
        alone, *recorded = map(min, zip(*turns))
        table(f"{compiler} is slower by", "pfx", "perf")
        for way, *pair in zip(ways, recorded[::2], recorded[1::2]):
            row(way or "flat", *(f"{taken / alone - 1:.1%}" for taken in pair))


def unwinding():
    """The command ends by reading the CPU time of each thread of its parent, the recorder."""
    table("samples a second of one thread", "unwinding", "draining")
    threads = "for task in /proc/$PPID/task/*; do echo ${task##*/} $PPID $(cat $task/comm " \
        "$task/schedstat); done >threads"
    for name, way, command in (("the C++ workload, -g", "-g", "./workload 4"),
                               ("the C++ workload, dwarf", "--call-graph dwarf", "./workload 4"),
                               ("g++, dwarf", "--call-graph dwarf", "./compile g++")):
        once(f"pfx-record -e cpu-clock {way} -o recorded sh -c '{command}; {threads}'")
        count = subprocess.check_output(["pfx-fmt", "-qG", "-F", "tid", "recorded"]).count(b"\n")
        tasks = [line.split() for line in open("threads")]
        busy = (sum(int(task[3]) for task in tasks if task[2] == "pfx-unwind"),
                sum(int(task[3]) for task in tasks if task[0] == task[1]))
        row(name, *(f"{round(count * 1e9 / nanoseconds, -3):,.0f}" for nanoseconds in busy))
    remove_recordings()


def syscalls():
    """From the start of the command to the table of its system calls."""
    find = "find /usr/share -type f"
    commands = {
        "alone": find,
        "pfx": f"pfx-record -e 'raw_syscalls:*' {find} | pfx-filter --durations | "
               "pfx-fmt --format report --sort syscall",
        "strace -c -f": f"strace -c -f {find}",
        **{f"{perf} trace -s": f"{perf} trace -s {find}" for perf in PERFS},
    }
    # The pause lets the kernel finish closing the tracepoints of the run before.
    times = dict(zip(commands, seconds(*commands.values(), pause=0.3)))
    table(f"system calls of `{find}`", "ms", "times as long as pfx")
    for name, taken in times.items():
        row(name, f"{taken * 1000:.0f}", f"{taken / times['pfx']:.1f}")


@contextlib.contextmanager
def postgresql(programs, options):
    """Yields the pid of a new server on loopback, and the pgbench command that reaches it."""
    user = "setpriv --reuid 65534 --regid 65534 --clear-groups" if os.geteuid() == 0 else ""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"-h 127.0.0.1 -p {probe.getsockname()[1]}"
    with tempfile.TemporaryDirectory() as data:
        if user:
            os.chown(data, 65534, 65534)
        control = f"{user} {programs}/pg_ctl -D {data} -w"
        once(f"{user} {programs}/initdb -N -A trust -U bench -D {data}")
        once(f"{control} -o '{options} {address} -k {data}' start")
        try:
            pgbench = f"{programs}/pgbench {address} -U bench postgres"
            once(f"{pgbench} -i -s 8")
            yield int(open(f"{data}/postmaster.pid").readline()), pgbench
        finally:
            once(f"{control} -m immediate stop")


def transactions_per_second(pgbench, recorder=None):
    """In the first second, and in the next two. The recorder's command is not recorded."""
    command = f"{pgbench} -n -c 8 -T 3 -P 1"
    if recorder:
        command = f"{recorder} {command} | pfx-symbolize | pfx-fmt --format report"
    output = start(f"({command}) 2>&1", stdout=subprocess.PIPE).communicate()[0].decode()
    first = float(re.search(r"progress: .*? ([\d.]+) tps", output)[1])
    overall = float(re.search(r"tps = ([\d.]+)", output)[1])
    return first, (3 * overall - first) / 2


def loss(turns):
    """From pairs of rates, alone and recorded: the share that is lost, and its standard error."""
    alone = statistics.mean(fast for fast, _ in turns)
    losses = [(fast - slow) / alone for fast, slow in turns]
    return f"{statistics.mean(losses):.1%} ± {statistics.stdev(losses) / len(turns) ** 0.5:.1%}"


def off_cpu():
    """What the whole live pipeline costs a busy server. Its speed drifts, so turns are short."""
    for programs in glob.glob("/usr/lib/postgresql/*/bin")[-1:]:
        table("pgbench", "transactions a second", "slowdown in the first second", "afterwards")
        for name, options, count in (("default settings", "", 150), ("without fsync", "-F", 50)):
            with postgresql(programs, options) as (pid, pgbench):
                recorder = f"pfx-record --off-cpu -p {pid} --children"
                first, later = zip(*(zip(transactions_per_second(pgbench),
                                         transactions_per_second(pgbench, recorder))
                                     for _ in range(count)))
            row(name, f"{statistics.mean(alone for alone, _ in later):.0f}",
                loss(first), loss(later))


def dumps():
    sizes = (8192, 16384, 32768, 65528)
    table("stacks truncated by a dump of", *sizes)
    for name, command in (("the C++ workload", "./workload 1"), ("g++", "./compile g++"),
                          ("clang++", "./compile clang++"), ("rustc", "./compile rustc")):
        if shutil.which(name) or "workload" in name:
            notices = (start(f"pfx-record -F 300 --call-graph dwarf,{size} {command} | "
                             "pfx-symbolize --no-inline", stderr=subprocess.PIPE).stderr.read()
                       for size in sizes)
            row(name, *((re.findall(r"([\d.]+%) .*dump.* was full", notice.decode()) or ["0%"])[0]
                        for notice in notices))


def huge():
    """Only when it is asked for, since it needs 5 GB of disk."""
    once("perf record -qN -m 8192 -o huge.data -e cpu-clock -c 40000 --call-graph dwarf "
         "./workload 19")
    race_table(f"{os.path.getsize('huge.data') / 1e9:.1f} GB of stack dumps", "perf")
    race("as text", SHORT.format("huge"), *perf_script("huge", perfs=PERFS[1:]))
    os.remove("huge.data")


def write_addresses(program, addresses):
    """As text, and as a recording with one sample at each."""
    def record(kind, body):
        return struct.pack("IHH", kind, 2, 8 + len(body)) + body

    base, in_user = 0x550000000000, 2**64 - 512
    path = program.encode() + bytes(8 - len(program.encode()) % 8)
    with open("addresses.data", "wb") as raw, open("addresses", "w") as lines:
        raw.write(b"PERFILE2" + struct.pack("Q", 16))
        raw.write(record(64, struct.pack("II4Q24x", 1, 64, 0, 1, 0x23, 0)))  # IP, TID, CALLCHAIN
        raw.write(record(1, struct.pack("2I3Q", 1, 1, base, 2**32, 0) + path))
        for address in addresses:
            ip = base + address
            raw.write(record(9, struct.pack("Q2I3Q", ip, 1, 1, 2, in_user, ip)))
            print(hex(address), file=lines)


def count_same_answers(ours, theirs):
    """By each frame's file and line, and each inlined one's name. Symbols have aliases."""
    def answers(command, frames, *keys):
        for line in start(command, stdout=subprocess.PIPE).stdout:
            names, files, lines = zip(*([frame.get(key) for key in keys]
                                        for frame in json.loads(line)[frames]))
            yield names[:-1], [(os.path.normpath(file), number) if number else None
                               for file, number in zip(files, lines)]

    return sum(one == other for one, other in zip(
        answers(f"{ours} --no-demangle | pfx-fmt --format jsonl", "callchain", "sym", "file",
                "line"),
        answers(f"{theirs} --no-demangle --output-style=JSON", "Symbol", "FunctionName",
                "FileName", "Line")))


def debug_info():
    """Only when it is asked for, since it downloads 500 MB."""
    def output(*command):
        return subprocess.check_output(command, text=True)

    root = output(os.path.join(os.path.dirname(__file__), "../../.ci/get-debs"), "amd64",
                  "bookworm", "ceph-osd-dbg").strip()
    program = f"{root}/usr/bin/ceph-osd"
    build_id = re.search(r"Build ID: (\w\w)(\w+)", output("readelf", "-n", program))
    debug_file = f"{root}/usr/lib/debug/.build-id/{build_id[1]}/{build_id[2]}.debug"
    functions = re.findall(r"^(\w+) (\w+) [tTwW] ", output("nm", "-S", debug_file), re.M)
    middles = sorted({int(address, 16) + int(size, 16) // 2 for address, size in functions})
    write_addresses(program, random.Random(1).sample(middles, 2000))
    race_table("2,000 addresses in ceph-osd", "llvm-symbolizer")
    with tempfile.TemporaryDirectory(dir=".") as directory:
        ours = f"pfx-symbolize --inline --srcline --debug-dir {directory} addresses.data"
        theirs = f"llvm-symbolizer-19 --obj {directory}/debug <addresses"
        for name, copy in (("plain", "objcopy --decompress-debug-sections"), ("zlib", "cp")):
            once(f"{copy} {debug_file} {directory}/debug")
            race(f"{name}, {count_same_answers(ours, theirs)} answers the same",
                 f"{ours} | pfx-fmt", theirs)


def soak():
    table("samples", "processes", "seconds", "MB of each of the four tools")
    for samples in (10**7, 10**8):
        command = (f"{os.getcwd()}/soak {samples} {samples // 1000} | pfx-decode | "
                   "pfx-filter ./keep-all.so | pfx-symbolize | pfx-fmt")
        row(f"{samples:,}", f"{samples // 1000:,}", f"{once(command):.1f}", memory(command))


def always_on():
    script = os.path.join(os.path.dirname(os.path.abspath(__file__)), "always_on.py")
    subprocess.run([sys.executable, script], check=True)


def fleet():
    """pfx(7)'s recipe, with a program in place of -a, scaled to a host of 16 busy CPUs."""
    server = shutil.which("clickhouse-server", path=f"{os.environ['PATH']}:/usr/sbin")
    if not server:
        return
    daily_rows = 99 * 86400 * 16
    table("a day of", "samples measured", "million rows", "GB as TSV", "GB in ClickHouse")
    here, setup = os.getcwd(), os.path.join(os.path.dirname(__file__), "../tools/fleet.py")
    for name, command in (("the C++ workload", "./workload 10"), ("g++", "./compile g++")):
        with tempfile.TemporaryDirectory() as shard:
            def ask(query):
                return subprocess.run(["clickhouse-client", "--query", query], cwd=shard,
                                      capture_output=True).stdout

            subprocess.run([sys.executable, setup, "."], cwd=shard, check=True)
            running = subprocess.Popen([server, f"--config-file={shard}/server.xml"], **QUIET)
            try:
                while not ask("SELECT 1") and running.poll() is None:
                    time.sleep(0.1)
                feed = open(f"{shard}/feed.sh").read().replace(" -a ", " ")
                feed = feed.replace("-F 99", f"-F 99 env -C {shlex.quote(here)} {command}")
                once(f"cd {shard} && . ./create.sh && " + feed.replace("split", "tee sent | split"))
                ask("OPTIMIZE TABLE samples FINAL")
                rows, stored = map(int, ask("SELECT sum(rows), sum(bytes_on_disk) "
                                            "FROM system.parts WHERE active").split())
            finally:
                running.terminate()
                running.wait()
            row(name, f"{rows:,}", f"{daily_rows / 1e6:.0f}",
                *(f"{size / rows * daily_rows / 1e9:.1f}"
                  for size in (os.path.getsize(f"{shard}/sent"), stored)))


SECTIONS = (text, first_run, formats, report, options, scripts, folded, stages, many_inputs,
            many_stacks, record, slowdown, off_cpu, unwinding, syscalls, dumps, soak, always_on,
            fleet)
for section in (*SECTIONS, huge, debug_info):
    if section.__name__ in sys.argv[1:] or (not sys.argv[1:] and section in SECTIONS):
        section()
