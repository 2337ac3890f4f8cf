#include "services.h"

#include "config.h"
#include "event/registers.h"

#if HAVE_LIBZYDIS
#include <Zydis/Decoder.h>
#endif

void services_release(struct services *services)
{
	id_table_release(&services->ip_places);
	vec_release(&services->chain);
	vec_release(&services->aligned);
}

/* Filters cast these to structures, so they get aligned copies. */
static void show_arrays(struct services *services, const struct sample *sample)
{
	struct bytes branches = sample_bytes(sample, PART_BRANCHES),
		     payload = sample_bytes(sample, PART_PAYLOAD);
	struct perf_dlfilter_sample *view = &services->view;
	size_t branch_words = ALIGN_UP(branches.size, 8) / 8;

	vec_reserve(&services->aligned, branch_words + payload.size / 8 + 2);
	if (branches.data) {
		view->brstack = memcpy(services->aligned.items, branches.data, branches.size);
		view->brstack_nr = sample_branch_count(sample);
	}
	if (payload.data) {
		view->raw_data =
			memcpy(services->aligned.items + branch_words, payload.data, payload.size);
		view->raw_size = payload.size;
	}
}

static NEVER_INLINE void show_parts(struct services *services, const struct event *event,
				    const struct sample *sample)
{
	struct perf_dlfilter_sample *view = &services->view;
	struct weights weights = sample_weights(sample, event->attr.sample_type);

	view->id = sample_has(sample, PART_ID) ? sample_number(sample, PART_ID) : UINT64_MAX;
	view->stream_id = sample_has(sample, PART_STREAM_ID) ? sample_number(sample, PART_STREAM_ID)
							     : UINT64_MAX;
	view->addr = sample_number(sample, PART_ADDRESS);
	view->addr_correlates_sym = sample_ids(sample, PART_ADDRESS_LOCATION).count > 0;
	view->weight = weights.weight;
	view->ins_lat = weights.instruction_latency;
	view->p_stage_cyc = weights.retire_latency;
	view->transaction = sample_number(sample, PART_TRANSACTION);
	view->data_src = sample_data_source(sample);
	view->phys_addr = sample_number(sample, PART_PHYSICAL_ADDRESS);
	view->data_page_size = sample_number(sample, PART_DATA_PAGE_SIZE);
	view->code_page_size = sample_number(sample, PART_CODE_PAGE_SIZE);
	view->cgroup = sample_number(sample, PART_CGROUP);
	view->raw_data = view->brstack = NULL;
	view->raw_callchain = NULL;
	view->raw_size = view->brstack_nr = view->raw_callchain_nr = 0;
	if (sample_has(sample, PART_FRAMES)) {
		vec_reserve(&services->chain, 1);
		sample_raw_chain(services->catalog, sample, &services->chain);
		view->raw_callchain = (const __u64 *)services->chain.items;
		view->raw_callchain_nr = services->chain.count;
	}
	if (sample_has(sample, PART_BRANCHES) || sample_has(sample, PART_PAYLOAD))
		show_arrays(services, sample);
}

void services_show(struct services *services, const struct sample *sample)
{
	const struct catalog *catalog = services->catalog;
	const struct event *event = sample_event(catalog, sample);
	struct perf_dlfilter_sample *view = &services->view;

	services->sample = sample;
	services->ip_place = NULL;
	services->address_place.size = 0;
	view->size = sizeof(*view);
	view->ip = catalog_location(catalog, sample->location)->address;
	view->pid = sample_thread(catalog, sample)->pid;
	view->tid = sample_thread(catalog, sample)->tid;
	view->time = sample->time;
	view->period = sample->period;
	view->cpu = sample->cpu;
	view->misc = sample_misc(catalog, sample);
	view->cpumode = view->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	view->event = event->name;
	view->vcpu = -1;
	if (sample->present || !services->shows_no_parts)
		show_parts(services, event, sample);
	services->shows_no_parts = !sample->present;
}

/* NULL unless the filter is in one of its hooks. */
static struct services *during_hook(void *context)
{
	struct plugin *plugin = context;

	return plugin && plugin->running && plugin->services->is_in_hook ? plugin->services : NULL;
}

static NEVER_INLINE void describe(struct services *services, uint32_t location,
				  struct perf_dlfilter_al *place)
{
	const struct catalog *catalog = services->catalog;
	const struct site *site =
		lookup_site(services->lookup, services->sample, location, SITE_NAMED);
	const struct module *module = site_module(catalog, site);
	const struct symbol *symbol = site_symbol(catalog, site);
	uint64_t address = catalog_location(catalog, location)->address;

	*place = (struct perf_dlfilter_al){ sizeof(*place), .addr = module ? site->offset : address,
					    .is_kernel_ip = address >> 63 ||
							    (module && module_is_kernel(module)) };
	if (module) {
		place->dso = module->name;
		place->is_64_bit = !(site->flags & SITE_32_BIT);
		place->buildid = (__u8 *)module_build_id(module)->bytes;
		place->buildid_size = MIN(module_build_id(module)->size, BUILD_ID_PERF_MAX);
	}
	if (symbol) {
		place->sym = catalog_string(catalog, symbol->name);
		place->symoff = site->offset - symbol->start;
		place->sym_start = symbol->start;
		place->sym_end = symbol->end;
		place->sym_binding = symbol->binding;
	}
}

