/* The tables that the loader has published for the readers, by process. Any thread may use it. */
#pragma once

#include <pthread.h>

#include "base/cleanup.h"
#include "base/hashmap.h"
#include "os/memory.h"
#include "tables.h"

/* One program image. After an exec its memory can no longer be read, so its tables do no harm. */
struct published_image {
	struct memory memory;
	u32 serial; /* no other image has had it */
	_Atomic u32 users;
	struct process_tables tables; /* under the lock */
};

struct published {
	pthread_mutex_t lock;
	struct hashmap images;
	u32 last_serial;
};

void published_init(struct published *published);
void published_deinit(struct published *published);

/* Fails if the process's memory cannot be opened. */
int published_put(struct published *published, pid_t pid, const struct process_tables *tables);
void published_remove(struct published *published, pid_t pid);

/* The image and a copy of its tables, or NULL. The caller gives it back with the next function. */
struct published_image *published_borrow(struct published *published, pid_t pid,
					 struct process_tables *tables);
void published_return(struct published_image **image);
