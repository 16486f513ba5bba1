/* A stripped Ruby does not name its loop or its table of symbols, but its code leads to them. */
#include "runtime/ruby/binary.h"

#include <errno.h>

#include "runtime/common/mutex_size.h"

#define FUNCTION_SIZE_LIMIT (64 << 10)
#define REFERENCE_LIMIT 256
/* The loop has about 20 KB. */
#define LOOP_SIZE_LEAST (8 << 10)
#define GETTER_SIZE_LIMIT 64
/* RUBY_FL_PROMOTED in the public headers: an age of two bits, and one bit since 3.3. */
#define OLD_BY_AGE 0x60
#define OLD_BY_FLAG 0x20

/* Several, since a module that is prepended to one takes its methods away. */
static const struct {
	const char *symbol, *qualifier;
} builtins[RUBY_BUILTIN_COUNT] = {
	{ "rb_mKernel", "Kernel#" },
	{ "rb_cArray", "Array#" },
	{ "rb_cTime", "Time#" },
	{ "rb_cIO", "IO#" },
};

struct references {
	range_list callees;
	ruby_addresses data;
};

static void references_deinit(struct references *references)
{
	vec_free(&references->callees);
	vec_free(&references->data);
}

/* Adds the functions that `function` calls, and the variables that it uses. */
static void find_references(struct object *object, struct code_range function,
			    struct references *out)
{
	u64 size = MIN(function.end - function.start, FUNCTION_SIZE_LIMIT);
	AUTO_FREE u8 *code = xcalloc(size + 1, 1);
	AUTO_VEC ruby_addresses calls = { 0 };

	if (object_read(object, function.start, code, size))
		return;
	ruby_find_operands(code, size, function.start, &calls, &out->data);
	out->data.count = MIN(out->data.count, REFERENCE_LIMIT);
	vec_for_each(target, &calls) {
		struct code_range callee = { 0 };

		if (out->callees.count < REFERENCE_LIMIT &&
		    object_function_bounds(object, *target, &callee.start, &callee.end) &&
		    callee.start == *target)
			vec_push(&out->callees, callee);
	}
}

static bool find_function(struct object *object, const char *name, struct code_range *out)
{
	struct object_symbol symbol;

	if (!object_find_symbol(object, name, &symbol) || !symbol.size)
		return false;
	*out = (struct code_range){ .start = symbol.address, .end = symbol.address + symbol.size };
	return true;
}

/* vm_exec is a callee of rb_iseq_eval, and the loop is by far the largest that any of those has. */
static bool find_loop(struct object *object, struct code_range *exec, struct code_range *loop)
{
	CLEANUP(references_deinit) struct references candidates = { 0 };
	struct code_range function;

	if (find_function(object, "rb_vm_exec", exec)) {
		if (find_function(object, "vm_exec_core", loop))
			return true;
		vec_push(&candidates.callees, *exec);
	} else if (find_function(object, "rb_iseq_eval", &function)) {
		find_references(object, function, &candidates);
	}
	*loop = (struct code_range){ 0 };
	vec_for_each(candidate, &candidates.callees) {
		CLEANUP(references_deinit) struct references next = { 0 };

		find_references(object, *candidate, &next);
		vec_for_each(callee, &next.callees) {
			if (callee->end - callee->start > loop->end - loop->start) {
				*exec = *candidate;
				*loop = *callee;
			}
		}
	}
	return loop->end - loop->start >= LOOP_SIZE_LEAST;
}

/* rb_id2str, or a function that it calls, refers to that member or to the start of its struct. */
static void find_symbol_tables(struct object *object, ruby_addresses *out)
{
	CLEANUP(references_deinit) struct references found = { 0 };
	struct code_range function;

	if (!find_function(object, "rb_id2str", &function))
		return;
	find_references(object, function, &found);
	for (size_t i = 0, direct = found.callees.count; i < direct; i++)
		find_references(object, found.callees.items[i], &found);
	vec_for_each(address, &found.data) {
		vec_push(out, *address);
		vec_push(out, *address + 16);
	}
}

static struct ruby_getter read_getter(struct object *object, const char *name)
{
	struct code_range function;
	u8 code[GETTER_SIZE_LIMIT];

	if (!find_function(object, name, &function) ||
	    object_read(object, function.start, code, sizeof(code)))
		return (struct ruby_getter){ 0 };
	return ruby_read_getter(code, MIN(function.end - function.start, sizeof(code)),
				function.start);
}

/* A Ruby whose collector is a plug-in has other code there, and its walks read every object. */
static void find_collector(struct object *object, struct ruby_binary *binary)
{
	struct ruby_getter running = read_getter(object, "rb_during_gc");
	struct ruby_getter count = read_getter(object, "rb_gc_count");
	bool has_age = binary->release->major == 3 && binary->release->minor < 3;

	if (!running.word || !running.byte || count.word <= running.byte)
		return;
	/* Code reaches an exported variable through the GOT. */
	binary->collector =
		(struct ruby_collector){ .vm = binary->vm ?: running.variable,
					 .objspace = running.word,
					 .flags = running.byte,
					 .count = count.word,
					 .old_flags = has_age ? OLD_BY_AGE : OLD_BY_FLAG };
}

static const struct ruby_release *read_release(struct object *object, char *version, size_t size)
{
	u32 mutex_size = mutex_size_in(object);
	struct object_symbol symbol;

	if (!object_find_export(object, "ruby_version", &symbol) ||
	    object_read(object, symbol.address, version, MIN(symbol.size, size - 1)))
		return NULL;
	for (size_t i = 0; i < ruby_release_count; i++) {
		AUTO_FREE char *prefix =
			xformat("%u.%u.", ruby_releases[i].major, ruby_releases[i].minor);

		if (starts_with(version, prefix) && ruby_releases[i].mutex_size == mutex_size)
			return &ruby_releases[i];
	}
	return NULL;
}

int ruby_binary_create(struct object *object, struct ruby_binary **out, char **why)
{
	struct ruby_binary binary = { .vm = object_export_address(object, "ruby_current_vm_ptr") };

	binary.release = read_release(object, binary.version, sizeof(binary.version));
	if (!binary.release) {
		*why = xformat("Ruby %s is not supported, so only its native frames are shown",
			       binary.version);
		return -EOPNOTSUPP;
	}
	if (!find_loop(object, &binary.exec, &binary.loop)) {
		*why = xformat(
			"cannot find the loop of Ruby %s, so only its native frames are shown",
			binary.version);
		return -ENOENT;
	}
	object_code_bounds(object, &binary.text.start, &binary.text.end);
	find_symbol_tables(object, &binary.symbol_tables);
	find_collector(object, &binary);
	for (size_t i = 0; i < RUBY_BUILTIN_COUNT; i++)
		binary.builtins[i] =
			(struct ruby_builtin){ builtins[i].qualifier,
					       object_export_address(object, builtins[i].symbol) };
	*out = xdup(&binary, sizeof(binary));
	return 0;
}

void ruby_binary_destroy(struct ruby_binary *binary)
{
	if (binary)
		vec_free(&binary->symbol_tables);
	free(binary);
}
