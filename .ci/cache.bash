# shellcheck shell=bash
# Keeps what takes long to download or make outside the checkout, for later runs and other checkouts.

# cached NAME KEY COMMAND...: prints the directory that `COMMAND... DIRECTORY` fills. KEY is all that
# its contents depend on. The command runs only if it has not yet succeeded for that key.
cached() (
	set -e
	directory=${XDG_CACHE_HOME:-$HOME/.cache}/pfx-tests/$1-$(sha256sum <<<"$2" | cut -c1-12)
	mkdir -p "${directory%/*}"
	exec 9>"$directory.lock" && flock 9
	# It is made in place, since builds and conda environments cannot be moved.
	if [[ ! -e $directory.made || ! -d $directory ]]; then
		rm -rf --one-file-system "$directory" "$directory.made"
		"${@:3}" "$directory" >&2 9>&-
		touch "$directory.made"
	fi
	echo "$directory"
)
