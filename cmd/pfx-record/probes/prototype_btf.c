#include "config.h"
#include "prototype.h"

#if HAVE_LIBBPF

#include <bpf/btf.h>
#include <bpf/libbpf.h>

struct btf *kernel_btf_load(void)
{
	libbpf_set_print(NULL);
	struct btf *btf = btf__parse("/sys/kernel/btf/vmlinux", NULL);

	/* Before version 1.0, libbpf returns an error code in place of NULL. */
	return libbpf_get_error(btf) ? NULL : btf;
}

void kernel_btf_free(struct btf *btf)
{
	btf__free(btf);
}

/* NULL if the type is no integer, enumeration or pointer. */
static const char *scalar_type(const struct btf *btf, uint32_t id)
{
	enum { KIND_ENUM64 = 19 }; /* BTF_KIND_ENUM64 (Linux 6.0) */
	const struct btf_type *type = btf__type_by_id(btf, id);

	while (type && (btf_is_mod(type) || btf_is_typedef(type)))
		type = btf__type_by_id(btf, type->type);
	if (!type)
		return NULL;
	if (btf_is_int(type))
		return integer_type(type->size, btf_int_encoding(type) & BTF_INT_SIGNED);
	if (btf_is_enum(type) || btf_kind(type) == KIND_ENUM64)
		return integer_type(type->size, true);
	return btf_is_ptr(type) ? "x64" : NULL;
}

struct prototype prototype_from_btf(const struct btf *btf, const char *function)
{
	int32_t id = btf ? btf__find_by_name_kind(btf, function, BTF_KIND_FUNC) : -1;
	const struct btf_type *type =
		id > 0 ? btf__type_by_id(btf, btf__type_by_id(btf, id)->type) : NULL;
	struct prototype prototype = {};

	if (!type)
		return prototype;
	prototype.result = scalar_type(btf, type->type);
	prototype.has_no_result = !type->type;
	/* A structure as the result may take the first register for its address. */
	if (!prototype.result && !prototype.has_no_result)
		return prototype;
	for (; prototype.count < MIN(btf_vlen(type), ARGUMENTS_MAX); prototype.count++) {
		const char *argument = scalar_type(btf, btf_params(type)[prototype.count].type);

		if (!argument)
			return prototype;
		prototype.arguments[prototype.count].type = argument;
	}
	prototype.has_all_arguments = true;
	return prototype;
}

#else

struct btf *kernel_btf_load(void)
{
	return NULL;
}

void kernel_btf_free(struct btf *btf)
{
}

struct prototype prototype_from_btf(const struct btf *btf, const char *function)
{
	return (struct prototype){};
}

#endif
