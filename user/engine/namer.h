/* Turns frames and threads into the ids of a profile, and remembers what it has named. */
#pragma once

#include "engine/tracker.h"
#include "events.h"
#include "os/container.h"
#include "os/kallsyms.h"
#include "profile/profile.h"

struct namer {
	struct profile *profile;
	struct containers *containers;
	bool keep_code;

	struct kallsyms kallsyms;
	struct hashmap kernel_frames; /* by address */
	struct hashmap code_hits;     /* samples in each function, until its code is kept */
	struct symbol_list symbols;
};

/* A stack as it is built, from its root. */
struct named_stack {
	u32 id;
	u8 language;  /* of the innermost managed frame */
	bool lasting; /* it holds for every sample with these frames */
};

void namer_init(struct namer *namer, struct containers *containers, bool keep_code);
void namer_deinit(struct namer *namer);
/* Starts an empty profile and gives up the old one. Empty the processes' caches too. */
struct profile *namer_renew(struct namer *namer);

/* The empty stack, or for a walk that stopped early its marker. */
struct named_stack namer_root(struct namer *namer, enum stop_reason stop);
/* Puts a frame on top. False if its name may still come, which never is so on the last try. */
bool namer_push(struct namer *namer, struct tracked *tracked, const struct frame_query *query,
		struct named_stack *stack);
/* Puts kernel addresses on top; they are leaf first. */
u32 namer_push_kernel(struct namer *namer, u32 stack, const u64 *addresses, size_t count);
/* How many of the first addresses are in a BPF program, or in what called it for a tracepoint. */
size_t namer_probe_frames(struct namer *namer, const u64 *addresses, size_t count);
void namer_symbolize_kernel(struct namer *namer, u64 address, struct symbol_list *out);

u32 namer_context(struct namer *namer, struct tracked *tracked, const struct sample_event *sample);
