/* The one budget over all caches, tables and maps: what each takes, and what was given up for it.
 */
#pragma once

#include "types.h"

enum budget_use {
	USE_FIXED,    /* the program itself, its BPF maps and rings */
	USE_TABLES,   /* the slabs of the table space */
	USE_SAMPLES,  /* stacks and names that were seen, profiles, and samples that wait */
	USE_RUNTIMES, /* mappings, perf maps and the caches of runtimes */
	USE_SYMBOLS,
	USE_LINES,
	USE_LOADING, /* set aside for what is being read */
	USE_COUNT,
};

/* What goes when memory is short, the least useful first. */
enum budget_loss {
	LOSS_CACHES, /* symbols, lines or names that were freed, and can be read again */
	LOSS_LINES,  /* frames that were named without their lines */
	LOSS_NAMES,  /* frames and pieces of JIT code that got no name */
	LOSS_TABLES, /* frame layouts that were evicted or not built */
	LOSS_WALKS,  /* samples whose walk could not wait to be finished */
	LOSS_COUNT,
};

/* Any thread may use it. */
struct budget {
	size_t limit;
	_Atomic size_t used[USE_COUNT];
	_Atomic u64 losses[LOSS_COUNT];
};

/* Makes `bytes` the charge of one holder, whose last charge is in `*charged`. */
void budget_charge(struct budget *budget, enum budget_use use, size_t *charged, size_t bytes);
size_t budget_used(const struct budget *budget);

/*
 * How much more may be taken for a use; negative if too much is. Lines are let in only while three
 * eighths of the budget stay free, and names while one eighth does. That leaves room for what
 * matters more, and for what the heap wastes.
 */
s64 budget_room(const struct budget *budget, enum budget_use use);

/* "lines", "names", ... */
const char *budget_loss_name(enum budget_loss loss);
