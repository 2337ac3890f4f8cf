#include "printing.h"

#include <stdio.h>
#include <unistd.h>

#include "base/text.h"

struct printing {
	struct printer *printer;
	const struct format *format;
	void *state; /* the format's */
};

/* A filter may print binary data on purpose, but a stream must not be able to drive a terminal. */
static void print_filter_text(const struct printing *printing, struct bytes text)
{
	struct output *output = &printing->printer->output;
	AUTO(buffer_release) struct buffer aside = {};
	struct buffer *out = printing->format->prints_text_items ? &output->buffer : &aside;

	if (out == &aside ? isatty(STDERR_FILENO) : output->is_terminal)
		text_add_lines(out, text);
	else
		buffer_add_bytes(out, text);
	if (aside.size)
		fwrite(aside.data, 1, aside.size, stderr);
}

static struct error *take_other(const struct printing *printing, const struct item *item)
{
	if (item->kind == ITEM_TEXT)
		print_filter_text(printing, item->text);
	else if (printing->format->other && item->kind != ITEM_END)
		TRY(printing->format->other(printing->state, item));
	printer_take(printing->printer, item);
	return item->kind == ITEM_IDLE ? output_flush(&printing->printer->output) : NULL;
}

static struct error *take(void *state, struct item *item)
{
	const struct printing *printing = state;

	TRY(LIKELY(item->kind == ITEM_SAMPLE)
		    ? printing->format->sample(printing->state, item->sample)
		    : take_other(printing, item));
	return output_drain(&printing->printer->output);
}

static struct error *pump(struct printing *printing, struct source *source)
{
	const struct format *format = printing->format;
	struct error *error = tool_pump(printing->printer->tool, source,
					(struct stage){ .take = take, .state = printing });

	/* Damage costs only what follows it, but an input that is no recording gives no result. */
	if (!format->finish || (error && !source_format(source) && format != &script_format))
		return error;
	return error_first(error, format->finish(printing->state, error ? error->message : NULL));
}

struct error *print_source(struct printer *printer, const struct format *format,
			   struct source *source)
{
	struct printing printing = { .printer = printer, .format = format };
	struct error *error = format->create(printer, &printing.state) ?: pump(&printing, source);

	format->destroy(printing.state);
	return error;
}
