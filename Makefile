# `make` builds the five tools into build/bin. README.md lists the other targets.

PREFIX ?= /usr/local
BUILD ?= build
CFLAGS ?= -O2 -g -flto=auto

VERSION := $(shell sed -n 's/^.define PFX_VERSION "\(.*\)"/\1/p' lib/cli/options.h)
TOOLS := $(addprefix pfx-,record decode filter symbolize fmt)

WARNINGS := -Wall -Wextra -Wshadow -Wformat -Wformat-security -Wmissing-prototypes -Wundef \
	-Wno-unused-parameter -Wno-missing-field-initializers $(WERROR)
HARDENING ?= -D_FORTIFY_SOURCE=2 -fstack-protector-strong -fstack-clash-protection
LINKING ?= -pie
# $(call found,PATTERN): those of the options that .ci/configure found. It works only in recipes.
CONFIG := $(BUILD)/gen/config.h
found = $(filter $(1),$(file <$(BUILD)/gen/flags))
ALL_CPPFLAGS = -D_GNU_SOURCE -iquote lib -iquote $(BUILD)/gen -I cmd/pfx-filter/include \
	$(call found,-isystem%) $(CPPFLAGS)
ALL_CFLAGS = -std=gnu17 -pthread $(WARNINGS) $(HARDENING) -ffile-prefix-map=$(CURDIR)=. $(CFLAGS)
ALL_LDFLAGS = $(LINKING) -Wl,--as-needed,-z,relro,-z,now $(LDFLAGS)

# With --as-needed, a program keeps only those of these that it uses.
LIBS_resolve := -ldw -lelf -liberty -llzma
LIBS_record = $(call found,-lbpf) -lpfm -ltracefs $(LIBS_resolve)
LIBS_filter = $(LIBS_resolve) -lseccomp $(call found,-lZydis)
LIBS_symbolize := $(LIBS_resolve)
LIBS_fmt := -lprotobuf-c -lunistring
link = $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $(filter %.o,$^) $(LIB) $(1) -ltraceevent -ldeflate -lzstd -ldl $(LDLIBS)

FILTER_SOURCES := $(wildcard cmd/pfx-filter/filters/*.c)
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out $(FILTER_SOURCES),$(wildcard $(1))))
tool_objects = $(call objects,$(addprefix cmd/pfx-$(1)/,*.c */*.c)) $(EXTRA_$(1))
LIB := $(BUILD)/libpfx.a
STAND_IN := $(BUILD)/lib/pfx/bin/perf
PROTO := $(BUILD)/gen/profile.pb-c
EXTRA_fmt := $(BUILD)/obj/$(PROTO).o
FILTERS := $(patsubst cmd/pfx-filter/filters/%.c,$(BUILD)/lib/pfx/dlfilters/%.so,$(FILTER_SOURCES))

.PHONY: all demo check test test-guests test-sanitized test-threads build-sanitized build-threads \
	test-programs bench fuzzers fuzz lint static install uninstall deb clean
.SECONDEXPANSION:
.SECONDARY:
.DELETE_ON_ERROR:

all: $(TOOLS:%=$(BUILD)/bin/%) $(STAND_IN) $(FILTERS)

$(CONFIG): .ci/configure .ci/libraries
	@CC='$(CC) -D_GNU_SOURCE $(CPPFLAGS)' SYSROOT='$(SYSROOT)' .ci/configure $(@D)

$(BUILD)/obj/%.o: %.c Makefile | $(CONFIG)
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -fPIE -MMD -MP -c -o $@ $<

