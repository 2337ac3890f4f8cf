#include "settings.h"

#include <unistd.h>

#include "base/text.h"
#include "event/event.h"
#include "event/names.h"
#include "event/registers.h"
#include "os/file.h"

void settings_release(struct settings *settings)
{
	vec_each(request, &settings->events)
		vec_release(&request->filters);
	vec_release(&settings->events);
	vec_release(&settings->command);
	vec_release(&settings->pids);
	vec_release(&settings->tids);
	vec_release(&settings->cpus);
	string_vec_release(&settings->cgroups);
}

uint64_t all_registers(void)
{
	/* x86-64 refuses the four segment registers in the middle. */
	return architecture_of(NULL) == ARCH_X86 ? 0xff0fff : (1ULL << 33) - 1;
}

long long kernel_setting(const char *name, long long otherwise)
{
	AUTO_FREE char *text = file_read_text("/proc/sys/kernel/%s", name);

	return text ? strtoll(text, NULL, 10) : otherwise;
}

struct error *check_dump_size(uint64_t size, uint32_t *result)
{
	*result = ALIGN_UP(size, 8);
	return size && size <= DUMP_SIZE_MAX
		       ? NULL
		       : error_usage("a stack dump has from 8 to %d bytes", DUMP_SIZE_MAX);
}

struct error *parse_chain(void *target, const char *value)
{
	static const char *const names[] = { "no", "fp", "dwarf", "lbr" };
	struct chain_choice *chain = target;
	size_t length = strcspn(value, ",");
	uint64_t number = 0;

	for (chain->method = 0; chain->method < COUNT_OF(names); chain->method++)
		if (bytes_equal(bytes_of(value, length), bytes_of_string(names[chain->method])))
			break;
	if (chain->method == COUNT_OF(names) ||
	    (value[length] &&
	     (chain->method == CHAIN_LBR || !text_parse_u64(value + length + 1, &number))))
		return error_usage("'%s' is not fp, fp,FRAMES, dwarf, dwarf,SIZE, lbr or no",
				   value);
	if (value[length] && chain->method == CHAIN_DWARF)
		return check_dump_size(number, &chain->dump_size);
	chain->max_frames = MIN(number, UINT16_MAX) ?: chain->max_frames;
	return NULL;
}

struct error *parse_clock(void *target, const char *value)
{
	static const char *const short_names[CLOCK_IDS] = { [CLOCK_REALTIME] = "real",
							    [CLOCK_MONOTONIC] = "mono",
							    [CLOCK_MONOTONIC_RAW] = "raw",
							    [CLOCK_BOOTTIME] = "boot" };
	const char *name =
		value + (strncasecmp(value, "CLOCK_", strlen("CLOCK_")) ? 0 : strlen("CLOCK_"));
	uint64_t number;

	for (clockid_t clock = 0; clock < CLOCK_IDS; clock++) {
		if (clock_name(clock) &&
		    (!strcasecmp(name, clock_name(clock)) ||
		     !strcasecmp(name, short_names[clock] ?: clock_name(clock)) ||
		     (text_parse_u64(value, &number) && number == (uint64_t)clock))) {
			*(clockid_t *)target = clock;
			return NULL;
		}
	}
	return error_usage("'%s' is not monotonic, monotonic_raw, realtime, boottime or tai",
			   value);
}

struct error *parse_level(void *target, const char *value)
{
	enum { HIGHEST = 22 };
	uint64_t level = 1;

	if (value && (!text_parse_u64(value, &level) || level > HIGHEST))
		return error_usage("'%s' is not a level from 0 to %d", value, HIGHEST);
	*(int *)target = (int)level;
	return NULL;
}

struct error *parse_branch_type(void *target, const char *value)
{
	/* In the order of their bits. */
	static const char *const names[] = { "u",	  "k",	      "hv",	  "any",
					     "any_call",  "any_ret",  "ind_call", "abort_tx",
					     "in_tx",	  "no_tx",    "cond",	  "stack",
					     "ind_jmp",	  "call",     "no_flags", "no_cycles",
					     "save_type", "hw_index", "priv",	  "counter" };
	AUTO(string_vec_release) string_vec words = {};
	AUTO(buffer_release) struct buffer known = {};
	uint64_t *type = target;

	TRY(option_list(&words, value ?: "any"));
	vec_each(word, &words) {
		size_t bit = 0;

		for (known.size = 0; bit < COUNT_OF(names) && strcasecmp(*word, names[bit]) != 0;
		     bit++)
			buffer_printf(&known, "%s%s", bit ? ", " : "", names[bit]);
		if (bit == COUNT_OF(names))
			return error_usage("unknown kind of branch '%s': the kinds are %s", *word,
					   buffer_string(&known));
		*type |= 1ULL << bit;
	}
	if (!(*type & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL))
		*type = PERF_SAMPLE_BRANCH_ANY;
	return NULL;
}

