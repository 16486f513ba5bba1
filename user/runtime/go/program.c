#include "runtime/go/program.h"

#include "object/golang.h"

#define FIRST_WITH_MUTEX_REASONS 20
#define FIRST_WITH_LABEL_SLICE 24

u32 go_minor_version(const char *version)
{
	const char *release = strstr(version, "go1.");

	return release ? strtoul(release + strlen("go1."), NULL, 10) : 0;
}

static bool is_older_than(const struct go_program *program, u32 minor)
{
	u32 own = go_minor_version(program->version);

	return own && own < minor;
}

struct go_code go_code_of(struct object *object, const struct go_function *function)
{
	struct go_code code = { .address = function->range.start,
				.size = MIN(function->range.end - function->range.start,
					    GO_CODE_LIMIT) };

	if (object_read(object, code.address, code.bytes, code.size))
		code.size = 0;
	return code;
}

static void add_runtime_code(struct go_program *program, struct address_range range)
{
	size_t count = program->runtime_code.count;

	if (count && program->runtime_code.items[count - 1].end == range.start)
		program->runtime_code.items[count - 1].end = range.end;
	else
		vec_push(&program->runtime_code, range);
}

/* atomicAllG() loads the two, and is inlined into forEachGRace() unless that was turned off. */
static void read_list(struct go_program *program, const struct go_code *code)
{
	struct go_variables variables = go_find_variables(code);

	if (!variables.addresses[1])
		return;
	program->goroutine_count = variables.addresses[0];
	program->goroutine_array = variables.addresses[1];
}

static void read_reasons(struct go_program *program, const struct go_code *code)
{
	program->reason_tables = go_find_variables(code);
}

static void read_label_member(struct go_program *program, const struct go_code *code)
{
	program->labels.labels = go_find_stored_member(code);
}

static void read_thread_members(struct go_program *program, const struct go_code *code)
{
	program->labels.current_goroutine = golang_current_goroutine(code->bytes, code->size);
}

static void read_tls(struct go_program *program, const struct go_code *code)
{
	program->tls = go_find_tls(code);
}

static void read_link_member(struct go_program *program, const struct go_code *code)
{
	program->saved_link = golang_saved_link(code->bytes, code->size);
}

/* Where two functions have one reader, the later line counts. */
static const struct {
	const char *function;
	void (*read)(struct go_program *program, const struct go_code *code);
} readers[] = {
	{ "runtime.forEachGRace", read_list },
	{ "runtime.atomicAllG", read_list },
	{ "runtime.goroutineheader", read_reasons },
	{ "runtime.waitReason.String", read_reasons },
	{ "runtime/pprof.runtime_setProfLabel", read_label_member },
	{ "runtime.systemstack", read_thread_members },
	{ "runtime.systemstack", read_tls },
	{ "runtime.load_g", read_tls },
	{ "runtime.morestack", read_link_member },
};

static void read_functions(struct go_program *program, struct object *object,
			   const struct golang *golang)
{
	struct go_function function, found[ARRAY_SIZE(readers)] = { 0 };
	bool lacks_mutex_reasons = is_older_than(program, FIRST_WITH_MUTEX_REASONS);

	for (u32 i = 0; golang_function(golang, i, &function); i++) {
		if (lacks_mutex_reasons && !strcmp(function.name, "sync.runtime_SemacquireMutex"))
			program->mutex_wait = function.range;
		if (!starts_with(function.name, "runtime"))
			continue;
		if (starts_with(function.name, "runtime."))
			add_runtime_code(program, function.range);
		/* A wrapper for the other calling convention has the same name, and comes later. */
		for (size_t n = 0; n < ARRAY_SIZE(readers); n++) {
			if (!found[n].name && !strcmp(function.name, readers[n].function))
				found[n] = function;
		}
	}
	for (size_t n = 0; n < ARRAY_SIZE(readers); n++) {
		struct go_code code = go_code_of(object, &found[n]);

		if (code.size)
			readers[n].read(program, &code);
	}
}

struct go_program *go_program_create(struct object *object)
{
	struct go_program *program = xcalloc(1, sizeof(*program));
	AUTO(golang) struct golang *golang = object_create_partial_golang(object);

	if (!golang)
		return program;
	golang_version(golang, program->version, sizeof(program->version));
	program->labels.is_map = is_older_than(program, FIRST_WITH_LABEL_SLICE);
	read_functions(program, object, golang);
	return program;
}

void go_program_destroy(struct go_program *program)
{
	vec_free(&program->runtime_code);
	free(program);
}

bool go_program_has_labels(const struct go_program *program)
{
	return program->labels.labels && program->labels.current_goroutine &&
	       (program->tls.offset || program->tls.slot);
}

bool go_program_is_runtime_code(const struct go_program *program, u64 address)
{
	const struct address_range *ranges = program->runtime_code.items;
	size_t count = count_up_to(ranges, program->runtime_code.count, sizeof(*ranges), address);

	return count && address < ranges[count - 1].end;
}
