/*
 * A stage takes items one at a time, and passes items to the next stage.
 * It may change an item, drop it, add others, or keep it for later (reorder_buffer.h).
 *
 * A tool builds its chain from the end:
 *
 *	naming = naming_create(..., stream_writer_stage(writer, catalog));
 *	unwinding = unwinding_create(..., naming_stage(naming));
 *	error = tool_pump(tool, source, unwinding_stage(unwinding));
 *
 * An item's ids are those of the catalog of the source's machine. The machine shows the tasks and
 * mappings as of the item that was read last, so locate addresses before holding a sample back.
 *
 * Every stage keeps these rules:
 * - It passes on every item that it has no reason to drop, including unknown parts and sideband
 *   kinds.
 * - At ITEM_IDLE it passes on all that it can, so that a pipeline stays live.
 * - After ITEM_RESET it uses none of the old ids. An ID_TABLE and a reorder buffer see to that.
 * - ITEM_END comes last, also after an error. The stage passes on what it has kept, and then that.
 */
#pragma once

#include "base/error.h"
#include "machine/item.h"

struct stage {
	struct error *(*take)(void *state, struct item *item);
	void *state;
};

MUST_CHECK static ALWAYS_INLINE struct error *stage_pass(struct stage next, struct item *item)
{
	return next.take(next.state, item);
}
