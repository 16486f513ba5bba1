/*
 * Names the kernel's frames, on the drain, while modules and BPF programs come and go. An address
 * whose code is not known for certain is "[kernel]", and never gets a neighbour's name.
 */
#pragma once

#include "base/hashmap.h"
#include "control.h"
#include "engine/loader.h"
#include "os/kallsyms.h"
#include "os/sideband.h"
#include "profile/profile.h"

/* Code that the kernel has told of since its symbols were read, such as a BPF program. */
struct kernel_code {
	u64 start, end, time;
	char *name; /* "" if it is gone */
};

struct kernel_names {
	struct loader *loader;
	const struct control *control; /* to be set before anything is named */

	struct kallsyms symbols;
	u64 read_at;		      /* 0 until they have been read */
	VEC(struct kernel_code) news; /* oldest first */
	u64 news_lost_at;
	bool is_reading, is_wanted;
	struct hashmap frames; /* ids in the profile, by address in the kernel proper */
};

struct kernel_stack {
	const u64 *addresses; /* leaf first */
	size_t count;
	u64 time;
	bool from_probe; /* it begins in the BPF program that took it, which is left out */
};

void kernel_names_init(struct kernel_names *names, struct loader *loader);
/* The loader must have been destroyed. */
void kernel_names_deinit(struct kernel_names *names);

/* Takes a record of the kernel's code, or of a loss. */
void kernel_names_add_record(struct kernel_names *names, const struct sideband_record *record);
/* Has the loader read the symbols. */
void kernel_names_begin_reading(struct kernel_names *names);
/* Has the loader read the symbols again, if they are out of date. Call it often. */
void kernel_names_update(struct kernel_names *names);
/* Reads them at once, if they were never read or are out of date for one of these addresses. */
void kernel_names_read_now(struct kernel_names *names, const u64 *addresses, size_t count);

/* Its strings last until the next call of any of these functions. */
struct symbol kernel_names_symbol(struct kernel_names *names, u64 address, u64 time);
/* Puts the frames of `stack` on top of `caller`. */
u32 kernel_names_push(struct kernel_names *names, struct profile *profile, u32 caller,
		      struct kernel_stack stack);
/* Call it before frames are pushed into another profile. */
void kernel_names_forget_frames(struct kernel_names *names);
