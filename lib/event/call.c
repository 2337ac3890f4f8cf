#include "event/call.h"

#include <traceevent/event-parse.h>

/* The kernel declares such a field as unsigned, and only prints it differently. */
bool probe_field_is_hex(const struct tracepoint *tracepoint, const struct trace_field *field)
{
	AUTO_FREE char *as_hex = xasprintf(" %s=0x", field->name);

	return field->type[0] == 'x' ||
	       (tracepoint->can_print && strstr(tracepoint->parsed->print_fmt.format, as_hex));
}
