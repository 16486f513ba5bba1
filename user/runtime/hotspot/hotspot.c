/* HotSpot as a runtime: finds a JVM, keeps the step's tables current, and names its frames. */
#include <errno.h>

#include "base/clock.h"
#include "base/text.h"
#include "runtime/hotspot/awaited_lock.h"
#include "runtime/hotspot/debug_flag.h"
#include "runtime/hotspot/layouts.h"
#include "runtime/hotspot/lock_class.h"
#include "runtime/hotspot/nmethods.h"
#include "runtime/hotspot/stubs.h"
#include "runtime/hotspot/tasks.h"
#include "runtime/hotspot/threads.h"
#include "runtime/hotspot/virtual.h"
#include "runtime/runtime.h"

/* What a VM makes while it starts is looked for this many times, ever more seldom. */
#define STARTUP_TRIES 100
#define STARTUP_PAUSE MILLISECOND
/* The code cache is searched this many times for Continuation.enterSpecial. */
#define ENTER_SEARCHES 4
#define UNLOADING_QUIET_TIME (5 * SECOND)

struct hotspot {
	struct reader reader;
	struct vm vm;
	struct layouts layouts;
	struct methods methods;
	struct nmethods nmethods;
	struct threads threads;
	struct fields fields;
	struct tasks tasks;
	part_list routines;
	u64 startup_tried_at, unloaded_at, routines_read_at;
	u32 startup_tries, enter_searches, unload_count;
	bool has_state, scanned;
	int debug_flag_fd; /* -1 unless DebugNonSafepoints has to be turned off again */
	bool changed;	   /* the VM's tables, since they were published */
};

static bool match(struct object *object)
{
	struct object_symbol symbol;

	return object_find_export(object, "gHotSpotVMStructs", &symbol);
}

static bool match_launcher(struct object *object)
{
	struct object_symbol symbol;

	return object_find_export(object, "JLI_Launch", &symbol);
}

static int analyze(struct object *object, void **analysis, char **why)
{
	struct vm_library library;
	int error = vm_read_library(object, &library, why);

	if (!error)
		*analysis = xdup(&library, sizeof(library));
	return error;
}

static void learn_blob(struct hotspot *hotspot, const struct blob *blob)
{
	hotspot->changed |= virtual_learn_blob(&hotspot->vm, &hotspot->methods, blob);
	layouts_update(&hotspot->layouts, blob);
}

/* The buffers that compilers work in are large, and never run. */
static bool ever_runs(const struct vm *vm, const struct blob *blob)
{
	char name[BLOB_NAME_SIZE];

	blob_name(vm, blob, name);
	if (!strcmp(name, "adapters"))
		return false;
	return !strcasestr(name, "buffer") || !strcmp(name, "InlineCacheBuffer");
}

/* The step can do without the layouts of compiled methods until it meets them, but no others. */
static void learn_unless_compiled(void *arg, const struct blob *blob)
{
	struct hotspot *hotspot = arg;

	if (!blob->level && !layouts_has(&hotspot->layouts, blob) && ever_runs(&hotspot->vm, blob))
		learn_blob(hotspot, blob);
}

static void scan_code_cache(struct hotspot *hotspot)
{
	blob_each(&hotspot->vm, learn_unless_compiled, hotspot);
	hotspot->scanned = true;
}

static void learn_if_thaw_blob(void *arg, const struct blob *blob)
{
	struct hotspot *hotspot = arg;

	if (!hotspot->vm.tables.continuations.stubs.barrier &&
	    virtual_is_thaw_blob(&hotspot->vm, blob))
		learn_blob(hotspot, blob);
}

/* False while the VM cannot run Java yet. */
static bool learn_state(struct hotspot *hotspot)
{
	struct vm *vm = &hotspot->vm;

	if (hotspot->has_state || !vm_read_state(vm))
		return hotspot->has_state;
	if (vm_has(vm, "JavaThread::_vthread"))
		blob_each(vm, learn_if_thaw_blob, hotspot);
	hotspot->has_state = hotspot->changed = true;
	return true;
}

