// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* From Go code on a thread's own stack back to the goroutine that it runs for, on arm64. */
#include "go.h"
#include "unwind/step.h"

#ifndef __bpf__
u64 go_goroutine_in_register(struct walk *w UNUSED)
{
	return 0;
}
#endif

STEP int native_resume_goroutine(struct walk *w, u64 offset UNUSED, u64 addend UNUSED)
{
	return w ? walk_stop(w, STOP_UNSUPPORTED_RULE) : 0;
}

STEP int native_leave_cgo_call(struct walk *w, u64 offset UNUSED, u64 addend UNUSED)
{
	return w ? walk_stop(w, STOP_UNSUPPORTED_RULE) : 0;
}
