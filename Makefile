# `make` builds the five tools into build/bin. README.md lists the other targets.

PREFIX ?= /usr/local
BUILD ?= build
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g -flto=auto

VERSION := $(shell sed -n 's/^.define PFX_VERSION "\(.*\)"/\1/p' lib/base/options.h)
TOOLS := record decode filter symbolize fmt

WARNINGS := -Wall -Wextra -Wshadow -Wformat -Wformat-security -Wmissing-prototypes -Wundef \
	-Wno-unused-parameter -Wno-missing-field-initializers
HARDENING ?= -D_FORTIFY_SOURCE=2 -fstack-protector-strong -fstack-clash-protection
LINKING ?= -pie
ALL_CPPFLAGS = -D_GNU_SOURCE -iquote lib -iquote $(BUILD)/gen -I cmd/pfx-filter/include \
	-isystem $(SYSROOT)/usr/include/traceevent -isystem $(SYSROOT)/usr/include/tracefs $(CPPFLAGS)
ALL_CFLAGS = -std=gnu17 -pthread -fPIE $(WARNINGS) $(HARDENING) -ffile-prefix-map=$(CURDIR)=. $(CFLAGS)
ALL_LDFLAGS = $(LINKING) -Wl,--as-needed,-z,relro,-z,now $(LDFLAGS)

# With --as-needed, a program keeps only those of these that it uses.
LIBS_common := -ltraceevent -lzstd
LIBS_resolve := -ldw -lelf -liberty -llzma -ldeflate
LIBS_record := -lbpf -lelf -lpfm -ltracefs -liberty
LIBS_filter := $(LIBS_resolve) -lZydis
LIBS_symbolize := $(LIBS_resolve)
LIBS_fmt := -lprotobuf-c -ldeflate -lunistring

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1)))
LIB := $(BUILD)/libpfx.a
PROTO := $(BUILD)/gen/profile.pb-c

all: $(TOOLS:%=$(BUILD)/bin/pfx-%)

$(BUILD)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(LIB): $(call objects,lib/*/*.c)
	rm -f $@ && $(AR) rcs $@ $^

.SECONDEXPANSION:
$(BUILD)/bin/pfx-%: $$(call objects,cmd/pfx-$$*/*.c cmd/pfx-$$*/events/*.c cmd/pfx-$$*/probes/*.c) $(LIB)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $(filter %.o,$^) $(LIB) $(LIBS_$*) $(LIBS_common) $(LDLIBS)

$(PROTO).c $(PROTO).h &: cmd/pfx-fmt/profile.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<
$(BUILD)/bin/pfx-fmt: $(BUILD)/obj/$(PROTO).o
$(BUILD)/obj/cmd/pfx-fmt/pprof.o: $(PROTO).h
$(BUILD)/obj/cmd/pfx-fmt/flamegraph.o: cmd/pfx-fmt/flamegraph.css cmd/pfx-fmt/flamegraph.js
.SECONDARY:
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
$(BUILD)/obj/cmd/pfx-fmt/script.o: $(wildcard cmd/pfx-fmt/runners/*.p[ly])