static void learn_startup(struct hotspot *hotspot)
{
	struct hotspot_tables *tables = &hotspot->vm.tables;

	if (!learn_state(hotspot) || hotspot->startup_tries >= STARTUP_TRIES ||
	    clock_now() < hotspot->startup_tried_at + hotspot->startup_tries * STARTUP_PAUSE)
		return;
	hotspot->startup_tried_at = clock_now();
	hotspot->startup_tries++;
	if (!tables->thread_slot) {
		tables->thread_slot = threads_find_slot(&hotspot->threads);
		hotspot->changed |= tables->thread_slot != 0;
	}
	hotspot->changed |= virtual_learn_classes(&hotspot->vm);
	hotspot->changed |= lock_class_learn(&hotspot->vm);
	if (!tables->compile_count)
		hotspot->changed |= vm_find_counters(&hotspot->vm);
	if (!tables->method.lasting_loaders[1])
		hotspot->changed |= heap_find_lasting_loaders(&hotspot->vm);
}

/* The kernel copies names at first and whenever classes are unloaded, until the VM is quiet. */
static void follow_unloading(struct hotspot *hotspot)
{
	struct hotspot_tables *tables = &hotspot->vm.tables;
	u32 count = reader_u32(&hotspot->reader, tables->unload_count);

	if (count != hotspot->unload_count || !hotspot->unloaded_at) {
		hotspot->unload_count = count;
		hotspot->unloaded_at = clock_now();
	} else if ((count != tables->settled_unload_count || !tables->is_quiet) &&
		   clock_now() > hotspot->unloaded_at + UNLOADING_QUIET_TIME) {
		tables->settled_unload_count = count;
		tables->is_quiet = true;
		hotspot->changed = true;
	}
}

static int publish(struct hotspot *hotspot)
{
	hotspot->changed = false;
	return process_publish_data(hotspot->vm.process, OWNER_HOTSPOT, &hotspot->vm.tables,
				    sizeof(hotspot->vm.tables));
}

static size_t memory(void *state)
{
	const struct hotspot *hotspot = state;

	return sizeof(*hotspot) + methods_memory(&hotspot->methods) +
	       code_cache_memory(&hotspot->nmethods.known) +
	       table_memory(&hotspot->vm.structs.values) + table_memory(&hotspot->layouts.digests) +
	       table_memory(&hotspot->threads.by_tid) + table_memory(&hotspot->threads.names) +
	       table_memory(&hotspot->fields.known) + tasks_memory(&hotspot->tasks) +
	       hotspot->routines.capacity * sizeof(struct stub_part);
}

/* The copies of compiled code point to those of methods, so they go too. */
static void forget_methods(struct hotspot *hotspot)
{
	code_cache_clear(&hotspot->nmethods.known);
	methods_clear(&hotspot->methods);
}

/* The copies of compiled code are far larger than those of methods, so they go first. */
static void shrink(void *state)
{
	struct hotspot *hotspot = state;

	code_cache_clear(&hotspot->nmethods.known);
	if (memory(hotspot) > hotspot->vm.process->allowance)
		forget_methods(hotspot);
}

static void destroy(void *state)
{
	struct hotspot *hotspot = state;

	debug_flag_restore(&hotspot->vm, hotspot->debug_flag_fd);
	vec_free(&hotspot->routines);
	tasks_deinit(&hotspot->tasks);
	fields_deinit(&hotspot->fields);
	threads_deinit(&hotspot->threads);
	forget_methods(hotspot);
	layouts_deinit(&hotspot->layouts);
	vm_deinit(&hotspot->vm);
	free(hotspot);
}

