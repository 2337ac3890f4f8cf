#include "machine/catalog.h"

#include <pthread.h>
#include <sys/utsname.h>

enum { USUAL_LIMIT = 1 << 18, SLOT_ID_BITS = 24 };

void host_release(struct host *host)
{
	free(host->name);
	free(host->boot_id);
	free(host->architecture);
	free(host->release);
	buffer_release(&host->header_text);
	buffer_release(&host->printk_formats);
	buffer_release(&host->task_names);
	buffer_release(&host->vdso);
	buffer_release(&host->vdso32);
	*host = (struct host){};
}

/* It is read once, because a recording's every mapping may ask. */
static struct utsname this_machine;

static void read_this_machine(void)
{
	uname(&this_machine);
}

bool host_is_here(const struct host *host)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_this_machine);
	return host->name && !strcmp(host->name, this_machine.nodename);
}

void catalog_init(struct catalog *catalog)
{
	*catalog = (struct catalog){ .limit = USUAL_LIMIT, .kept_modules = 1 };
	vec_add(&catalog->hosts);
	vec_add(&catalog->events);
	vec_add(&catalog->threads);
	vec_add(&catalog->modules);
	vec_add(&catalog->symbols);
	vec_add(&catalog->sites);
	vec_add(&catalog->locations);
}

static void destroy_module(struct module *module)
{
	if (!module)
		return;
	free(module->name);
	free(module->path);
	free(module);
}

void catalog_release(struct catalog *catalog)
{
	vec_each(host, &catalog->hosts)
		host_release(host);
	vec_each(event, &catalog->events)
		event_release(event);
	vec_each(module, &catalog->modules)
		destroy_module(*module);
	vec_release(&catalog->hosts);
	vec_release(&catalog->events);
	vec_release(&catalog->threads);
	vec_release(&catalog->modules);
	vec_release(&catalog->symbols);
	vec_release(&catalog->sites);
	vec_release(&catalog->inlines);
	vec_release(&catalog->locations);
	strings_release(&catalog->strings);
	strings_release(&catalog->module_keys);
	map_release(&catalog->thread_ids);
	map_release(&catalog->symbol_ids);
	map_release(&catalog->site_ids);
	vec_release(&catalog->location_slots);
}

/* Follows each addition that can fill the catalog, and passes its id through. */
static uint32_t after_adding(struct catalog *catalog, uint32_t id)
{
	catalog->is_full =
		catalog->locations.count > catalog->limit ||
		catalog->threads.count + 4 * (catalog->modules.count - catalog->kept_modules) >
			catalog->limit / 4 ||
		catalog->strings.copies.size > 32 * MIB;
	return id;
}

static uint32_t module_id(struct catalog *catalog, const struct module *module)
{
	const struct file_identity *file = &module->identity;
	const uint64_t numbers[] = {
		module->host, module->kind, module->base,     file->major,
		file->minor,  file->inode,  file->generation, file->mapped_by
	};
	AUTO(buffer_release) struct buffer key = {};

	buffer_room(&key, 256);
	buffer_add(&key, numbers, sizeof(numbers));
	buffer_add(&key, &file->build_id, sizeof(file->build_id));
	buffer_add(&key, module->name, strlen(module->name) + 1);
	buffer_add_string(&key, module->path);
	return strings_add(&catalog->module_keys, buffer_bytes(&key));
}

void catalog_reset(struct catalog *catalog)
{
	size_t count = catalog->modules.count;

	catalog->generation += CATALOG_GENERATION_STEP;
	strings_release(&catalog->strings);
	strings_release(&catalog->module_keys);
	map_clear(&catalog->thread_ids);
	map_clear(&catalog->symbol_ids);
	map_clear(&catalog->site_ids);
	catalog->location_slots.count = 0;
	catalog->threads.count = catalog->modules.count = catalog->symbols.count = 1;
	catalog->sites.count = catalog->locations.count = 1;
	catalog->inlines.count = 0;
	for (size_t i = 1; i < count; i++) {
		struct module *module = catalog->modules.items[i];

		if (module->users) {
			module->id = module_id(catalog, module);
			vec_push(&catalog->modules, module);
		} else {
			destroy_module(module);
		}
	}
	catalog->kept_modules = catalog->modules.count;
	catalog->is_full = false;
}

