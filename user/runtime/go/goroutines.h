/* Reads the goroutines that are on no thread, as parked tasks. */
#pragma once

#include "runtime/go/list.h"
#include "runtime/go/reasons.h"
#include "runtime/waits.h"

struct goroutines {
	struct go_list list;
	struct go_reasons reasons;
};

/* Their state is a struct goroutines. */
extern const struct task_ops goroutine_ops;
