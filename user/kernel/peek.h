/* Reads threads through the programs of bpf/peek/, which neither stop nor wake them. */
#pragma once

#include <sys/types.h>

#include "base/cleanup.h"
#include "thread_copy.h"

struct peek;

/* Fails in silence where BPF cannot be used, since the caller has another way. */
int peek_create(struct peek **out);
void peek_destroy(struct peek *peek);
DEFINE_AUTO(peek)

/* Chooses the thread that the next calls are about. */
int peek_select(struct peek *peek, pid_t tid);
/* -ESRCH once the thread is exiting. The registers hold only while peek_is_unmoved(). */
int peek_look(struct peek *peek, struct thread_look *look, struct registers *registers);
/* Whether the thread has been on no CPU from that look until now. */
bool peek_is_unmoved(struct peek *peek, const struct thread_look *look);

/* The copy that peek_sample() fills. It lives as long as `peek`. */
struct thread_copy *peek_copy(struct peek *peek);
/*
 * Interrupts the CPU on which the last look saw the thread, and there takes its registers and
 * fills the copy. False if the thread had left that CPU.
 */
bool peek_sample(struct peek *peek, struct registers *registers);
