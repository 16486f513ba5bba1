/* Turns what the flow analysis knows at one instruction into a row of a blob's layout. */
#pragma once

#include "runtime/hotspot/machine.h"

/* The rule that finds what the state knows, with the flags that follow from it. */
struct hotspot_row state_row(const struct frame_state *state, const struct blob_traits *traits,
			     bool is_call);
/* Whether a path in `state` can lead to an instruction that has the row `there`. */
bool state_may_join(const struct frame_state *state, const struct hotspot_row *there,
		    const struct blob_traits *traits);
