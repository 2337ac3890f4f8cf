#include "symtab/jit_record.h"

#include "raw/writer.h"

void jit_record_add_name(struct buffer *out, pid_t pid, const struct code_name *name)
{
	size_t start = raw_begin_extra(out, EXTRA_JIT_NAME);

	buffer_add_u64(out, name->time);
	buffer_add_u64(out, name->start);
	buffer_add_u64(out, name->end - name->start);
	buffer_add_u32(out, pid);
	raw_add_name(out, start, name->name);
	buffer_add_u64(out, name->known_by ? name->known_by - name->time : 0);
	if (name->details.size) {
		buffer_add_u64(out, name->details.size);
		buffer_add_bytes(out, name->details);
	}
	raw_end(out, start);
}

void jit_record_add_read(struct buffer *out, pid_t pid, uint64_t time)
{
	size_t start = raw_begin_extra(out, EXTRA_JIT_READ);

	buffer_add_u64(out, time);
	buffer_add_u32(out, pid);
	raw_end(out, start);
}
