# The language of -e, and --list.
load helpers

attr() { pfx-record --dry-run -e "$@"; }

# pmu NAME TYPE FILE=TEXT...: adds a PMU to a sysfs tree in ./sys.
pmu() {
	local directory=sys/bus/event_source/devices/$1 entry
	mkdir -p "$directory"/{format,events}
	echo "$2" >"$directory/type"
	for entry in "${@:3}"; do echo "${entry#*=}" >"$directory/${entry%%=*}"; done
	export SYSFS_PATH=$PWD/sys
}

@test "event strings give the attributes that perf gives" {
	needs_perf && needs_tracefs
	tool compare_attrs "$TESTS/event-strings.txt"
}

# bats test_tags=check
@test "options give the attributes that perf gives" {
	has "$(attr cycles -d -W --sample-cpu)" 'IP|TID|TIME|ADDR|CPU|PERIOD|DATA_SRC'
	has "$(attr cycles -b)" 'branch_sample_type: ANY'
	has "$(attr cycles -j any_call,u)" 'branch_sample_type: USER|ANY_CALL'
	has "$(attr cycles --call-graph dwarf,4096)" 'sample_stack_user: 4096'
	has "$(attr cycles -c 7 --switch-events --namespaces)" 'context_switch: 1, namespaces: 1'
	has "$(attr cycles --all-cgroups)" 'cgroup: 1'
	lacks "$(attr cycles -i)" inherit
}

# bats test_tags=check
@test "a PMU's terms and aliases come from sysfs" {
	pmu cpu 4 format/event=config:0-7,32-35 format/umask=config:8-15 format/edge=config:18 \
		format/ldlat=config1:0-15 events/mem-loads=event=0xcd,umask=0x1,ldlat=3
	has "$(attr cpu/event=0x1c2,umask=3,edge/)" 'config: 0x1000403c2,'
	has "$(attr cpu/mem-loads,ldlat=30/u)" 'config1 }: 0x1f' # as in perf, the bits add up
	has "$(attr mem-loads)" 'config: 0x1cd,'
	has "$(attr 'cpu/event=1,@sink=tmc/')" 'config: 0x1,'
	has "$(pfx-record --list pmu)" cpu/mem-loads/
	refuses 2 'at most 0xff' attr cpu/umask=256/
	refuses 2 'valid terms: edge, event, ldlat, umask' attr cpu/evnt=1/
}

# bats test_tags=check
@test "a hybrid CPU gets an event, and a group, for each kind of core" {
	pmu cpu_core 4 cpus=0 format/event=config:0-7
	pmu cpu_atom 10 cpus=1 format/event=config:0-7
	run attr '{cycles,instructions}'
	equal "${#lines[@]}" 4
	has "$output" 'config: 0xa00000001'
	has "$output" 'config: 0x400000001'
	has "$(attr cpu_atom/event=0x3c/)" 'type: 10'
}

@test "vendors' names have their published encodings" {
	needs_x86
	has "$(LIBPFM_FORCE_PMU=skl attr MEM_LOAD_RETIRED:L3_MISS:u)" '20d1,'
	has "$(LIBPFM_FORCE_PMU=skl attr br_misp_retired.all_branches)" 'c5,'
	has "$(LIBPFM_FORCE_PMU=amd64_fam17h_zen2 attr RETIRED_INSTRUCTIONS)" 'c0,'
}

@test "a vendor's event keeps its config2" {
	needs_x86 && needs_namespaces
	# libpfm looks for the PMU in /sys itself, and newer versions recognize one by this file.
	pmu uncore_cbox_0 42 perf_event_mux_interval_ms=4
	LIBPFM_ENCODE_INACTIVE=1 unshare -m sh -ec 'mount --bind sys/bus/event_source /sys/bus/event_source
		pfx-record --dry-run -e ivbep_unc_cbo0::UNC_C_LLC_VICTIMS:STATE_M:NID:nf=1' >out
	has "$(<out)" 'config2 }: 0x1,'
}

# bats test_tags=check
@test "a mistake gets a caret and help" {
	run -2 attr cpu-clock,cycels:u
	has "$output" $'cpu-clock,cycels:u\n'
	equal "$(grep -o ' *^' <<<"$output" | tr -d '\n' | wc -c)" \
		"$(grep -o '^.*cpu-clock,c' <<<"$output" | tr -d '\n' | wc -c)"
	has "$output" "did you mean 'cycles'"
	refuses 2 'valid terms: config' attr cycles/perod=1/
	refuses 2 'not closed' attr '{cycles,faults'
	refuses 2 'the modifiers are' attr cycles:ux
	refuses 2 'at most three p' attr cycles:pppp
}

@test "an unmounted tracefs is told apart from an unknown tracepoint" {
	needs_tracefs && needs_namespaces
	refuses 2 "did you mean 'sched:sched_switch'" attr sched:sched_swich
	refuses 1 mount unshare -m sh -c \
		'mount -t tmpfs none /sys/kernel && pfx-record --dry-run -e sched:sched_switch'
}

@test "--list picks events by glob and kind" {
	has "$(pfx-record --list sw)" page-faults
	lacks "$(pfx-record --list sw)" L1-dcache
	has "$(pfx-record --list cache --long-desc)" L1-dcache-load-misses
	needs_tracefs
	equal "$(pfx-record --list --name-only 'raw_syscalls:*' | xargs)" \
		'raw_syscalls:sys_enter raw_syscalls:sys_exit'
}
