/* The map is a treap whose nodes are counted, and copied before they change if they are shared. */
#include "base/range_map.h"

#include "base/map.h"

struct range_node {
	struct range_node *left, *right;
	uint32_t references;
	uint32_t priority;    /* pseudo-random, and no lower than its children's */
	struct range entry[]; /* followed by the rest of the caller's entry */
};

static struct range_node *create_node(const struct range_type *type, struct range range,
				      const void *entry)
{
	struct range_node *node = xreallocarray(NULL, 1, sizeof(*node) + type->size);

	/* The node's own address keeps an input from choosing the shape of the tree. */
	*node = (struct range_node){ .references = 1,
				     .priority = hash_pair(range.start, (uintptr_t)node) };
	memcpy(node->entry, entry, type->size);
	*node->entry = range;
	type->hold(node->entry);
	return node;
}

static struct range_node *share(struct range_node *node)
{
	if (node)
		node->references++;
	return node;
}

static void drop(const struct range_type *type, struct range_node *node)
{
	if (!node || --node->references)
		return;
	drop(type, node->left);
	drop(type, node->right);
	type->drop(node->entry);
	free(node);
}

/* Trades a reference to a node for one to an equal node that nobody else has. */
static struct range_node *unshare(const struct range_type *type, struct range_node *node)
{
	if (node->references == 1)
		return node;
	struct range_node *copy = create_node(type, *node->entry, node->entry);

	copy->left = share(node->left);
	copy->right = share(node->right);
	copy->priority = node->priority;
	node->references--;
	return copy;
}

/* Takes a tree, and divides it into the entries that start below the address, and the others. */
static void split(const struct range_type *type, struct range_node *node, uint64_t address,
		  struct range_node **below, struct range_node **others)
{
	while (node) {
		node = unshare(type, node);
		if (node->entry->start < address) {
			*below = node;
			below = &node->right;
			node = node->right;
		} else {
			*others = node;
			others = &node->left;
			node = node->left;
		}
	}
	*below = *others = NULL;
}

/* Takes two trees, of which the first lies wholly below the second. */
static struct range_node *join(const struct range_type *type, struct range_node *low,
			       struct range_node *high)
{
	if (!low || !high)
		return low ?: high;
	if (low->priority > high->priority) {
		low = unshare(type, low);
		low->right = join(type, low->right, high);
		return low;
	}
	high = unshare(type, high);
	high->left = join(type, low, high->left);
	return high;
}

/* Adds a node whose range is free. */
static void insert(const struct range_type *type, struct range_node **link, struct range_node *node)
{
	while (*link && (*link)->priority > node->priority) {
		*link = unshare(type, *link);
		link = node->entry->start < (*link)->entry->start ? &(*link)->left
								  : &(*link)->right;
	}
	split(type, *link, node->entry->start, &node->left, &node->right);
	*link = node;
}

struct range_map range_map_copy(const struct range_map *map)
{
	return (struct range_map){ .root = share(map->root) };
}

void range_map_release(struct range_map *map, const struct range_type *type)
{
	drop(type, TAKE(map->root));
}

void range_map_set(struct range_map *map, const struct range_type *type, struct range range,
		   const void *entry)
{
	if (range.end <= range.start)
		return;
	const struct range *first = range_map_find_from(map, range.start);
	struct range_node *pieces = entry ? create_node(type, range, entry) : NULL;

	if (!first || first->start >= range.end) {
		if (pieces)
			insert(type, &map->root, pieces);
		return;
	}
	const struct range *last = range_map_find(map, range.end - 1);
	struct range_node *below, *replaced, *above;

	if (last && last->end > range.end) {
		struct range_node *rest = create_node(type, *last, last);

		if (type->skip)
			type->skip(rest->entry, range.end - last->start);
		rest->entry->start = range.end;
		pieces = join(type, pieces, rest);
	}
	if (first->start < range.start) {
		struct range kept = { .start = first->start, .end = range.start };

		pieces = join(type, create_node(type, kept, first), pieces);
		range.start = kept.start;
	}
	split(type, map->root, range.start, &below, &above);
	split(type, above, range.end, &replaced, &above);
	drop(type, replaced);
	map->root = join(type, join(type, below, pieces), above);
}

const void *range_map_find_from(const struct range_map *map, uint64_t address)
{
	const struct range *next = NULL;

	for (const struct range_node *node = map->root; node;) {
		if (node->entry->end <= address) {
			node = node->right;
			continue;
		}
		next = node->entry;
		node = next->start <= address ? NULL : node->left;
	}
	return next;
}

const void *range_map_find(const struct range_map *map, uint64_t address)
{
	const struct range *next = range_map_find_from(map, address);

	return next && next->start <= address ? next : NULL;
}
