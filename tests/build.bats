# What the build makes of a system's libraries. .ci/debian-11 runs a build that lacks some.
load helpers

# shadow HEADER TEXT: the compiler finds this in place of the system's header.
shadow() {
	mkdir -p "include/$(dirname "$1")"
	echo "$2" >"include/$1"
}

configure() { make -sC "$TESTS/.." BUILD="$PWD/build" CPPFLAGS="-I$PWD/include" "$PWD/build/gen/config.h"; }

@test "make names a missing library, and its package where there is apt" {
	needs apt-get
	shadow zstd.h '#error absent'
	shadow lzma.h '/* too old */'
	run -2 configure
	has "$output" 'apt-get install libzstd-dev liblzma-dev'
	mkdir bin
	cp -s /usr/bin/{make,sed,find,grep,dirname,cc,as,pkg-config,protoc-c} bin/
	PATH=$PWD/bin configure 2>err || true
	has "$(cat err)" $'libzstd 1.4 or later, with its header zstd.h\n  liblzma 5.2 or later'
	lacks "$(cat err)" apt
	[ ! -e build/gen/config.h ]
}

@test "an optional library that is absent or too old is left out, and make says so" {
	shadow Zydis/Decoder.h '#error absent'
	shadow bpf/libbpf.h '/* too old */'
	run -0 configure
	has "$output" 'without BPF programs as events, which need libbpf 0.7'
	has "$output" 'without x86 instructions for dlfilters, which need libZydis 4.0'
	has "$(cat build/gen/config.h)" $'HAVE_LIBBPF 0\n#define HAVE_LIBZYDIS 0'
	run -1 grep -e -lbpf -e -lZydis build/gen/flags
}

@test "headers are found where other distributions keep them" {
	mkdir -p elsewhere/libtracefs
	echo 'const char *tracefs_tracing_dir(void);' >elsewhere/libtracefs/tracefs.h
	printf 'Name: libtracefs\nDescription: moved\nVersion: 1.0\nCflags: -I%s\n' "$PWD/elsewhere/libtracefs" \
		>elsewhere/libtracefs.pc
	shadow libiberty/demangle.h '#error absent'
	shadow demangle.h 'int rust_demangle_callback(void);'
	PKG_CONFIG_PATH=$PWD/elsewhere configure
	has "$(cat build/gen/flags)" "-isystem$PWD/elsewhere/libtracefs"
	has "$(cat build/gen/config.h)" 'HAVE_TRACE_LOG_LEVELS 0'
}
