/* OpenJ9 as a runtime: finds a VM, keeps the step's tables current, and names its frames. */
#include <errno.h>
#include <unistd.h>

#include "base/text.h"
#include "runtime/common/code_cache.h"
#include "runtime/openj9/code.h"
#include "runtime/openj9/match.h"
#include "runtime/openj9/names.h"
#include "runtime/openj9/threads.h"
#include "runtime/runtime.h"

struct openj9 {
	struct reader reader;
	struct j9 vm;
	struct j9_code code;
	struct openj9_tables published;
};

/* HotSpot has the same launcher, so this one is known by the folders beside it. */
static bool match_launcher(struct object *object)
{
	static const char *const folders[] = { "default", "compressedrefs" };
	const char *path = object_path(object), *slash = strrchr(path, '/');
	struct object_symbol symbol;

	if (!slash || !object_find_export(object, "JLI_Launch", &symbol))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		AUTO_FREE char *blob =
			xformat("%.*s/%s/j9ddr.dat", (int)(slash - path), path, folders[i]);

		if (!access(blob, F_OK))
			return true;
	}
	return false;
}

static int analyze(struct object *object, void **analysis, char **why UNUSED)
{
	struct j9_variables variables = j9_find_variables(object);

	*analysis = xdup(&variables, sizeof(variables));
	return 0;
}

static void refresh(void *state, u64 pc UNUSED)
{
	struct openj9 *openj9 = state;
	struct j9 *vm = &openj9->vm;

	/* What was learnt must outlast the process, for the frames that are not named yet. */
	if (!j9_global(vm, "callInReturnPC"))
		return;
	j9_read_late_fields(vm);
	j9_code_update(&openj9->code, vm);
	if (memcmp((u8 *)&openj9->published, (u8 *)&vm->tables, sizeof(vm->tables)) != 0 &&
	    !process_publish_data(vm->process, OWNER_OPENJ9, &vm->tables, sizeof(vm->tables)))
		memcpy(&openj9->published, &vm->tables, sizeof(vm->tables));
}

static int attach(struct process *process, const struct mapping *mapping, const void *analysis,
		  void **state, char **why)
{
	AUTO_FREE struct openj9 *openj9 = xcalloc(1, sizeof(*openj9));
	int error;

	openj9->reader.memory = &process->memory;
	openj9->vm = (struct j9){ .process = process,
				  .reader = &openj9->reader,
				  .library = mapping->object,
				  .bias = mapping->bias,
				  .variables = *(const struct j9_variables *)analysis };
	error = j9_init(&openj9->vm, mapping->path, why);
	if (error)
		return error;
	refresh(openj9, 0);
	*state = TAKE(openj9);
	return 0;
}

static void destroy(void *state)
{
	struct openj9 *openj9 = state;

	j9_code_deinit(&openj9->code);
	j9_deinit(&openj9->vm);
	free(openj9);
}

/* It keeps no copies of methods, so there is nothing to shrink. */
static size_t memory(void *state)
{
	const struct openj9 *openj9 = state;

	return sizeof(*openj9) + table_memory(&openj9->vm.ddr.values) +
	       (openj9->code.fixed.capacity + openj9->code.caches.capacity) *
		       sizeof(struct code_range);
}

static enum naming symbolize(void *state, const struct frame_query *query, struct symbol_list *out)
{
	const struct j9 *vm = &((struct openj9 *)state)->vm;
	const struct frame *frame = &query->frame;

	if (frame->owner != OWNER_OPENJ9)
		return NAMING_NOT_MINE;
	if (!(frame->kind == OPENJ9_COMPILED ? j9_name_compiled : j9_name_interpreted)(vm, frame,
										       out))
		symbol_list_add_stale(out);
	return NAMING_LASTING;
}

static char *thread_name(void *state, pid_t inner_tid, const char *kernel_name UNUSED)
{
	return j9_thread_name(&((struct openj9 *)state)->vm, inner_tid);
}

static void describe(void *state, FILE *out)
{
	const struct j9 *vm = &((struct openj9 *)state)->vm;
	char release[256];

	reader_string(vm->reader, j9_pointer(vm, j9_global(vm, "j9ras"), "J9RAS", "serviceLevel"),
		      release, sizeof(release));
	fprintf(out, "OpenJ9 %s: layouts from its DDR blob\n", text_sanitize(release));
	if (vm->tables.code_size)
		fprintf(out,
			"Code cache: %llu MiB; inlined frames and lines are exact only at calls\n",
			vm->tables.code_size >> 20);
	else
		fprintf(out, "No JIT compiler: a running interpreted method has no line\n");
	if (vm->tables.at.thread_continuation)
		fprintf(out, "Virtual threads: followed into their carriers\n");
}

const struct runtime_ops openj9_runtime = {
	.name = "OpenJ9",
	.traits = { .rank = RANK_KNOWN, .omits_frame_pointers = true },
	.match = openj9_match,
	.match_launcher = match_launcher,
	.launched_file = "libj9vm29.so",
	.launched_folders = "$ORIGIN/default:$ORIGIN/compressedrefs",
	.analyze = analyze,
	.attach = attach,
	.refresh = refresh,
	.memory = memory,
	.symbolize = symbolize,
	.thread_name = thread_name,
	.describe = describe,
	.destroy = destroy,
};
