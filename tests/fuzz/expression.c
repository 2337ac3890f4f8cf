/* Filter expressions: a line of text, followed by the payload to test. */
#include "event/expression.h"
#include "fuzz.h"

static char format[] = "name: e\nID: 1\nformat:\n"
		       "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
		       "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
		       "\tfield:char name[8];\toffset:8;\tsize:8;\tsigned:0;\n"
		       "\tfield:long ret;\toffset:16;\tsize:8;\tsigned:1;\n"
		       "\tfield:u8 tiny;\toffset:24;\tsize:1;\tsigned:0;\n"
		       "\tfield:__data_loc char[] path;\toffset:28;\tsize:4;\tsigned:0;\n"
		       "\tfield:const char * ptr;\toffset:32;\tsize:8;\tsigned:0;\n"
		       "\tfield:int pair[2];\toffset:40;\tsize:8;\tsigned:1;\n\n"
		       "print fmt: \"%ld\", REC->ret\n";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct tracepoint *tracepoint;
	const uint8_t *end = memchr(data, '\n', size) ?: data + size;
	AUTO_FREE char *text = bytes_dup(bytes_of(data, end - data));
	struct traced_event event = { bytes_of(end, data + size - end), "app", 1 };
	struct expression *expression = NULL;

	if (!tracepoint)
		tracepoint = tracepoint_create(
			&(struct event){ .trace_system = "s", .trace_format = format }, false, 8);
	struct error *error = expression_create(text, tracepoint, &expression);

	if (!error) {
		expression_matches(expression, &event);
		expression_destroy(expression);
	}
	error_destroy(error);
	return 0;
}
