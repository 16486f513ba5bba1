/* Where this architecture keeps the arguments of calls and of USDT probes. */
#pragma once

#include "object/object.h"
#include "script/probe.h"

/* Adds arg0, arg1... and sarg0, sarg1... as a function's first instruction sees them, or retval. */
void machine_add_call_fields(struct script *script, struct site *site,
			     enum call_convention convention, bool returning);

/* Where a uprobe's context has the general register with this number of DWARF's. */
int machine_register_offset(u8 number);

/* Where a kprobe's, uprobe's or timer's context has the register of this name, such as "ip". */
bool machine_find_register(const char *name, int *offset);
/* The same for the one that holds the address of the instruction. */
int machine_pc_offset(void);
/* The same for the link register, or -1 where a call pushes its return address. */
int machine_link_offset(void);
void machine_list_registers(name_list *names);

/*
 * Adds arg0, arg1... from a USDT note's operands, each of which is SIZE@OPERAND. `object`, which
 * may be NULL, has the symbols that they name, and the probe is at `address` in it.
 */
void machine_add_usdt_fields(struct script *script, struct site *site, const char *operands,
			     struct object *object, u64 address);
