/* The monitor or java.util.concurrent lock that a Java thread waits for, and its owner. */
#pragma once

#include "runtime/hotspot/fields.h"
#include "runtime/hotspot/threads.h"
#include "runtime/waits.h"

/* As `awaited_lock` in struct runtime_ops. */
bool awaited_lock_find(struct threads *threads, struct fields *fields, pid_t inner_tid,
		       struct awaited_lock *out);
