/* Ruby as a runtime: claims its loop and YJIT's code, and names the frames that the step pushes. */
#include <errno.h>

#include "base/hashmap.h"
#include "base/log.h"
#include "runtime/ruby/check.h"
#include "runtime/ruby/code.h"
#include "runtime/ruby/x86.h"
#include "runtime/runtime.h"

/* The copies of code are dropped, to be read again, when they pass this size. */
#define CODE_BYTES_LIMIT (32 << 20)
/* The check also fails in the few milliseconds in which Ruby defines its built-in methods. */
#define FAILURES_TO_REFUTE 8
/* More inaccessible memory than this is the part of YJIT's that it has not used yet. */
#define YJIT_RESERVE_LEAST (1 << 20)

/* Several, since a module that is prepended to one takes its methods away. */
static const struct {
	const char *symbol, *qualifier;
} builtins[] = {
	{ "rb_mKernel", "Kernel#" },
	{ "rb_cArray", "Array#" },
	{ "rb_cTime", "Time#" },
	{ "rb_cIO", "IO#" },
};

struct ruby {
	struct process *process;
	struct shared_file *file;
	char version[32];
	struct ruby_layout layout;
	struct ruby_heap heap;
	struct code_range ranges[RUBY_RANGE_YJIT + 1];
	u32 mapping_changes; /* at the last search for YJIT */
	ruby_addresses symbol_tables;
	struct ruby_builtin builtins[ARRAY_SIZE(builtins)];
	bool confirmed;
	u32 failures;
	const char *misfit;   /* what the last check failed at */
	struct hashmap codes; /* by addresses and identity */
	size_t code_bytes;
};

static bool match(struct object *object)
{
	struct object_symbol symbol;

	return object_find_export(object, "ruby_version", &symbol) &&
	       object_find_export(object, "rb_id2str", &symbol);
}

static void forget_codes(struct ruby *ruby)
{
	hashmap_for_each(entry, &ruby->codes)
		ruby_code_destroy(entry->pointer);
	hashmap_deinit(&ruby->codes);
	ruby->code_bytes = 0;
}

/* Many processes may run one interpreter, which is complained of once. */
static void complain(struct ruby *ruby)
{
	if (!(ruby->file->warned & 1U << OWNER_RUBY))
		log_warning(
			"pid %d: this Ruby %s is not laid out as expected (%s), so its stacks are marked and have only native frames",
			ruby->process->pid, ruby->version, ruby->misfit);
	ruby->file->warned |= 1U << OWNER_RUBY;
}

static void destroy(void *state)
{
	struct ruby *ruby = state;

	if (ruby->layout.refuted)
		complain(ruby);
	vec_free(&ruby->symbol_tables);
	forget_codes(ruby);
	free(ruby);
}

static bool has_started(const struct ruby *ruby)
{
	return memory_u64(ruby->heap.memory, ruby->builtins[0].variable);
}

/* The id of an operator of one character is that character. */
static bool find_symbol_table(struct ruby *ruby)
{
	vec_for_each(address, &ruby->symbol_tables) {
		AUTO_FREE char *name = NULL;

		ruby->heap.symbols = *address;
		name = ruby_read_id(&ruby->heap, '+');
		if (name && strcmp(name, "+") == 0)
			return true;
	}
	return false;
}

/* Only a success is final. */
static bool check(struct ruby *ruby)
{
	if (ruby->confirmed || !has_started(ruby))
		return ruby->confirmed;
	ruby->misfit = "the table of symbols";
	if (!find_symbol_table(ruby))
		return false;
	for (size_t i = 0; ruby->misfit && i < ARRAY_SIZE(builtins); i++)
		ruby->misfit = ruby_check_builtin(&ruby->heap, &ruby->builtins[i]);
	ruby->confirmed = !ruby->misfit;
	return ruby->confirmed;
}

static int publish(struct ruby *ruby)
{
	return process_publish_data(ruby->process, OWNER_RUBY, &ruby->layout, sizeof(ruby->layout));
}

struct region {
	u64 start, reached, end;
};

