/* What HotSpot and OpenJ9 have in common. */
#pragma once

#include "runtime/common/reader.h"

/* Turns, in place, a VM's name of a class into one that is the same in every run. */
void jvm_tidy_class_name(char *name);

/* The offset from a thread's pthread_t at which glibc keeps `value` for a pthread key, or 0. */
u16 jvm_find_key_slot(struct reader *reader, u64 pthread, u64 value);
