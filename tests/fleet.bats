# The ClickHouse recipe of pfx(7), as it is printed, against real servers.
load helpers

on() { (cd "$1" && "${@:2}"); }
ask() { on "$1" clickhouse-client --query "$2"; }
has_rows() { [ "$(ask "$1" 'SELECT count() FROM samples')" -gt 0 ]; }

@test "two hosts feed two shards live, and the answers are those of pfx-fmt" {
	PATH=$PATH:/usr/sbin
	needs clickhouse-server clickhouse-client && needs_namespaces && program chain -DSPIN_MS=200
	cp chain $'it\'s\\ \e[1m' # a name that a table or a terminal could mistake
	tool fleet web1 web2
	for host in web1 web2; do background clickhouse-server --config-file="$PWD/$host/server.xml" &>$host/log; done
	for host in web1 web2; do
		eventually ask $host 'SELECT 1'
		on $host bash ../create.sh
	done

	# Each host records a program of the test in place of all its CPUs, and keeps a copy.
	echo '../chain; ../it*; until [ -e ../seen ]; do sleep 0.1; done' >work
	sed -i 's/ -a / /; s/-F 99/-F 999 sh ..\/work/; s/| pfx-symbolize/& | tee copy/; s/-l 1000/-l 150/' feed.sh
	feeders=()
	for host in web1 web2; do
		TZ=Asia/Tokyo background unshare -u bash -eo pipefail -c "hostname $host; cd $host; . ../feed.sh"
		feeders+=($!)
	done
	for host in web1 web2; do eventually has_rows $host; done
	touch seen
	for pid in "${feeders[@]}"; do wait "$pid"; done

	pfx-decode web1/copy web2/copy >both
	equal "$(ask web1 'SELECT count() FROM fleet')" "$(columns tid both | wc -l)"
	equal "$(on web1 bash ../hottest.sh | head -1)" "$(printf 'leaf\t%d\t2' "$(columns sym both | grep -cx leaf)")"

	# The other shard is asked, for each hour that the recording touched.
	for hour in $(columns tod web1/copy | cut -c1-13 | tr ' ' _ | uniq); do
		sed "s/2027-01-02 14/${hour/_/ }/" folded.sh | on web2 bash
	done >stacks
	lacks "$(<stacks)" $'\e'
	grep -qF "it's\\ ?[1m;" stacks
	totals() { awk '/^chain;/ && !/\[/ { count = $NF; $NF = ""; sum[$0] += count } END { for (stack in sum) print stack sum[stack] }' | sort; }
	totals <stacks | same_as <(pfx-fmt --format folded --weight count web1/copy | totals)
	equal "$(awk '{ sum += $NF } END { print sum }' stacks)" "$(columns tid web1/copy | wc -l)"
}
