# Completes the options of pfx's tools, their formats and their events.

_pfx() {
	local line=${COMP_LINE:0:COMP_POINT} words candidates stem=
	local word=${line##*[[:space:]]}
	read -ra words <<<"${line%"$word"}"
	case ${words[0]##*/}:${words[-1]}:$word in
	pfx-record:-e:* | pfx-record:--event:*)
		stem=${word%"${word##*[,\{]}"}
		candidates=$("${words[0]}" -q --list --name-only 2>/dev/null)
		;;
	*:--format:*) candidates='text csv tsv jsonl report annotate folded flamegraph pprof firefox' ;;
	*:--call-graph:*) candidates='fp dwarf lbr' ;;
	*:--gen-script:*) candidates='python perl' ;;
	*)
		[[ $word == -* ]] || return 0
		candidates=$("${words[0]}" --help | sed -n 's/^ \{2,6\}\(-., \)\?\(--[-a-z]*\).*/\2/p')
		;;
	esac
	mapfile -t COMPREPLY < <(compgen -P "$stem" -W "$candidates" -- "${word#"$stem"}")
	# bash replaces only what follows the last colon.
	[[ $word != *:* ]] || COMPREPLY=("${COMPREPLY[@]#"${word%:*}:"}")
}

complete -o default -F _pfx pfx-record pfx-decode pfx-filter pfx-symbolize pfx-fmt
