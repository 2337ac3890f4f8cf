#include "machine/catalog.h"

#include <pthread.h>
#include <sys/utsname.h>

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
	*catalog = (struct catalog){ .limit = CATALOG_USUAL_LIMIT, .kept_modules = 1 };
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
	id_index_release(&catalog->thread_ids);
	id_index_release(&catalog->module_ids);
	id_index_release(&catalog->symbol_ids);
	id_index_release(&catalog->site_ids);
	id_index_release(&catalog->location_ids);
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

void catalog_reset(struct catalog *catalog)
{
	size_t count = catalog->modules.count;

	catalog->generation += CATALOG_GENERATION_STEP;
	strings_release(&catalog->strings);
	id_index_clear(&catalog->thread_ids);
	id_index_clear(&catalog->module_ids);
	id_index_clear(&catalog->symbol_ids);
	id_index_clear(&catalog->site_ids);
	id_index_clear(&catalog->location_ids);
	catalog->threads.count = catalog->modules.count = catalog->symbols.count = 1;
	catalog->sites.count = catalog->locations.count = 1;
	catalog->inlines.count = 0;
	for (size_t i = 1; i < count; i++) {
		struct module *module = catalog->modules.items[i];

		if (module->users) {
			module->id = catalog->modules.count;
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

static uint64_t pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

static uint64_t hash_module(const void *catalog, const void *entry)
{
	const struct module *module = entry;

	return hash_pair(hash_bytes(bytes_of_string(module->path)) + module->base,
			 hash_pair(module->identity.inode + module->identity.mapped_by,
				   hash_bytes(build_id_bytes(&module->identity.build_id)) +
					   module->identity.generation + module->host));
}

static bool modules_are_equal(const void *catalog, const void *first, const void *second)
{
	const struct module *a = first, *b = second;
	const struct file_identity *x = &a->identity, *y = &b->identity;

	return a->host == b->host && a->kind == b->kind && a->base == b->base &&
	       x->major == y->major && x->minor == y->minor && x->inode == y->inode &&
	       x->generation == y->generation && x->mapped_by == y->mapped_by &&
	       bytes_equal(build_id_bytes(&x->build_id), build_id_bytes(&y->build_id)) &&
	       !strcmp(a->path, b->path) && !strcmp(a->name, b->name);
}

static const void *module_at(const void *catalog, uint32_t id)
{
	return catalog_module(catalog, id);
}

struct module *catalog_add_module(struct catalog *catalog, const struct module *module)
{
	const struct id_keys keys = { hash_module, modules_are_equal, module_at };

	if (!id_index_has_room(&catalog->module_ids, catalog->modules.count))
		id_index_rebuild(&catalog->module_ids, keys, catalog, catalog->modules.count);
	uint32_t id = id_index_find_or_add(&catalog->module_ids, keys, catalog, module,
					   catalog->modules.count);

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

/* What tells apart the entries of each of the other tables fits in two words. */
struct key {
	uint64_t a, b;
};

static struct key thread_key(const struct catalog *catalog, const struct thread *thread)
{
	return (struct key){ pair(thread->pid, thread->tid), pair(thread->host, thread->name) };
}

static struct key symbol_key(const struct catalog *catalog, const struct symbol *symbol)
{
	return (struct key){ symbol->start, pair(symbol->name, (symbol->end - symbol->start) << 2 |
								       (symbol->binding & 3)) };
}

static ALWAYS_INLINE struct key site_key(const struct catalog *catalog, const struct site *site)
{
	uint32_t symbol = site->flags & SITE_AMBIGUOUS ? UINT32_MAX : site->symbol;
	bool is_generated =
		symbol && site->module && site_module(catalog, site)->kind == MODULE_JIT;

	return (struct key){ site->offset, pair(site->module << 2 | (site->flags & SITE_KINDS),
						is_generated ? symbol : 0) };
}

static struct key location_key(const struct catalog *catalog, const struct location *location)
{
	return (struct key){ location->address, pair(location->site, location->mode) };
}

/* Defines find_or_add_NAME(), for the table that has NAME_key(). */
#define DEFINE_FIND_OR_ADD(name)                                                                   \
	static inline uint64_t hash_##name(const void *catalog, const void *entry)                 \
	{                                                                                          \
		struct key key = name##_key(catalog, entry);                                       \
		return hash_pair(key.a, key.b);                                                    \
	}                                                                                          \
	static inline bool name##s_are_equal(const void *catalog, const void *a, const void *b)    \
	{                                                                                          \
		struct key x = name##_key(catalog, a), y = name##_key(catalog, b);                 \
		return x.a == y.a && x.b == y.b;                                                   \
	}                                                                                          \
	static inline const void *name##_at(const void *catalog, uint32_t id)                      \
	{                                                                                          \
		return catalog_##name(catalog, id);                                                \
	}                                                                                          \
	static const struct id_keys name##_keys = { hash_##name, name##s_are_equal, name##_at };   \
	static NEVER_INLINE void index_##name##s(struct catalog *catalog)                          \
	{                                                                                          \
		id_index_rebuild(&catalog->name##_ids, name##_keys, catalog,                       \
				 catalog->name##s.count);                                          \
	}                                                                                          \
	static ALWAYS_INLINE uint32_t find_or_add_##name(struct catalog *catalog,                  \
							 const struct name *entry)                 \
	{                                                                                          \
		if (!id_index_has_room(&catalog->name##_ids, catalog->name##s.count))              \
			index_##name##s(catalog);                                                  \
		uint32_t id = id_index_find_or_add(&catalog->name##_ids, name##_keys, catalog,     \
						   entry, catalog->name##s.count);                 \
		if (id == catalog->name##s.count)                                                  \
			vec_push(&catalog->name##s, *entry);                                       \
		return id;                                                                         \
	}

DEFINE_FIND_OR_ADD(thread)
DEFINE_FIND_OR_ADD(symbol)
DEFINE_FIND_OR_ADD(site)
DEFINE_FIND_OR_ADD(location)

uint32_t catalog_add_thread(struct catalog *catalog, const struct thread *thread)
{
	return after_adding(catalog, find_or_add_thread(catalog, thread));
}

uint32_t catalog_add_symbol(struct catalog *catalog, const struct symbol *symbol)
{
	return find_or_add_symbol(catalog, symbol);
}

ALWAYS_INLINE uint32_t catalog_add_site(struct catalog *catalog, const struct site *site)
{
	return find_or_add_site(catalog, site);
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

uint32_t catalog_append_location(struct catalog *catalog, const struct location *location)
{
	vec_push(&catalog->locations, *location);
	catalog->is_full |= catalog->locations.count > catalog->limit;
	return catalog->locations.count - 1;
}

ALWAYS_INLINE uint32_t catalog_add_location(struct catalog *catalog,
					    const struct location *location)
{
	uint32_t id = find_or_add_location(catalog, location);

	catalog->is_full |= id >= catalog->limit;
	return id;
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
