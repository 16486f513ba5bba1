/* Registers and a stack that hold symbols, not numbers: the state that a flow carries along. */
#pragma once

#include "runtime/hotspot/flow.h"
#include "runtime/hotspot/x86.h"

#define MACHINE_SLOTS 12

/* A symbol plus a constant. Symbol 0 is anything else. */
struct term {
	u16 symbol;
	s32 offset;
};

struct slot {
	struct term address, content;
	bool popped; /* it is below rsp, and lasts until the next push or call */
};

struct machine {
	struct term registers[REG_COUNT];
	struct slot slots[MACHINE_SLOTS];
	u16 last_symbol;
	bool caller_is_aligned;
};

void machine_start(struct machine *machine, enum flow_start start,
		   const struct flow_options *options);
/* True if its rule may have changed. A call has returned afterwards. */
bool machine_run(struct machine *machine, const struct x86_instruction *instruction);
/* For where paths meet on which the registers in `mask` differ. */
void machine_forget(struct machine *machine, u32 mask);

struct hotspot_rule machine_to_rule(const struct machine *machine,
				    const struct flow_options *options);
/* Whether a rule finds the return address. */
bool machine_bears_out(const struct machine *machine, const struct hotspot_rule *rule);
/* Whether the return address is on top of the stack. */
bool machine_can_return(const struct machine *machine);