static int attach(struct process *process, const struct mapping *mapping, const void *analysis,
		  void **state, char **why)
{
	AUTO_FREE struct hotspot *hotspot = xcalloc(1, sizeof(*hotspot));
	struct code_range ranges[HOTSPOT_MAX_HEAPS];
	struct vm *vm = &hotspot->vm;
	int error;

	hotspot->reader.memory = &process->memory;
	*vm = (struct vm){ .process = process,
			   .reader = &hotspot->reader,
			   .library = analysis,
			   .bias = mapping->bias };
	error = vm_init(vm, why);
	if (error)
		return error;
	hotspot->debug_flag_fd = process->wants_jvm_debug_info ? debug_flag_turn_on(vm) : -1;
	hotspot->threads.vm = hotspot->fields.vm = vm;
	methods_init(&hotspot->methods, vm);
	nmethods_init(&hotspot->nmethods, &hotspot->methods);
	tasks_init(&hotspot->tasks, &hotspot->fields, &hotspot->nmethods);
	error = layouts_init(&hotspot->layouts, vm);
	if (!error) {
		learn_startup(hotspot);
		/* A VM that has just started needs its offsets in the kernel first of all. */
		if (!process->born_at && hotspot->has_state)
			scan_code_cache(hotspot);
		error = publish(hotspot);
	}
	if (error) {
		destroy(TAKE(hotspot));
		*why = xdup_string("there is no room left for this JVM's tables");
		return -EAGAIN;
	}
	for (size_t i = 0; i < vm->heap_count; i++)
		ranges[i] = (struct code_range){ .start = vm->heaps[i].start,
						 .end = vm->heaps[i].end,
						 .owner = OWNER_HOTSPOT,
						 .tag = i };
	process_claim(process, OWNER_HOTSPOT, ranges, vm->heap_count);
	*state = TAKE(hotspot);
	return 0;
}

static void refresh(void *state, u64 pc)
{
	struct hotspot *hotspot = state;
	struct blob blob;

	learn_startup(hotspot);
	if (!pc && hotspot->has_state)
		follow_unloading(hotspot);
	if (!pc && hotspot->has_state && !hotspot->scanned)
		scan_code_cache(hotspot);
	if (pc && (blob_find(&hotspot->vm, pc, &blob) || blob_find(&hotspot->vm, pc - 1, &blob))) {
		learn_blob(hotspot, &blob);
		/* The first virtual thread has run, so the VM has made enterSpecial by now. */
		if (!hotspot->vm.tables.continuations.enter_pc &&
		    virtual_is_thaw_blob(&hotspot->vm, &blob) &&
		    hotspot->enter_searches++ < ENTER_SEARCHES)
			scan_code_cache(hotspot);
	}
	if (hotspot->changed)
		publish(hotspot);
}

static const struct stub_part *find_routine(const part_list *routines, u64 address)
{
	size_t count =
		count_up_to(routines->items, routines->count, sizeof(*routines->items), address);

	return count && address < routines->items[count - 1].end ? &routines->items[count - 1]
								 : NULL;
}

/* The routine at `address`, in a blob of many. Some are generated only when they are needed. */
static const struct stub_part *routine_at(struct hotspot *hotspot, u64 address)
{
	if (!find_routine(&hotspot->routines, address) &&
	    clock_now() - hotspot->routines_read_at > 100 * MILLISECOND) {
		hotspot->routines.count = 0;
		stubs_read_routines(&hotspot->vm, &hotspot->routines);
		hotspot->routines_read_at = clock_now();
	}
	return find_routine(&hotspot->routines, address);
}

static bool symbolize_stub(struct hotspot *hotspot, const struct frame *frame,
			   struct symbol_list *out)
{
	struct symbol symbol = { .module = "HotSpot",
				 .address = frame_instruction(frame),
				 .language = LANGUAGE_JAVA };
	const struct stub_part *routine = NULL;
	char name[BLOB_NAME_SIZE];
	struct blob blob;

