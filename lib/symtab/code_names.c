#include "symtab/code_names.h"

#include "base/vec.h"

struct stored_name {
	struct code_name entry; /* comes first, so that freeing it frees the whole */
	size_t references;
	char text[]; /* and then the details */
};

static struct stored_name *store(const struct code_name *entry)
{
	size_t size = strlen(entry->name) + 1;
	struct stored_name *stored = xcalloc(1, sizeof(*stored) + size + entry->details.size);

	stored->entry = *entry;
	stored->entry.name = memcpy(stored->text, entry->name, size);
	if (entry->details.size)
		stored->entry.details.data =
			memcpy(stored->text + size, entry->details.data, entry->details.size);
	return stored;
}

struct code_name *code_name_copy(const struct code_name *name)
{
	return &store(name)->entry;
}

/* A part of a name's range that no newer name has taken. */
struct piece {
	struct range range;
	struct stored_name *stored;
	uint64_t ambiguous_until;
};

static void hold_piece(void *piece)
{
	((struct piece *)piece)->stored->references++;
}

static void drop_piece(void *piece)
{
	struct stored_name *stored = ((struct piece *)piece)->stored;

	if (!--stored->references)
		free(stored);
}

static const struct range_type piece_type = { .size = sizeof(struct piece),
					      .hold = hold_piece,
					      .drop = drop_piece };

static void set_piece(struct code_names *names, struct piece piece)
{
	range_map_set(&names->pieces, &piece_type, piece.range, &piece);
}

static const struct piece *piece_from(const struct code_names *names, uint64_t address)
{
	return range_map_find_from(&names->pieces, address);
}

void code_names_release(struct code_names *names)
{
	range_map_release(&names->pieces, &piece_type);
	names->settled_by = 0;
}

struct code_names code_names_inherit(const struct code_names *names, uint64_t time)
{
	struct code_names copy = { .pieces = range_map_copy(&names->pieces) };

	if (names->settled_by <= time)
		return copy;
	for (const struct piece *piece = piece_from(names, 0); piece;
	     piece = piece_from(names, piece->range.end)) {
		struct piece inherited = *piece;

		inherited.ambiguous_until = NEVER_KNOWN;
		if (piece->ambiguous_until > time)
			set_piece(&copy, inherited);
	}
	return copy;
}

/* Until when an address is ambiguous, once `entry` has replaced the old piece there. */
static uint64_t ambiguity_after(const struct piece *old, const struct code_name *entry)
{
	if (old->ambiguous_until == NEVER_KNOWN)
		return entry->known_by;
	return strcmp(old->stored->text, entry->name) ? MAX(old->ambiguous_until, entry->known_by)
						      : old->ambiguous_until;
}

/*
 * A runtime may write both a jitdump and a perf map. The map then only repeats a name that has
 * details, but has one that the jitdump has lost.
 */
static bool is_known_better(const struct code_names *names, const struct code_name *entry)
{
	const struct piece *old = range_map_find(&names->pieces, entry->start);

	if (!entry->known_by)
		return !*entry->name && old && old->stored->entry.known_by;
	return old && old->stored->entry.details.size && !old->ambiguous_until &&
	       old->range.start == entry->start && old->range.end == entry->end &&
	       !strcmp(old->stored->text, entry->name);
}

void code_names_add(struct code_names *names, const struct code_name *entry)
{
	if (entry->end <= entry->start || is_known_better(names, entry))
		return;
	struct stored_name *stored = store(entry);
	AUTO_VEC VEC(struct piece) ambiguous = {};

	for (const struct piece *old = entry->known_by ? piece_from(names, entry->start) : NULL;
	     old && old->range.start < entry->end; old = piece_from(names, old->range.end)) {
		struct piece part = { .range.start = MAX(old->range.start, entry->start),
				      .range.end = MIN(old->range.end, entry->end),
				      .stored = stored,
				      .ambiguous_until = ambiguity_after(old, entry) };

		if (ambiguous.count && vec_last(&ambiguous).range.end == part.range.start &&
		    vec_last(&ambiguous).ambiguous_until == part.ambiguous_until)
			vec_last(&ambiguous).range.end = part.range.end;
		else if (part.ambiguous_until)
			vec_push(&ambiguous, part);
	}
	set_piece(names, (struct piece){ .range = { .start = entry->start, .end = entry->end },
					 .stored = stored });
	vec_each(part, &ambiguous) {
		set_piece(names, *part);
		if (part->ambiguous_until != NEVER_KNOWN)
			names->settled_by = MAX(names->settled_by, part->ambiguous_until);
	}
}

void code_names_remove(struct code_names *names, uint64_t start, uint64_t end)
{
	range_map_set(&names->pieces, &piece_type, (struct range){ .start = start, .end = end },
		      NULL);
}

const struct code_name *code_names_find(const struct code_names *names, uint64_t address,
					uint64_t time, bool *is_ambiguous)
{
	const struct piece *piece = range_map_find(&names->pieces, address);
	bool competes =
		piece && (piece->ambiguous_until > time || piece->ambiguous_until == NEVER_KNOWN);

	if (is_ambiguous)
		*is_ambiguous = competes;
	if (!piece || competes || piece->stored->entry.time > time || !*piece->stored->text)
		return NULL;
	return &piece->stored->entry;
}

uint64_t code_names_next_address(const struct code_names *names, uint64_t address)
{
	const struct piece *piece = piece_from(names, address);

	return piece ? MAX(piece->range.start, address) : UINT64_MAX;
}

bool code_names_next_piece(const struct code_names *names, struct code_piece *piece)
{
	const struct piece *next = piece_from(names, piece->end);

	if (next)
		*piece = (struct code_piece){ .start = next->range.start,
					      .end = next->range.end,
					      .name = &next->stored->entry,
					      .ambiguous_until = next->ambiguous_until };
	return next;
}