uint32_t catalog_add_string(struct catalog *catalog, const char *text)
{
	return catalog_add_bytes(catalog, bytes_of_string(text));
}

uint32_t catalog_add_bytes(struct catalog *catalog, struct bytes text)
{
	return after_adding(catalog, strings_add(&catalog->strings, text));
}

void catalog_add_inline(struct catalog *catalog, struct site *site, struct inline_frame frame)
{
	if (!site->inline_count++)
		site->first_inline = catalog->inlines.count;
	vec_push(&catalog->inlines, frame);
}

struct host *catalog_host_slot(struct catalog *catalog, uint32_t id)
{
	return vec_slot(&catalog->hosts, id);
}

struct event *catalog_event_slot(struct catalog *catalog, uint32_t id)
{
	return vec_slot(&catalog->events, id);
}

struct module *catalog_add_module(struct catalog *catalog, const struct module *module)
{
	uint32_t id = module_id(catalog, module);

	if (id == catalog->modules.count) {
		struct module *copy = xcalloc(1, sizeof(*copy));

		*copy = *module;
		copy->name = xstrdup(module->name);
		copy->path = xstrdup(module->path);
		copy->id = id;
		copy->users = 0;
		vec_push(&catalog->modules, copy);
	}
	if (module->found_id.size)
		catalog->modules.items[id]->found_id = module->found_id;
	return catalog->modules.items[after_adding(catalog, id)];
}

/* The id under which `ids` has a key. For a new key, `*entry` is added to `table`. */
#define FIND_OR_ADD(table, ids, a, b, entry)                                                       \
	({                                                                                         \
		uint32_t id = map_get(ids, a, b);                                                  \
		if (!id) {                                                                         \
			id = (table)->count;                                                       \
			map_put(ids, a, b, id);                                                    \
			vec_push(table, *(entry));                                                 \
		}                                                                                  \
		id;                                                                                \
	})

static uint64_t pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

uint32_t catalog_add_thread(struct catalog *catalog, const struct thread *thread)
{
	return after_adding(catalog, FIND_OR_ADD(&catalog->threads, &catalog->thread_ids,
						 pair(thread->pid, thread->tid),
						 pair(thread->host, thread->name), thread));
}

uint32_t catalog_add_symbol(struct catalog *catalog, const struct symbol *symbol)
{
	uint64_t rest =
		pair(symbol->name, (symbol->end - symbol->start) << 2 | (symbol->binding & 3));

	return FIND_OR_ADD(&catalog->symbols, &catalog->symbol_ids, symbol->start, rest, symbol);
}

uint32_t catalog_add_site(struct catalog *catalog, const struct site *site)
{
	bool is_generated = site->module && site_module(catalog, site)->kind == MODULE_JIT;
	uint32_t symbol = site->flags & SITE_AMBIGUOUS ? UINT32_MAX : site->symbol;
	uint64_t rest =
		pair(site->module << 2 | (site->flags & SITE_KINDS), is_generated ? symbol : 0);

	return FIND_OR_ADD(&catalog->sites, &catalog->site_ids, site->offset, rest, site);
}

uint32_t catalog_merge_site(struct catalog *catalog, const struct site *site,
			    const struct inline_frame *inlines)
{
	size_t old_count = catalog->sites.count;
	uint32_t id = catalog_add_site(catalog, site);
	struct site *known = catalog_site(catalog, id);

	if (id < old_count && !(site->flags & ~known->flags))
		return id;
	*known = *site;
	known->inline_count = 0;
	for (size_t i = 0; i < site->inline_count; i++)
		catalog_add_inline(catalog, known, inlines[i]);
	return id;
}