/* YJIT reserves all its memory at once, and then changes the protection of page after page. */
static int extend_region(void *arg, const struct proc_mapping *mapping)
{
	struct region *region = arg;
	bool reserve = !mapping->readable && mapping->end - mapping->start >= YJIT_RESERVE_LEAST;

	if (mapping->end <= region->reached)
		return 0;
	if (mapping->start > region->reached || (mapping->path[0] && mapping->path[0] != '['))
		return 1;
	region->reached = mapping->end;
	if (mapping->executable || reserve)
		region->end = mapping->end;
	return reserve;
}

/* The whole of it is claimed, so that new code can be walked from its first sample. */
static void find_yjit(struct ruby *ruby)
{
	struct process *process = ruby->process;

	ruby->mapping_changes = process->mapping_changes;
	vec_for_each(mapping, &process->mappings) {
		struct region region = { mapping->start, mapping->end, mapping->end };

		if (mapping->object || !ruby_is_yjit_start(&process->memory, mapping->start))
			continue;
		/* That of 3.1 is one mapping. */
		if (ruby->heap.at != &ruby_releases[0])
			proc_each_mapping(process->pid, extend_region, &region);
		ruby->ranges[RUBY_RANGE_YJIT] = (struct code_range){ .start = region.start,
								     .end = region.end,
								     .tag = RUBY_RANGE_YJIT };
		process_claim(process, OWNER_RUBY, ruby->ranges, ARRAY_SIZE(ruby->ranges));
		return;
	}
}

static void refresh(void *state, u64 pc)
{
	struct ruby *ruby = state;
	bool refuted;

	if (ruby->process->ended_at)
		return;
	if (!ruby->ranges[RUBY_RANGE_YJIT].end &&
	    (pc || ruby->mapping_changes != ruby->process->mapping_changes))
		find_yjit(ruby);
	if (!check(ruby) && !pc && has_started(ruby))
		ruby->failures++;
	refuted = !ruby->confirmed && ruby->failures >= FAILURES_TO_REFUTE;
	if (refuted != ruby->layout.refuted) {
		ruby->layout.refuted = refuted;
		publish(ruby);
	}
	if (refuted)
		complain(ruby);
}

static const struct ruby_release *read_release(struct object *object, char *version, size_t size)
{
	struct object_symbol symbol;

	if (!object_find_export(object, "ruby_version", &symbol) ||
	    object_read(object, symbol.address, version, MIN(symbol.size, size - 1)))
		return NULL;
	for (size_t i = 0; i < ruby_release_count; i++) {
		AUTO_FREE char *prefix =
			xformat("%u.%u.", ruby_releases[i].major, ruby_releases[i].minor);

		if (starts_with(version, prefix))
			return &ruby_releases[i];
	}
	return NULL;
}

static u64 address_of(const struct mapping *mapping, const char *name)
{
	struct object_symbol symbol;

	return object_find_export(mapping->object, name, &symbol) ? symbol.address + mapping->bias
								  : 0;
}

static int read_binary(struct ruby *ruby, const struct mapping *mapping, char **why)
{
	const struct ruby_release *at =
		read_release(mapping->object, ruby->version, sizeof(ruby->version));

	if (!at) {
		*why = xformat("Ruby %s is not supported, so only its native frames are shown",
			       ruby->version);
		return -EOPNOTSUPP;
	}
	if (!ruby_find_loop(mapping->object, &ruby->ranges[RUBY_RANGE_EXEC],
			    &ruby->ranges[RUBY_RANGE_LOOP])) {
		*why = xformat(
			"cannot find the loop of Ruby %s, so only its native frames are shown",
			ruby->version);
		return -ENOENT;
	}
	for (int tag = RUBY_RANGE_EXEC; tag <= RUBY_RANGE_LOOP; tag++) {
		ruby->ranges[tag].start += mapping->bias;
		ruby->ranges[tag].end += mapping->bias;
		ruby->ranges[tag].tag = tag;
	}
	ruby_find_symbol_tables(mapping->object, &ruby->symbol_tables);
	vec_for_each(address, &ruby->symbol_tables)
		*address += mapping->bias;
	for (size_t i = 0; i < ARRAY_SIZE(builtins); i++)
		ruby->builtins[i] =
			(struct ruby_builtin){ builtins[i].qualifier,
					       address_of(mapping, builtins[i].symbol) };
	ruby->heap = (struct ruby_heap){ .memory = &ruby->process->memory,
					 .at = at,
					 .vm = address_of(mapping, "ruby_current_vm_ptr") };
	ruby->layout = (struct ruby_layout){ .text_start = mapping->start,
					     .text_end = mapping->end,
					     .frame_size = at->frame_size,
					     .tag_previous = at->tag_previous,
					     .tag_resume = at->tag_resume };
	return 0;
}

