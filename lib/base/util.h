/*
 * What every file needs: fixed-size integers, a view of bytes, allocation and scope guards.
 *
 * Allocation does not fail: when memory runs out the tool says so and exits. Every size that comes
 * from outside is checked against a limit before it is allocated.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(long) == 8,
	       "pfx runs on 64-bit little-endian machines");

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ALIGN_UP(size, unit) (((size) + (unit)-1) / (unit) * (unit))

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
/* For the few functions that are cheap only once their constant arguments are known. */
#define ALWAYS_INLINE inline __attribute__((always_inline))
/* For the rare side of a hot function, whose usual side then needs no large frame. */
#define NEVER_INLINE __attribute__((noinline))
/* A hint, so the place need not exist. */
#define PREFETCH(address, offset)                                                                  \
	__builtin_prefetch((const void *)((uintptr_t)(address) + (offset)))
/* The CPU's own prefetching stops at the end of each page, which stalls a reader of files. */
#define PREFETCH_AFTER(address) PREFETCH(address, 1024)

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define PRINTF_LIST(format_at) __attribute__((format(printf, format_at, 0)))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

/* Bytes that someone else owns. */
struct bytes {
	const uint8_t *data;
	size_t size;
};

static inline struct bytes bytes_of(const void *data, size_t size)
{
	return (struct bytes){ data, size };
}

static inline struct bytes bytes_of_string(const char *text)
{
	return bytes_of(text, strlen(text));
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
	return a.size == b.size && (!a.size || !memcmp(a.data, b.data, a.size));
}

/* The first character mostly decides, without a call. */
static inline bool starts_with(const char *text, const char *prefix)
{
	return !*prefix || (*text == *prefix && !strncmp(text, prefix, strlen(prefix)));
}

bool ends_with(const char *text, const char *suffix);

/* Loads from any alignment. */
static inline uint32_t load_u32(const void *from)
{
	uint32_t value;

	memcpy(&value, from, sizeof(value));
	return value;
}

static inline uint64_t load_u64(const void *from)
{
	uint64_t value;

	memcpy(&value, from, sizeof(value));
	return value;
}

_Noreturn void out_of_memory(void);
__attribute__((returns_nonnull)) void *xcalloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *xreallocarray(void *memory, size_t count, size_t size);
__attribute__((returns_nonnull)) char *xstrdup(const char *text);
__attribute__((returns_nonnull)) char *xasprintf(const char *format, ...) PRINTF(1);
/* A copy with a NUL after it. */
__attribute__((returns_nonnull)) char *bytes_dup(struct bytes bytes);
/* Frees *slot, and puts a copy of the text there. */
void string_replace(char **slot, const char *text);

static inline uint64_t timespec_ns(struct timespec time)
{
	return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

/* In nanoseconds. */
uint64_t clock_now(clockid_t clock);

static inline uint64_t monotonic_now(void)
{
	return clock_now(CLOCK_MONOTONIC);
}

/* When this machine was booted, on the wall clock. */
static inline uint64_t boot_time(void)
{
	return clock_now(CLOCK_REALTIME) - clock_now(CLOCK_BOOTTIME);
}

/* Scope guards: `AUTO_FREE char *path = ...;`, `AUTO(buffer_release) struct buffer text = {};`. */
#define AUTO(release) __attribute__((cleanup(release)))
#define AUTO_FREE AUTO(free_pointer)
/* Closing may be all that such a variable is for. */
#define AUTO_CLOSE AUTO(close_descriptor) __attribute__((unused))

/* Takes a pointer, or a descriptor, away from its guard. */
#define TAKE(pointer)                                                                              \
	({                                                                                         \
		__auto_type taken_ = (pointer);                                                    \
		(pointer) = NULL;                                                                  \
		taken_;                                                                            \
	})

static inline int take_descriptor(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

static inline void free_pointer(void *pointer)
{
	free(*(void **)pointer);
}

/* Sets the descriptor to -1, which it also accepts. Keeps errno. */
void close_descriptor(int *fd);
