/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * All that a step may ask of the world. bpf/kernel_env.h gives it in the kernel, user/unwind/host.c
 * on the host.
 *
 *   bool env_read(w, address, out, size)
 *       Reads target memory; `size` is a constant. In the kernel it fails on a page that is not
 *       resident. Use walk_stack() for the native stack.
 *   const void *env_table(w, ref, size)
 *       `size` bytes of a published table, or NULL; `size` is a constant up to TABLE_SPAN.
 *   env_loop(w, count, body)
 *       Calls `body` until it returns non-zero, at most `count` times. Define the body with
 *       ENV_LOOP_BODY(name, w, index) { ... } and keep its state in `w`. No two bodies may have
 *       one name. The verifier checks it once and not once a turn, but it costs one of the 8 call
 *       frames. A `count` that is no constant must not exceed WALK_MAX_FRAMES. A loop of more than
 *       8,192 turns needs ENV_LONG_LOOP_BODY, which old verifiers check 16 times: keep it small.
 *       An ENV_HOT_LOOP_BODY takes eight turns in one call, is checked eight times, and may take up
 *       to seven turns more than `count`.
 *   env_note(w, address, meaning), env_note_relative(w, address, meaning, real)
 *       Explain a stack slot to `unspool stack --describe`. A slot that is stored relative to
 *       something also gives its real value. In BPF they vanish, arguments included.
 *
 * STEP marks a global function. The verifier checks it once, apart from its callers: it takes at
 * most five scalars or pointers to fixed-size structs, must test the pointers for NULL, and returns
 * a scalar. A runtime's step runs in the fourth of 8 call frames, native_step() and walk_stack()
 * take one each, walk_find_code() two; below the step, all share 256 bytes of stack.
 */
#pragma once

#include "walk.h"

/*
 * The verifier follows every turn of a plain loop, and only one of an env_loop(). So the bound of
 * each plain loop is declared with this.
 */
#define ASSERT_SHORT_LOOP(turns)                                                                   \
	_Static_assert((turns) <= 128, #turns " is too many turns for a plain loop: use env_loop()")

#define STEP __attribute__((noinline))
/*
 * A STEP with another pointer than the walk or its slot. Before 5.12 a global function cannot take
 * one, so in the basic build libbpf has the verifier check it anew in each caller.
 */
#ifdef BASIC_BPF
#define STEP_WITH_POINTER STEP __attribute__((visibility("hidden")))
#else
#define STEP_WITH_POINTER STEP
#endif

/* Stops the compiler from moving a bound away from the access that the verifier needs it for. */
#define OPAQUE(variable) __asm__ volatile("" : "+r"(variable))

#ifdef __bpf__
#include "kernel_env.h"
#define env_find_register(w, reg, value) false
#define env_heap_is_later(w) false
#define env_hands_over(w) true
#else

bool env_read(struct walk *w, u64 address, void *out, size_t size);
const void *env_table(struct walk *w, table_ref ref, size_t size);
void env_note(struct walk *w, u64 address, const char *meaning);
void env_note_relative(struct walk *w, u64 address, const char *meaning, u64 real);
/* Fills the stack window; a late walk has only its copy of the stack. */
bool env_read_stack(struct walk *w, u64 address, void *out, size_t size);
/* Whether env_read() gives these bytes as they were at the sample. */
bool env_is_of_sample(struct walk *w, u64 address, size_t size);
/* Reads the process as it is now, whatever copies a late walk has. It fails in the kernel. */
bool env_read_now(struct walk *w, u64 address, void *out, size_t size);
/* The pc that a uprobe replaced with the current one, else the current one; 0 if it is lost. */
u64 env_real_pc(struct walk *w);
/* Works out a register that the walk lacks, since it began with what /proc or a perf event gives.
 */
bool env_find_register(struct walk *w, u64 reg, u64 *value);
/* Whether the thread had run on before anything was copied from the runtimes' heaps. */
bool env_heap_is_later(struct walk *w);
/* Whether a deferred walk goes on later, over a copy of the stack, and not at once. */
bool env_hands_over(struct walk *w);
/* Whether there is room for that copy. If not, a step may guess what the host can check later. */
#define env_may_defer() true
void env_begin_step(struct walk *w);
/* False while slots are explained, which a step that takes many frames at once does not do. */
bool env_may_hurry(struct walk *w);
/* Whether these runtimes can be walked here. The kernel gets their steps only on demand. */
#define env_has_steps(owners) true
/* As walk_find_code(), for code that the tables lack. Only the kernel has another way to find it.
 */
#define env_find_code(w, pc) (-1)

#define ENV_LOOP_BODY(name, w, index) static long name(struct walk *w, u32 index UNUSED)
#define ENV_LONG_LOOP_BODY ENV_LOOP_BODY
#define ENV_HOT_LOOP_BODY ENV_LOOP_BODY

static inline void env_loop(struct walk *w, u32 count, long (*body)(struct walk *w, u32 index))
{
	for (u32 i = 0; i < count && !body(w, i); i++)
		;
}

#endif