/* The id of an equal location that has a slot. If there is none, `new_id` is given one. */
static inline uint32_t find_or_index_location(struct catalog *catalog,
					      const struct location *location, uint32_t new_id)
{
	uint64_t hash = hash_pair(location->address, pair(location->site, location->mode));
	uint32_t tag = hash >> 32 & UINT32_MAX << SLOT_ID_BITS;

	for (size_t i = hash;; i++) {
		uint32_t *slot =
			&catalog->location_slots.items[i & (catalog->location_slots.count - 1)];
		uint32_t id = *slot ^ tag;

		if (!*slot) {
			*slot = tag | new_id;
			return new_id;
		}
		if (id >> SLOT_ID_BITS)
			continue;
		const struct location *known = catalog_location(catalog, id);

		if (known->address == location->address && known->site == location->site &&
		    known->mode == location->mode)
			return id;
	}
}

static void grow_location_slots(struct catalog *catalog)
{
	size_t count = MAX(catalog->location_slots.count, 16);

	while (count / 2 < catalog->locations.count)
		count *= 2;
	catalog->location_slots.count = 0;
	vec_slot(&catalog->location_slots, count - 1);
	for (uint32_t id = 1; id < catalog->locations.count; id++)
		find_or_index_location(catalog, catalog_location(catalog, id), id);
}

uint32_t catalog_append_location(struct catalog *catalog, const struct location *location)
{
	vec_push(&catalog->locations, *location);
	return after_adding(catalog, catalog->locations.count - 1);
}

uint32_t catalog_add_location(struct catalog *catalog, const struct location *location)
{
	if (UNLIKELY(catalog->locations.count > catalog->location_slots.count / 2))
		grow_location_slots(catalog);
	uint32_t id = find_or_index_location(catalog, location, catalog->locations.count);

	return id == catalog->locations.count ? catalog_append_location(catalog, location) : id;
}

char *module_short_name(const struct module *module)
{
	const char *name = basename(module->name), *suffix = strstr(name, ".ko");

	if (module->kind != MODULE_KERNEL_MODULE)
		return xstrdup(name);
	char *result = suffix && name[0] != '[' ? xasprintf("[%.*s]", (int)(suffix - name), name)
						: xstrdup(name);

	for (char *dash = result; (dash = strchr(dash, '-'));)
		*dash = '_';
	return result;
}

struct tracepoint *catalog_parse_tracepoint(const struct catalog *catalog,
					    const struct event *event)
{
	uint32_t flags = catalog->hosts.items[event->host].flags;

	return tracepoint_create(event, flags & HOST_BIG_ENDIAN, flags & HOST_32_BIT ? 4 : 8);
}

void sample_raw_chain(const struct catalog *catalog, const struct sample *sample, u64_vec *out)
{
	struct bytes kept = sample_bytes(sample, PART_RAW_CHAIN);
	struct ids frames = sample_ids(sample, PART_FRAMES);
	int mode = -1;

	out->count = 0;
	for (size_t at = 0; at + sizeof(uint64_t) <= kept.size; at += sizeof(uint64_t))
		vec_push(out, load_u64(kept.data + at));
	for (size_t i = 0; i < frames.count; i++) {
		const struct location *frame = &catalog->locations.items[frames.items[i]];

		if (sample_has(sample, PART_RAW_CHAIN) &&
		    !(catalog->sites.items[frame->site].flags & SITE_UNWOUND))
			continue;
		if (frame->mode != mode)
			vec_push(out, frame->mode == PERF_RECORD_MISC_KERNEL ? PERF_CONTEXT_KERNEL
				      : frame->mode == PERF_RECORD_MISC_USER ? PERF_CONTEXT_USER
									     : PERF_CONTEXT_HV);
		mode = frame->mode;
		vec_push(out, frame->address);
	}
}
