/*
 * Finds OpenTelemetry's thread context in a process, for the reader in bpf/unwind/otel.c. It has
 * the life cycle of a runtime, but no code and no frames.
 */
#include <elf.h>
#include <errno.h>

#include "object/thread_local.h"
#include "runtime/otel/keys.h"
#include "runtime/runtime.h"

#define VARIABLE "otel_thread_ctx_v1"

struct otel {
	struct process *process;
	struct otel_keys keys;
	struct otel_data data;
	bool is_published;
};

static bool otel_match(struct object *object)
{
	struct object_symbol symbol;

	return object_find_export(object, VARIABLE, &symbol) && symbol.type == STT_TLS;
}

/* The analysis is a struct tls_place, whose access may be TLS_NONE. */
static int otel_analyze(struct object *object, void **analysis, char **why UNUSED)
{
	struct tls_place *place = *analysis = xcalloc(1, sizeof(*place));

	object_find_thread_local(object, VARIABLE, place);
	return 0;
}

/* A library may leave all use of its variable to other files. */
static bool find_in_other_file(const struct process *process, struct tls_place *out)
{
	bool found = false;

	vec_for_each(mapping, &process->mappings) {
		if (found || !mapping->object)
			continue;
		object_lock(mapping->object);
		found = object_find_thread_local(mapping->object, VARIABLE, out);
		object_unlock(mapping->object);
		out->slot += mapping->bias;
	}
	return found;
}

/* Its dynamic linker is a file such as ld-2.31.so, and from 2.34 on ld-linux-ARCH.so.2. */
static bool has_glibc(const struct process *process)
{
	vec_for_each(mapping, &process->mappings) {
		const char *name = basename(mapping->path);

		if (starts_with(name, "ld-linux") || starts_with(name, "ld-2."))
			return true;
	}
	return false;
}

static void otel_refresh(void *state, u64 pc UNUSED)
{
	struct otel *otel = state;

	if (otel_keys_update(&otel->keys, otel->process, &otel->data) || !otel->is_published)
		otel->is_published = !process_publish_data(otel->process, OWNER_OTEL, &otel->data,
							   sizeof(otel->data));
}

static int otel_attach(struct process *process, const struct mapping *mapping, const void *analysis,
		       void **state, char **why)
{
	struct tls_place place = *(const struct tls_place *)analysis;
	struct otel *otel;

	place.slot += mapping->bias;
	if (!place.access && !find_in_other_file(process, &place)) {
		*why = xformat("no file uses the " VARIABLE " of %s, so samples get no trace ids",
			       mapping->path);
		return -ENOENT;
	}
	if (has_glibc(process))
		place.flags |= TLS_IS_GLIBC;
	*state = otel = xcalloc(1, sizeof(*otel));
	otel->process = process;
	otel->data.variable = place;
	otel_refresh(otel, 0);
	return 0;
}

static size_t otel_memory(void *state UNUSED)
{
	return sizeof(struct otel);
}

static void otel_describe(void *state, FILE *out)
{
	const struct otel *otel = state;

	fprintf(out, "samples get its trace ids; keys of attributes with a name: %u\n",
		otel->keys.count);
}

const struct runtime_ops otel_runtime = {
	.name = "OpenTelemetry",
	.traits = { .is_native = true },
	.match = otel_match,
	.analyze = otel_analyze,
	.attach = otel_attach,
	.refresh = otel_refresh,
	.memory = otel_memory,
	.describe = otel_describe,
	.destroy = free,
};
