/* HotSpot's frames on arm64. No rule is derived yet, so stacks in generated code are marked. */
#include "runtime/hotspot/machine.h"

struct frame_state machine_entry_state(enum entry_kind entry UNUSED,
				       const struct blob_traits *traits UNUSED)
{
	return (struct frame_state){ .registers[REG_SP] = { VALUE_MOVED_SP, 0 } };
}

struct hotspot_row machine_row(const struct frame_state *state UNUSED,
			       const struct blob_traits *traits UNUSED, bool is_call UNUSED)
{
	return (struct hotspot_row){ .start = HOTSPOT_ROW_KNOWN };
}

bool machine_may_join(const struct frame_state *state UNUSED,
		      const struct hotspot_row *there UNUSED,
		      const struct blob_traits *traits UNUSED)
{
	return false;
}
