/* The names of the attributes' keys, which a process gives in its process context (OTEP 4719). */
#pragma once

#include "otel.h"
#include "target/process.h"

/* `struct otel_keys keys = { 0 };` has read nothing. */
struct otel_keys {
	u64 header;	  /* the address of the mapping OTEL_CTX, or 0 */
	u64 published_at; /* of the context that was read last */
	u64 first_search_at, next_search_at;
	u32 count;
};

/* Writes the names into `data` if the context has changed, and says whether it has. */
bool otel_keys_update(struct otel_keys *keys, const struct process *process,
		      struct otel_data *data);