	if (!blob_read(&hotspot->vm, frame->data, &blob) || blob.identity != frame->identity)
		return false;
	blob_name(&hotspot->vm, &blob, name);
	if (starts_with(name, "StubRoutines"))
		routine = routine_at(hotspot, symbol.address);
	symbol.name = routine ? routine->name : name;
	if (frame->address == hotspot->vm.tables.call_stub_return)
		symbol.name = "call_stub";
	out->code_start = routine ? routine->start : blob.address + blob.code_start;
	out->code_size = routine ? routine->end - routine->start : blob.code_end - blob.code_start;
	symbol_list_add(out, &symbol);
	return true;
}

static bool symbolize_interpreted(struct hotspot *hotspot, const struct frame *frame,
				  struct symbol_list *out)
{
	const struct method *method = methods_recall(&hotspot->methods, frame->address,
						     frame->identity, frame->data >> 32);
	struct symbol symbol = { .module = "HotSpot", .tier = TIER_INTERPRETED };

	if (!method)
		return false;
	method_describe(method, (s32)frame->data, &symbol);
	symbol_list_add(out, &symbol);
	return true;
}

static bool symbolize_method(struct hotspot *hotspot, const struct frame *frame,
			     struct symbol_list *out)
{
	READER_CACHE_PAGES(&hotspot->reader);

	/* A program that keeps making classes would fill the cache. */
	if (methods_memory(&hotspot->methods) > CODE_CACHE_LIMIT)
		forget_methods(hotspot);
	if (frame->kind == HOTSPOT_INTERPRETED)
		return symbolize_interpreted(hotspot, frame, out);
	return nmethods_symbolize(&hotspot->nmethods, frame, out);
}

static enum naming symbolize(void *state, const struct frame_query *query, struct symbol_list *out)
{
	const struct frame *frame = &query->frame;
	struct hotspot *hotspot = state;
	struct blob blob;
	bool named;

	if (frame->owner != OWNER_HOTSPOT)
		return NAMING_NOT_MINE;
	if (frame->kind == HOTSPOT_STUB)
		named = symbolize_stub(hotspot, frame, out);
	else if (frame->kind == HOTSPOT_LOCK_CLASS)
		named = lock_class_symbolize(&hotspot->vm, frame, out);
	else
		named = symbolize_method(hotspot, frame, out);
	if (!named)
		symbol_list_add_stale(out);
	if (frame->kind & HOTSPOT_FRAME_UNRULED && blob_read(&hotspot->vm, frame->data, &blob))
		layouts_update(&hotspot->layouts, &blob);
	out->left_wrongly = frame->kind == (HOTSPOT_COMPILED | HOTSPOT_FRAME_UNRULED) &&
			    layouts_refute_whole_frame(&hotspot->layouts, frame);
	return out->left_wrongly ? NAMING_FOR_NOW : NAMING_LASTING;
}

static char *thread_name(void *state, pid_t inner_tid, const char *kernel_name)
{
	return threads_name(&((struct hotspot *)state)->threads, inner_tid, kernel_name);
}

static size_t count_places(void *state, bool wants_all, const char **why)
{
	struct hotspot *hotspot = state;

	if (!vm_has(&hotspot->vm, "JavaThread::_vthread"))
		return 0;
	/* A process whose threads all sleep has no sample to make the runtime catch up. */
	if (!hotspot->scanned || !hotspot->vm.tables.continuations.fields.thread_id)
		refresh(hotspot, 0);
	return hotspot->has_state ? tasks_count_places(&hotspot->tasks, wants_all, why) : 0;
}

static void read_place(void *state, size_t place, struct task_reader *reader)
{
	tasks_read_place(&((struct hotspot *)state)->tasks, place, reader);
}

static const struct task_ops virtual_threads = {
	.singular = "virtual thread",
	.plural = "virtual threads",
	.are_virtual_threads = true,
	.count_places = count_places,
	.read_place = read_place,
};