static int attach(struct process *process, const struct mapping *mapping,
		  const void *analysis UNUSED, void **state, char **why)
{
	struct ruby *ruby = xcalloc(1, sizeof(*ruby));
	int err;

	ruby->process = process;
	ruby->file = mapping->file;
	err = read_binary(ruby, mapping, why);
	if (!err) {
		/* One that was there before we came is not likely to be starting. */
		if (!check(ruby) && has_started(ruby) && !process->born_at) {
			ruby->failures = FAILURES_TO_REFUTE;
			ruby->layout.refuted = true;
		}
		err = publish(ruby);
		if (err)
			*why = xformat("cannot publish the offsets of Ruby: %s", strerror(-err));
	}
	if (err) {
		destroy(ruby);
		return err;
	}
	process_claim(process, OWNER_RUBY, ruby->ranges, RUBY_RANGE_YJIT);
	find_yjit(ruby);
	*state = ruby;
	return 0;
}

static const struct ruby_code *find_code(struct ruby *ruby, const struct frame *frame)
{
	u64 entry = RUBY_DATA_ENTRY(frame->data);
	u64 key = (u64)ruby_hash(frame->address, entry, 0) << 32 | frame->identity;
	const struct ruby_code *known = hashmap_get(&ruby->codes, key);
	AUTO(ruby_code) struct ruby_code *code = NULL;

	if (known || ruby->layout.refuted || !check(ruby))
		return known;
	code = ruby_code_create(&ruby->heap, frame->address, entry);
	if (!code || code->identity != frame->identity)
		return NULL;

	if (ruby->code_bytes > CODE_BYTES_LIMIT)
		forget_codes(ruby);
	ruby->code_bytes += sizeof(*code) + strlen(code->name) + strlen(code->file ?: "") +
			    code->lines.capacity * sizeof(struct ruby_line);
	hashmap_put(&ruby->codes, key)->pointer = code;
	return TAKE(code);
}

static enum naming symbolize(void *state, const struct frame_query *query, struct symbol_list *out)
{
	const struct frame *frame = &query->frame;
	struct ruby *ruby = state;
	const struct ruby_code *code;

	if (frame->owner != OWNER_RUBY)
		return NAMING_NOT_MINE;
	code = find_code(ruby, frame);
	if (!code && !ruby->confirmed && !ruby->layout.refuted && !query->last_try)
		return NAMING_LATER;
	if (!code) {
		symbol_list_add_stale(out);
		return NAMING_FOR_NOW;
	}
	symbol_list_add(out, &(struct symbol){
				     .name = code->name,
				     .file = code->file,
				     .module = "Ruby",
				     .line = ruby_code_line(code, RUBY_DATA_POSITION(frame->data)),
				     .language = LANGUAGE_RUBY,
				     .tier = frame->kind == RUBY_COMPILED ? TIER_BASELINE
									  : TIER_INTERPRETED,
			     });
	return NAMING_LASTING;
}

static void describe(void *state, FILE *out)
{
	const struct ruby *ruby = state;

	fprintf(out, "Ruby %s%s, with offsets from the headers of that release\n", ruby->version,
		ruby->ranges[RUBY_RANGE_YJIT].end ? " running YJIT" : "");
	if (ruby->confirmed)
		fputs("The offsets fit its built-in methods\n", out);
	else if (ruby->layout.refuted)
		fprintf(out,
			"The offsets do not fit (%s): stacks are marked, and have only native frames\n",
			ruby->misfit);
	else
		fputs("It has not started yet, so the offsets are not checked\n", out);
}

const struct runtime_ops ruby_runtime = {
	.name = "Ruby",
	.traits = { .rank = RANK_KNOWN, .inherited_by_fork = true },
	.match = match,
	.attach = attach,
	.refresh = refresh,
	.symbolize = symbolize,
	.describe = describe,
	.destroy = destroy,
};