struct error *parse_registers(void *target, const char *value)
{
	AUTO(string_vec_release) string_vec words = {};
	AUTO(buffer_release) struct buffer known = {};
	uint64_t *mask = target;

	if (!value) {
		*mask = all_registers();
		return NULL;
	}
	TRY(option_list(&words, value));
	vec_each(word, &words) {
		uint64_t found = 0;

		known.size = 0;
		for (uint64_t left = all_registers(); left; left &= left - 1) {
			const char *name =
				register_name(architecture_of(NULL), __builtin_ctzll(left));

			buffer_printf(&known, " %s", name);
			found |= strcasecmp(*word, name) ? 0 : left & -left;
		}
		if (!found)
			return error_usage("unknown register '%s': the registers are%s", *word,
					   buffer_string(&known));
		*mask |= found;
	}
	return NULL;
}

struct error *parse_period(void *target, const char *value)
{
	uint64_t *number = target;

	return text_parse_u64(value, number) && *number && *number <= INT64_MAX
		       ? NULL
		       : error_usage("'%s' is not a whole number above 0", value);
}

struct error *parse_frequency(void *target, const char *value)
{
	if (strcasecmp(value, "max") != 0)
		return parse_period(target, value);
	*(uint64_t *)target = kernel_setting("perf_event_max_sample_rate", USUAL_FREQUENCY);
	return NULL;
}

/* A number above 0, followed by one of the letters in `units`, each of which has a factor. */
static bool parse_with_unit(const char *text, const char *units, const uint64_t *factors,
			    uint64_t *result)
{
	size_t digits = strspn(text, "0123456789");
	const char *unit = text[digits] && !text[digits + 1] ? strchr(units, text[digits]) : NULL;
	AUTO_FREE char *number = bytes_dup(bytes_of(text, digits));
	uint64_t count;

	if (!unit || !text_parse_u64(number, &count) || !count ||
	    __builtin_mul_overflow(count, factors[unit - units], &count) || count > INT64_MAX)
		return false;
	*result = count;
	return true;
}

static bool parse_bytes(const char *text, uint64_t *size)
{
	static const uint64_t factors[] = { 1, 1, KIB, KIB, MIB, MIB, KIB * MIB, KIB * MIB };

	return parse_with_unit(text, "BbKkMmGg", factors, size);
}

struct error *parse_size(void *target, const char *value)
{
	return parse_bytes(value, target)
		       ? NULL
		       : error_usage("'%s' is not a size with a unit of B, K, M or G, such as 100M",
				     value);
}

struct error *parse_switching(void *target, const char *value)
{
	static const uint64_t times[] = { NS_PER_SECOND, 60 * NS_PER_SECOND, 3600 * NS_PER_SECOND,
					  86400 * NS_PER_SECOND };
	AUTO(string_vec_release) string_vec words = {};
	struct switching *switching = target;

	TRY(option_list(&words, value ?: "signal"));
	vec_each(word, &words) {
		if (!strcmp(*word, "signal"))
			switching->on_signal = true;
		/* The time comes first, since 10m is minutes. */
		else if (!parse_with_unit(*word, "smhd", times, &switching->interval) &&
			 !parse_bytes(*word, &switching->size))
			return error_usage(
				"'%s' is not signal, a time in s, m, h or d, or a size in B, K, M or G",
				*word);
	}
	return NULL;
}

struct error *parse_ring_size(void *target, const char *value)
{
	/* After a comma perf takes the size of the AUX area, which pfx does not use. */
	AUTO_FREE char *number = bytes_dup(bytes_of(value, strcspn(value, ",")));
	uint64_t count, page = getpagesize(), *size = target;
	bool is_size =
		parse_bytes(number, &count) || (text_parse_u64(number, &count) && count &&
						!__builtin_mul_overflow(count, page, &count));

	if (!is_size || count > 1024 * MIB)
		return error_usage(
			"'%s' is not a number of pages or a size such as 8M, of at most 1G", value);
	for (*size = page; *size < count;)
		*size *= 2;
	return NULL;
}

struct error *parse_delay(void *target, const char *value)
{
	uint32_t milliseconds = 0;

	if (!strcmp(value, "-1")) {
		*(uint64_t *)target = ENDLESS_DELAY;
		return NULL;
	}
	TRY(option_u32(&milliseconds, value));
	*(uint64_t *)target = milliseconds * NS_PER_MS;
	return NULL;
}

struct error *parse_duration(void *target, const char *value)
{
	uint64_t *duration = target;

	return text_parse_seconds(value, duration) && *duration && *duration <= INT64_MAX
		       ? NULL
		       : error_usage("'%s' is not a number of seconds above 0", value);
}
