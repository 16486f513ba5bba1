/* Go. Its code is walked and named as native code, and this adds goroutines and pprof labels. */
#include <errno.h>

#include "runtime/go/goroutines.h"
#include "runtime/runtime.h"

static int analyze(struct object *object, void **analysis, char **why UNUSED)
{
	*analysis = go_program_create(object);
	return 0;
}

static void free_analysis(void *analysis)
{
	if (analysis)
		go_program_destroy(analysis);
}

static int publish_labels(struct process *process, const struct go_program *program, u64 bias,
			  char **why)
{
	struct go_label_offsets offsets = program->labels;

	offsets.tls =
		program->tls.offset ?: (s64)memory_u64(&process->memory, bias + program->tls.slot);
	if (offsets.tls)
		return process_publish_data(process, OWNER_GO, &offsets, sizeof(offsets));
	*why = xdup_string("the library that holds Go has not been relocated");
	return -EAGAIN;
}

static int attach(struct process *process, const struct mapping *mapping, const void *analysis,
		  void **state, char **why)
{
	const struct go_program *program = analysis;
	struct goroutines *go;
	int err = go_program_has_labels(program)
			  ? publish_labels(process, program, mapping->bias, why)
			  : 0;

	if (err)
		return err;
	*state = go = xcalloc(1, sizeof(*go));
	go->list = (struct go_list){ .memory = &process->memory,
				     .program = program,
				     .bias = mapping->bias };
	return 0;
}

static size_t memory(void *state UNUSED)
{
	return sizeof(struct goroutines);
}

static void describe(void *state, FILE *out)
{
	const struct go_program *program = ((struct goroutines *)state)->list.program;
	const char *why = NULL;

	goroutine_ops.count_places(state, false, &why);
	fprintf(out, "%s; %s\n", *program->version ? program->version : "An unknown release",
		why ?: "--tasks can read its goroutines");
	if (go_program_has_labels(program))
		fputs("Samples carry its pprof labels\n", out);
}

const struct runtime_ops go_runtime = {
	.name = "Go",
	.traits = { .is_native = true },
	.match = object_is_go,
	.analyze = analyze,
	.free_analysis = free_analysis,
	.attach = attach,
	.memory = memory,
	.tasks = &goroutine_ops,
	.describe = describe,
	.destroy = free,
};
