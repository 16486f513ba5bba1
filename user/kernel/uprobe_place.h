/* Decides whether a breakpoint may stand at an address. */
#pragma once

#include "arch/probe_points.h"
#include "kernel/probe_files.h"
#include "kernel/uprobes.h"
#include "object/code_walk.h"

enum probe_fitness uprobe_fitness(struct probe_file *file, u64 address);
/* Whether a hit takes one trap, and no single step. */
bool uprobe_is_emulated(struct probe_file *file, u64 address);
/* If so, it gives the condition for arch_branch_is_taken(). */
bool uprobe_is_branch(struct probe_file *file, u64 address, u16 *condition);
bool uprobe_is_padding(struct probe_file *file, u64 address);
/* Whether it is proven that an instruction starts at an address in the function at `start`. */
bool uprobe_starts_instruction(struct probe_file *file, u64 start, u64 address);

/*
 * Where to see each call of the function at `start` once, with its arguments and its stack as they
 * came. That is `start` itself, but for Go's functions, which start again when their stack has
 * grown, and may repeat an instruction after they were preempted.
 */
u64 uprobe_entry(struct probe_file *file, u64 start);
/*
 * The first instruction from there on that the kernel emulates, if each call runs it once, while
 * memory and the registers with a bit in `kept` are still as they came. Otherwise uprobe_entry().
 * The values of the `count` registers in `followed` may have moved by then, and it is told where
 * to. An element that is no register is left alone.
 */
u64 uprobe_cheap_entry(struct probe_file *file, u64 start, u32 kept, u8 *followed, size_t count);
/* Adds places of which each way to a call passes one. `start` is that of the code that holds it. */
void uprobe_find_places_before(struct probe_file *file, u64 start, u64 call, address_list *out);
/* The first instruction from uprobe_entry() on that can be probed while sp is still the same, or 0.
 */
u64 uprobe_entry_for_guard(struct probe_file *file, u64 start);

/* False if the file holds no bytes for the address. */
bool uprobe_at(const struct probe_file *file, u64 address, struct uprobe *out);