$(LIB): $(call objects,lib/*/*.c lib/*/*/*.c)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/bin/pfx-%: $$(call tool_objects,$$*) $(LIB)
	@mkdir -p $(@D)
	$(call link,$(LIBS_$*))

$(STAND_IN): $(call objects,cmd/perf/*.c) $(LIB)
	@mkdir -p $(@D)
	$(call link)

$(BUILD)/lib/pfx/dlfilters/%.so: cmd/pfx-filter/filters/%.c | $(CONFIG)
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -fPIC -shared $(LDFLAGS) -o $@ $<

$(BUILD)/gen/%.pb-c.c $(BUILD)/gen/%.pb-c.h: cmd/pfx-fmt/summaries/%.proto | $(CONFIG)
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

# The initializers of an array of the errors' names.
$(BUILD)/gen/errno_names.h: | $(CONFIG)
	$(CC) $(CPPFLAGS) -E -dM -include asm-generic/errno.h -xc /dev/null | \
		sed -n 's/^.define \(E[A-Z0-9]*\) \([0-9]*\)$$/[\2] = "\1",/p' | grep . >$@

$(BUILD)/obj/cmd/pfx-filter/durations/syscall_names.o: $(BUILD)/gen/errno_names.h
$(BUILD)/obj/cmd/pfx-fmt/summaries/pprof.o: $(PROTO).h
$(BUILD)/obj/cmd/pfx-fmt/flamegraph/flamegraph.o: $(wildcard $(addprefix cmd/pfx-fmt/flamegraph/*,.css .js .xml))
$(BUILD)/obj/cmd/pfx-fmt/scripts/script.o: $(wildcard cmd/pfx-fmt/runners/*.p[ly])
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

static:
	$(MAKE) BUILD=$(BUILD)/static LINKING=-static-pie CPPFLAGS=-DPFX_STATIC LDLIBS=-lz \
		$(BUILD)/static/bin/pfx-record $(BUILD)/static/bin/pfx-symbolize

clean:
	rm -rf $(BUILD)

# Trying it out, testing and measuring

PARALLEL = -j$(shell nproc)

demo:
	@.ci/packages install build
	@$(MAKE) -s $(PARALLEL) all
	@tests/demo/run $(BUILD)

UNITS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/*.c))
$(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(LIB)
	@mkdir -p $(@D)
	$(call link,$(LIBS_resolve))
$(BUILD)/tests/polls: $(call objects,$(addprefix cmd/pfx-record/waits/,account.c ledger.c lost_births.c polling.c samples.c))
$(BUILD)/tests/trace_steps: $(call objects,cmd/pfx-fmt/trace/trace_[sl]*.c)
test-programs: all $(UNITS)

check:
	@.ci/packages install build check
	@$(MAKE) -s $(PARALLEL) test-programs
	@TAG=check tests/run $(BUILD) $(TESTS)

test:
	@.ci/packages install build test
	@$(MAKE) -s $(PARALLEL) test-programs
	@tests/run $(BUILD) $(TESTS)

test-guests:
	@.ci/packages install build test guests
	@tests/guests/run $(BUILD) $(TESTS)

bench:
	@.ci/packages install build test bench
	@$(MAKE) -s $(PARALLEL) all
	@tests/bench/run $(BUILD) $(ONLY)

# The fuzzers of the two streams call the real main() of pfx-fmt and pfx-decode.
FUZZERS := $(patsubst tests/fuzz/%.c,$(BUILD)/fuzzers/%,$(wildcard tests/fuzz/*.c))
as_library = $(patsubst %/main.o,%/entry.o,$(call tool_objects,$(1)))
$(BUILD)/obj/cmd/pfx-%/entry.o: $(BUILD)/obj/cmd/pfx-%/main.o
	objcopy --redefine-sym main=pfx_$*_main $< $@
$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(LIB)
	@mkdir -p $(@D)
	$(call link,-fsanitize=fuzzer $(LIBS_resolve) $(LIBS_record) $(LIBS_fmt))
$(BUILD)/fuzzers/raw $(BUILD)/fuzzers/samples: $(call as_library,fmt) $(call as_library,decode)
$(BUILD)/fuzzers/event_text: $(call as_library,record)
fuzzers: $(FUZZERS)

SANITIZED := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
fuzz: all
	$(MAKE) -s $(PARALLEL) BUILD=$(BUILD)/fuzz CC=clang HARDENING= \
		CFLAGS='$(SANITIZED) -fsanitize=fuzzer-no-link' fuzzers
	tests/fuzz/run $(BUILD) $(SECONDS)

# build-NAME makes the programs that test-NAME runs.
build-sanitized test-sanitized:
	$(MAKE) BUILD=$(BUILD)/sanitized HARDENING= CFLAGS='$(SANITIZED)' $(sanitizer_goal)

build-threads test-threads:
	TAG=threads $(MAKE) BUILD=$(BUILD)/threads HARDENING= CFLAGS='-O1 -g -fsanitize=thread' $(sanitizer_goal)
sanitizer_goal = $(if $(filter build-%,$@),test-programs,test)

lint: $(CONFIG) $(PROTO).h $(BUILD)/gen/errno_names.h
	.ci/lint $(ALL_CPPFLAGS) -std=gnu17

# Installing

# FILE:DIRECTORY, where DIRECTORY is under the prefix.
INSTALLED := $(TOOLS:%=$(BUILD)/bin/%:bin) $(STAND_IN):lib/pfx/bin $(FILTERS:%=%:lib/pfx/dlfilters) \
	cmd/pfx-filter/include/perf/perf_dlfilter.h:include/pfx/perf \
	$(FILTER_SOURCES:%=%:share/pfx/dlfilters) \
	$(patsubst %,%:share/pfx/runners,$(wildcard cmd/pfx-fmt/runners/runner.*)) \
	cmd/pfx-fmt/runners/pfx.py:$(or $(PYTHON_DIRECTORY),share/pfx/python) \
	$(foreach n,1 5 7,$(patsubst %,%:share/man/man$(n),$(wildcard man/*.$(n)))) \
	$(TOOLS:%=$(BUILD)/completions/%:share/bash-completion/completions)
source_of = $(word 1,$(subst :, ,$(1)))
target_of = "$(DESTDIR)$(PREFIX)/$(word 2,$(subst :, ,$(1)))/$(notdir $(call source_of,$(1)))"
define newline


endef

$(BUILD)/completions/%: cmd/completion.bash
	@mkdir -p $(@D) && cp $< $@

install: $(foreach file,$(INSTALLED),$(call source_of,$(file)))
	$(foreach file,$(INSTALLED),install -D -m $(if $(filter %bin,$(file)),755,644) \
		$(call source_of,$(file)) $(call target_of,$(file))$(newline))

uninstall:
	rm -f $(foreach file,$(INSTALLED),$(call target_of,$(file)))
	rm -rf $(foreach directory,lib include share,"$(DESTDIR)$(PREFIX)/$(directory)/pfx")

deb: all
	rm -rf $(BUILD)/deb
	$(MAKE) -s install DESTDIR=$(BUILD)/deb/debian/pfx PREFIX=/usr \
		PYTHON_DIRECTORY=lib/python3/dist-packages
	.ci/make-deb $(BUILD) $(VERSION)