static bool awaited_lock(void *state, pid_t inner_tid, struct awaited_lock *out)
{
	struct hotspot *hotspot = state;

	return hotspot->has_state &&
	       awaited_lock_find(&hotspot->threads, &hotspot->fields, inner_tid, out);
}

static const char *collector_of(const struct vm *vm)
{
	static const char *const collectors[][2] = {
		{ "UseG1GC", "G1" },
		{ "UseZGC", "ZGC" },
		{ "UseShenandoahGC", "Shenandoah" },
		{ "UseParallelGC", "Parallel" },
		{ "UseConcMarkSweepGC", "CMS" },
		{ "UseEpsilonGC", "Epsilon" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(collectors); i++) {
		if (vm_flag(vm, collectors[i][0]))
			return collectors[i][1];
	}
	return "Serial";
}

static void describe(void *state, FILE *out)
{
	static const char *const references[] = { "plain", "compressed", "coloured" };
	struct hotspot *hotspot = state;
	const struct vm *vm = &hotspot->vm;
	char release[BLOB_NAME_SIZE];

	reader_string(vm->reader, vm_static(vm, "Abstract_VM_Version::_s_vm_release", 8), release,
		      sizeof(release));
	fprintf(out, "HotSpot %s: %s collector, %s references%s\n", text_sanitize(release),
		collector_of(vm), references[vm->tables.heap.references],
		vm_flag(vm, "UseCompactObjectHeaders") ? ", compact object headers" : "");
	fprintf(out, "Code cache: %zu heap%s; the interpreter and stubs have %zu layouts\n",
		vm->heap_count, vm->heap_count == 1 ? "" : "s", hotspot->layouts.count);
	if (vm_has(vm, "JavaThread::_vthread"))
		fprintf(out, "Virtual threads: %s\n",
			!vm->tables.continuations.fields.thread_id
				? "not recognised; stacks that have frozen frames are marked"
			: vm->tables.continuations.enter_pc ? "frozen frames and ids are read"
							    : "none has run yet");
	if (!routine_at(hotspot, vm->tables.call_stub_return))
		fprintf(out,
			"The JVM has no symbols, so its intrinsics are named by their group\n");
	if (vm_flag(vm, "UseCompiler") && vm_flag(vm, "Inline") &&
	    !vm_flag(vm, "DebugNonSafepoints"))
		fprintf(out,
			"Inlined frames and lines are exact only at calls and safepoints; "
			"-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints, or --jvm-debug-info, would sharpen them\n");
}

struct listing {
	struct hotspot *hotspot;
	code_visitor *visit;
	void *arg;
};

static void list_blob(void *arg, const struct blob *blob)
{
	const struct listing *listing = arg;
	const struct method *method =
		blob->is_nmethod ? nmethod_method(&listing->hotspot->methods, blob) : NULL;
	char name[BLOB_NAME_SIZE];

	blob_name(&listing->hotspot->vm, blob, name);
	listing->visit(listing->arg, blob->address + blob->code_start,
		       blob->code_end - blob->code_start, method ? method->name : name, "HotSpot",
		       true);
}

static void each_code(void *state, code_visitor *visit, void *arg)
{
	struct listing listing = { state, visit, arg };

	blob_each(&listing.hotspot->vm, list_blob, &listing);
}

const struct runtime_ops hotspot_runtime = {
	.name = "HotSpot",
	.traits = { .rank = RANK_KNOWN, .omits_frame_pointers = true },
	.match = match,
	.match_launcher = match_launcher,
	.launched_file = "libjvm.so",
	.launched_folders = "$ORIGIN/server:$ORIGIN/../server",
	.usual_name = "jvm",
	.analyze = analyze,
	.attach = attach,
	.refresh = refresh,
	.memory = memory,
	.shrink = shrink,
	.symbolize = symbolize,
	.thread_name = thread_name,
	.tasks = &virtual_threads,
	.awaited_lock = awaited_lock,
	.describe = describe,
	.each_code = each_code,
	.destroy = destroy,
};