/* Such code has no build id, and its names change. */
static bool is_generated(const struct catalog *catalog, uint32_t location)
{
	const struct module *module = site_module(catalog, catalog_site_of(catalog, location));

	return module && module->kind == MODULE_JIT;
}

static const struct perf_dlfilter_al *resolve_ip(void *context)
{
	struct services *services = during_hook(context);

	if (!services || services->ip_place)
		return services ? services->ip_place : NULL;
	const struct catalog *catalog = services->catalog;
	const struct sample *sample = services->sample;
	struct perf_dlfilter_al *place =
		id_table_slot(&services->ip_places, catalog, sample->location);

	if (UNLIKELY(!place->buildid_size) &&
	    (!place->size || is_generated(catalog, sample->location)))
		describe(services, sample->location, place);
	place->comm = catalog_string(catalog, sample_thread(catalog, sample)->name);
	place->filtered = services->selection ? selection_misses(services->selection, sample) : 0;
	return services->ip_place = place;
}

static const struct perf_dlfilter_al *resolve_addr(void *context)
{
	struct services *services = during_hook(context);

	if (!services)
		return NULL;
	struct ids location = sample_ids(services->sample, PART_ADDRESS_LOCATION);

	if (!location.count)
		return NULL;
	if (!services->address_place.size)
		describe(services, location.items[0], &services->address_place);
	return &services->address_place;
}

static __s32 resolve_address(void *context, __u64 address, struct perf_dlfilter_al *result)
{
	struct services *services = during_hook(context);
	struct perf_dlfilter_al place;

	if (!services || !result)
		return -1;
	describe(services, lookup_locate(services->lookup, services->sample, address), &place);
	place.size = result->size; /* which tells the header that the filter was built with */
	memcpy(result, &place, MIN(place.size, sizeof(place)));
	return 0;
}

/* Nothing here needs freeing. */
static void clean_up(void *context, struct perf_dlfilter_al *place)
{
	if (place && place->size >= sizeof(*place))
		place->priv = NULL;
}

static char **arguments(void *context, int *count)
{
	struct plugin *plugin = context;

	if (!count)
		return NULL;
	*count = plugin && plugin->running ? (int)plugin->arguments.count - 1 : 0;
	return plugin && plugin->running ? plugin->arguments.items : NULL;
}

static size_t x86_instruction_size(struct services *services, struct bytes code, bool is_32_bit)
{
#if HAVE_LIBZYDIS
	ZydisDecodedInstruction instruction;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder,
			 is_32_bit ? ZYDIS_MACHINE_MODE_LEGACY_32 : ZYDIS_MACHINE_MODE_LONG_64,
			 is_32_bit ? ZYDIS_STACK_WIDTH_32 : ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code.data, code.size,
							  &instruction))
		       ? instruction.length
		       : 0;
#else
	if (!services->has_told_of_zydis)
		report_notice(
			services->report,
			"insn() gives a filter no x86 instructions, as this pfx was built without them: "
			"build it again with libZydis 4.0 or later");
	services->has_told_of_zydis = true;
	return 0;
#endif
}

static size_t instruction_size(struct services *services, struct bytes code)
{
	const struct catalog *catalog = services->catalog;
	enum architecture architecture =
		architecture_of(sample_host(catalog, services->sample)->architecture);
	bool is_32_bit = lookup_site(services->lookup, services->sample, services->sample->location,
				     SITE_NAMED)
				 ->flags &
			 SITE_32_BIT;

	if (architecture != ARCH_X86)
		return architecture == ARCH_ARM64 && !is_32_bit && code.size >= 4 ? 4 : 0;
	return x86_instruction_size(services, code, is_32_bit);
}

static const __u8 *instruction(void *context, __u32 *length)
{
	struct services *services = during_hook(context);
	struct bytes code;

	if (!length)
		return NULL;
	*length = services && lookup_code(services->lookup, services->sample, services->view.ip,
					  &code)
			  ? instruction_size(services, code)
			  : 0;
	return *length ? memcpy(services->instruction, code.data, *length) : NULL;
}

static const char *source_line(void *context, __u32 *number)
{
	struct services *services = during_hook(context);

	if (!services || !number)
		return NULL;
	struct source_line line = site_innermost_line(
		services->catalog,
		lookup_site(services->lookup, services->sample, services->sample->location,
			    SITE_NAMED | SITE_LINED));

	*number = line.number;
	return line.file ? catalog_string(services->catalog, line.file) : NULL;
}

static struct perf_event_attr *attributes(void *context)
{
	struct services *services = during_hook(context);

	if (!services)
		return NULL;
	services->attr_copy = *sample_event(services->catalog, services->sample);
	return &services->attr_copy.attr;
}

static __s32 object_code(void *context, __u64 address, void *buffer, __u32 size)
{
	struct services *services = during_hook(context);
	struct bytes code;

	if (!services || !buffer ||
	    !lookup_code(services->lookup, services->sample, address, &code))
		return -1;
	code.size = MIN(code.size, MIN(size, INT32_MAX));
	memcpy(buffer, code.data, code.size);
	return (__s32)code.size;
}

const struct perf_dlfilter_fns service_functions = {
	.resolve_ip = resolve_ip,
	.resolve_addr = resolve_addr,
	.args = arguments,
	.resolve_address = resolve_address,
	.insn = instruction,
	.srcline = source_line,
	.attr = attributes,
	.object_code = object_code,
	.al_cleanup = clean_up,
};
