# Recording on one host and reading on another, over a real sshd and a real debuginfod.
load helpers

# Both hosts are namespaces, on a network of their own. ssh's names are the recorders' host names.
start_hosts() {
	needs_namespaces && needs /usr/sbin/sshd ssh ip
	program chain
	mkdir -p builds /run/sshd
	cp chain builds/renamed
	background unshare -n sleep 300
	network=$!
	eventually test ! "/proc/$network/ns/net" -ef /proc/self/ns/net
	nsenter -n -t $network ip link set lo up
	ssh-keygen -qt ed25519 -N '' -f key
	local port=2200 name
	for name in prod a b; do
		port=$((port + 1))
		printf 'Host %s\nHostName 127.0.0.1\nPort %d\nIdentityFile %s\nStrictHostKeyChecking no
			UserKnownHostsFile /dev/null\nLogLevel ERROR\n' $name $port "$PWD/key" >>config
		background nsenter -n -t $network unshare -u sh -c "hostname $name && exec /usr/sbin/sshd -Df /dev/null \
			-h $PWD/key -o ListenAddress=127.0.0.1:$port -o AuthorizedKeysFile=$PWD/key.pub \
			-o StrictModes=no -o PidFile=none -o UsePAM=yes -o SetEnv=PATH=$BUILD/bin:/usr/bin:/bin"
		eventually ssh $name true 2>/dev/null
	done
}

ssh() { nsenter -n -t "$network" /usr/bin/ssh -nF config "$@"; }

# Runs a reader on a laptop that has no kallsyms or JIT maps, and another program at chain's path.
laptop() {
	[ -e impostor ] || gcc -O2 -g -Dleaf=impostor -o impostor "$TESTS/programs/chain.c"
	nsenter -n -t "$network" unshare -mu sh -c 'hostname laptop && mount --bind impostor chain &&
		mount --bind /dev/null /proc/kallsyms && mount --bind /dev/null /proc/sys/kernel/random/boot_id &&
		for map in /tmp/perf-*.map; do mount --bind /dev/null "$map" 2>/dev/null || [ ! -e "$map" ]; done &&
		exec "$@"' sh "$@"
}

keep_running() {
	background sh -c 'while ./chain && dd if=/dev/zero of=/dev/null bs=1 count=50000 status=none; do :; done'
}

@test "a system-wide recording brings its kernel's names, and gets no wrong ones" {
	start_hosts
	keep_running
	ssh prod pfx-record -z -a -g --duration 1 | laptop pfx-symbolize 2>err | laptop pfx-fmt >out
	has "$(grep -A9 '^dd ' out)" 'vfs_read+0x'
	has "$(cat out)" "[unknown] ($PWD/chain)"
	lacks "$(cat out)" impostor
	has "$(cat err)" "$PWD/chain"
}

@test "stripped binaries unwind there, and are named here" {
	start_hosts
	strip chain
	keep_running
	ssh prod "pfx-record -e cpu-clock:u --call-graph dwarf -p $! --children --duration 1 -z" |
		laptop pfx-symbolize --debug-dir builds | columns callchain |
		all_match 'leaf$' '^_start;.*main;outer;middle;inlined_step;leaf'
}

# A merge does not wait long for a host that has fallen silent, as one does on a busy machine.
# bats test_tags=alone
@test "two hosts merge into one table" {
	start_hosts
	keep_running
	pfx-decode <(ssh a pfx-record -z -a --duration 1) <(ssh b pfx-record -z -a --duration 1) |
		laptop pfx-symbolize --debug-dir builds | laptop pfx-fmt --format csv >out
	equal "$(grep ,leaf, out | cut -d, -f1 | sort -u | xargs)" 'a b'
	sed 1d out | sort -cs -t, -k2,2n
}

@test "JIT names and the vDSO travel in the stream" {
	needs node && start_hosts
	ssh prod "cd $PWD && pfx-record -g $(command -v node) --perf-basic-prof $TESTS/programs/hot.js" >raw
	has "$(laptop pfx-symbolize raw | columns sym)" hotFunction
	rm "/tmp/perf-$(columns pid raw | sed -n 1p).map"
	ssh prod pfx-record -e cpu-clock:u --call-graph dwarf --keep-stacks "$PWD/chain" vdso | laptop pfx-symbolize --debug-dir builds |
		columns dso,callchain | all_match '^.vdso' '\t_start;.*main;'
}

@test "debuginfod serves the binaries, and a dead server costs one wait" {
	needs debuginfod curl && start_hosts
	ssh prod pfx-record -e cpu-clock:u --call-graph dwarf --keep-stacks "$PWD/chain" >raw
	background nsenter -n -t "$network" debuginfod -F -p 8002 -d index builds 2>/dev/null
	id=$(readelf -n chain | sed -n 's/.*Build ID: //p')
	eventually nsenter -n -t "$network" curl -sfo /dev/null --noproxy '*' "http://127.0.0.1:8002/buildid/$id/executable"
	export DEBUGINFOD_URLS=http://127.0.0.1:8002 no_proxy=127.0.0.1 ASAN_OPTIONS=detect_leaks=0
	laptop pfx-symbolize raw | columns callchain | all_match 'leaf$' '^_start;.*inlined_step;leaf'
	kill -STOP $!
	rm -r .cache
	laptop pfx-symbolize raw 2>err >stream
	equal "$(grep -c 'debuginfod.*not' err)" 1
}

# bats test_tags=promise:damage
@test "a dropped connection is not taken for a whole recording" {
	start_hosts
	keep_running
	nsenter -n -t "$network" /usr/bin/ssh -nF config prod pfx-record -z -p $! >raw 3>&- &
	has_leaf() { grep -qx leaf <<<"$(pfx-symbolize -q raw 2>/dev/null | columns sym 2>/dev/null)"; }
	eventually has_leaf
	kill -KILL $!
	run bash -c 'pfx-symbolize raw | pfx-fmt >out; echo "${PIPESTATUS[*]}"'
	equal "${lines[-1]}" '1 1'
	has "$(cat out)" ' leaf+0x'
}
