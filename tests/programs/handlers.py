"""A script for perf script -s that prints what its handlers are given."""
import os
import sys

sys.path.append(os.environ["PERF_EXEC_PATH"] + "/scripts/python/Perf-Trace-Util/lib/Perf/Trace")
# flake8: noqa: E402, F401
from Core import define_flag_field, define_flag_value, define_symbolic_field, define_symbolic_value
from Core import flag_str
from perf_trace_context import common_flags, common_pc


def trace_begin():
    print("begin")


def kmem__kmalloc(name, context, cpu, s, ns, pid, comm, chain, site, ptr, asked, given, flags, node):
    node &= 0xFFFFFFFF  # perf drops the sign
    print(name, cpu, s, ns, pid, comm, chain, site, asked, node, common_pc(context))
    print(flag_str(name, "gfp_flags", flags), common_flags(context))


def trace_unhandled(name, context, fields, sample):
    print(name, sorted(fields.items()), sample["ev_name"], sample["sample"]["time"])


def trace_end():
    print("end")
