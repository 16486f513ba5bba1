/* Ruby as a runtime: claims its loop and YJIT's code, and names the frames that the step pushes. */
#include <errno.h>

#include "runtime/common/code_cache.h"
#include "runtime/common/trust.h"
#include "runtime/ruby/binary.h"
#include "runtime/ruby/code.h"
#include "runtime/ruby/thread_names.h"
#include "runtime/runtime.h"

/* The check also fails in the few milliseconds in which Ruby defines its built-in methods. */
#define FAILURES_TO_REFUTE 8
/* A Ruby that has just started has about 3,500 symbols. */
#define STARTING_SYMBOLS_LIMIT 8192
/* In rb_symbols_t (symbol.h), how far the count of symbols lies before their table. */
#define SYMBOL_COUNT_DISTANCE 16
/* More inaccessible memory than this is the part of YJIT's that it has not used yet. */
#define YJIT_RESERVE_LEAST (1 << 20)

struct ruby {
	struct process *process;
	const struct ruby_binary *binary;
	u64 bias;
	bool has_symbols, published_as_refuted;
	struct reader reader;
	struct ruby_heap heap;
	struct trust trust;
	struct code_range ranges[RUBY_RANGE_YJIT + 1];
	u32 mapping_changes; /* at the last search for YJIT */
	bool saw_empty_code; /* then: it may be YJIT's, which has compiled nothing yet */
	u32 symbol_count;    /* at the last regular check */
	struct code_cache codes;
	struct ruby_threads threads;
};

static bool match(struct object *object)
{
	struct object_symbol symbol;

	return object_find_export(object, "ruby_version", &symbol) &&
	       object_find_export(object, "rb_id2str", &symbol);
}

static int analyze(struct object *object, void **analysis, char **why)
{
	struct ruby_binary *binary = NULL;
	int err = ruby_binary_create(object, &binary, why);

	*analysis = binary;
	return err;
}

static void free_analysis(void *analysis)
{
	ruby_binary_destroy(analysis);
}

static size_t memory(void *state)
{
	const struct ruby *ruby = state;

	return sizeof(*ruby) + code_cache_memory(&ruby->codes) + table_memory(&ruby->threads.by_id);
}

static void shrink(void *state)
{
	code_cache_clear(&((struct ruby *)state)->codes);
}

static void destroy(void *state)
{
	struct ruby *ruby = state;

	trust_deinit(&ruby->trust);
	code_cache_clear(&ruby->codes);
	hashmap_deinit(&ruby->threads.by_id);
	free(ruby);
}

static void destroy_code(void *code)
{
	ruby_code_destroy(code);
}

static bool has_started(struct ruby *ruby)
{
	return reader_u64(&ruby->reader, ruby->binary->builtins[0].variable + ruby->bias);
}

/* The id of an operator of one character is that character. */
static bool find_symbol_table(struct ruby *ruby)
{
	vec_for_each(address, &ruby->binary->symbol_tables) {
		AUTO_FREE char *name = NULL;

		if (ruby->has_symbols)
			break;
		ruby->heap.symbols = *address + ruby->bias;
		name = ruby_read_id(&ruby->heap, '+');
		ruby->has_symbols = name && strcmp(name, "+") == 0;
	}
	return ruby->has_symbols;
}

/* What does not fit the offsets, or NULL. */
static const char *find_misfit(struct ruby *ruby)
{
	const char *misfit = "the table of symbols";

	if (!find_symbol_table(ruby))
		return misfit;
	for (size_t i = 0; misfit && i < RUBY_BUILTIN_COUNT; i++) {
		struct ruby_builtin builtin = ruby->binary->builtins[i];

		builtin.variable += ruby->bias;
		misfit = ruby_check_builtin(&ruby->heap, &builtin);
	}
	return misfit;
}

/* However slow the machine is, a Ruby that is starting has new symbols at each check. */
static bool is_starting(struct ruby *ruby)
{
	u32 earlier = ruby->symbol_count;

	if (!ruby->has_symbols || !ruby->process->born_at)
		return false;
	ruby->symbol_count = reader_u32(&ruby->reader, ruby->heap.symbols - SYMBOL_COUNT_DISTANCE);
	return ruby->symbol_count != earlier && ruby->symbol_count < STARTING_SYMBOLS_LIMIT;
}

/* Only the regular checks count a failure: others may come many times in a millisecond. */
static void check_offsets(struct ruby *ruby, bool count_failure)
{
	const char *misfit;

	if (ruby->trust.level == TRUST_CONFIRMED || !has_started(ruby))
		return;
	misfit = find_misfit(ruby);
	if (misfit && count_failure && is_starting(ruby))
		trust_note_no_evidence(&ruby->trust);
	else if (!misfit || count_failure)
		trust_note_check(&ruby->trust, misfit);
}

static struct ruby_data data_for(const struct ruby_binary *binary, u64 bias)
{
	struct ruby_data data = {
		.layout = { .text_start = binary->text.start + bias,
			    .text_end = binary->text.end + bias,
			    .frame_size = binary->release->frame_size,
			    .tag_previous = binary->release->tag_previous,
			    .tag_resume = binary->release->tag_resume },
		.collector = binary->collector,
		.release = *binary->release,
		.vm = binary->vm + bias,
	};

	data.collector.vm += bias;
	for (size_t i = 0; i < MIN(binary->symbol_tables.count, RUBY_SYMBOL_TABLE_LIMIT); i++)
		data.symbol_tables[i] = binary->symbol_tables.items[i] + bias;
	return data;
}

static int publish(struct ruby *ruby)
{
	struct ruby_data data = data_for(ruby->binary, ruby->bias);

	data.layout.refuted = ruby->published_as_refuted = ruby->trust.level == TRUST_REFUTED;
	return process_publish_data(ruby->process, OWNER_RUBY, &data, sizeof(data));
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
	ruby->saw_empty_code = false;
	vec_for_each(mapping, &process->mappings) {
		struct region region = { mapping->start, mapping->end, mapping->end };
		u8 code[RUBY_YJIT_START_BYTES], zeros[sizeof(code)] = { 0 };

		if (mapping->object || mapping->may_be_copy ||
		    reader_read(&ruby->reader, mapping->start, code, sizeof(code)))
			continue;
		ruby->saw_empty_code |= memcmp(code, zeros, sizeof(code)) == 0;
		if (!ruby_is_yjit_start(code))
			continue;
		/* That of 3.1 is one mapping. */
		if (ruby->heap.at->major > 3 || ruby->heap.at->minor > 1)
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

	if (ruby->process->ended_at)
		return;
	if (!ruby->ranges[RUBY_RANGE_YJIT].end &&
	    (pc || ruby->saw_empty_code || ruby->mapping_changes != ruby->process->mapping_changes))
		find_yjit(ruby);
	check_offsets(ruby, !pc);
	if (ruby->published_as_refuted != (ruby->trust.level == TRUST_REFUTED))
		publish(ruby);
}

static struct code_range place(const struct code_range *range, u64 bias, enum ruby_range tag)
{
	return (struct code_range){ .start = range->start + bias,
				    .end = range->end + bias,
				    .tag = tag };
}

static bool describe_file(const void *analysis, struct file_runtime *out)
{
	const struct ruby_binary *binary = analysis;
	struct ruby_data data = data_for(binary, 0);

	out->claims[0] = place(&binary->exec, 0, RUBY_RANGE_EXEC);
	out->claims[1] = place(&binary->loop, 0, RUBY_RANGE_LOOP);
	out->data_size = sizeof(data);
	memcpy(out->data, &data, sizeof(data));
	return true;
}

static int attach(struct process *process, const struct mapping *mapping, const void *analysis,
		  void **state, char **why)
{
	const struct ruby_binary *binary = analysis;
	struct ruby *ruby = xcalloc(1, sizeof(*ruby));
	int err;

	*ruby = (struct ruby){
		.process = process,
		.binary = binary,
		.bias = mapping->bias,
		.reader.memory = &process->memory,
		.heap = { &ruby->reader, binary->release,
			  .vm = (binary->vm ?: binary->collector.vm) + mapping->bias },
		.trust = { .process = process,
			   .file = mapping->file,
			   .owner = OWNER_RUBY,
			   .runtime = "Ruby",
			   .version = binary->version,
			   .failures_to_refute = 1 },
		.ranges[RUBY_RANGE_EXEC] = place(&binary->exec, mapping->bias, RUBY_RANGE_EXEC),
		.ranges[RUBY_RANGE_LOOP] = place(&binary->loop, mapping->bias, RUBY_RANGE_LOOP),
		.codes = { .destroy = destroy_code, .limit = CODE_CACHE_LIMIT },
	};
	/* A process that was there before we came is not likely to be starting. */
	check_offsets(ruby, !process->born_at);
	ruby->trust.failures_to_refute = FAILURES_TO_REFUTE;
	err = publish(ruby);
	if (err) {
		*why = xformat("cannot publish the offsets of Ruby: %s", strerror(-err));
		destroy(ruby);
		return err;
	}
	process_claim(process, OWNER_RUBY, ruby->ranges, RUBY_RANGE_YJIT);
	find_yjit(ruby);
	*state = ruby;
	return 0;
}

/* Of a process that ended before its check, only the kernel's copies are left to try offsets on. */
static bool may_read_names(struct ruby *ruby)
{
	check_offsets(ruby, false);
	if (ruby->trust.level == TRUST_CONFIRMED)
		return true;
	return memory_is_gone(&ruby->process->memory) && find_symbol_table(ruby);
}

static const struct ruby_code *code_of(struct ruby *ruby, const struct frame *frame)
{
	u64 entry = RUBY_DATA_ENTRY(frame->data);
	u64 identity = (u64)ruby_hash(0, entry, 0) << 32 | frame->identity;
	const struct ruby_code *known = code_cache_find(&ruby->codes, frame->address, identity);
	AUTO(ruby_code) struct ruby_code *code = NULL;
	size_t bytes;

	if (known || ruby->trust.level == TRUST_REFUTED)
		return known;
	if (!may_read_names(ruby))
		return NULL;
	code = ruby_code_create(&ruby->heap, frame->address, entry);
	if (!code || code->identity != frame->identity)
		return NULL;
	bytes = sizeof(*code) + strlen(code->name) + strlen(code->file ?: "") +
		code->lines.capacity * sizeof(struct ruby_line);
	return code_cache_add(&ruby->codes, frame->address, identity, TAKE(code), bytes);
}

static enum naming symbolize(void *state, const struct frame_query *query, struct symbol_list *out)
{
	const struct frame *frame = &query->frame;
	struct ruby *ruby = state;
	const struct ruby_code *code;

	if (frame->owner != OWNER_RUBY)
		return NAMING_NOT_MINE;
	code = code_of(ruby, frame);
	if (!code && ruby->trust.level == TRUST_UNCHECKED && !query->last_try &&
	    !memory_is_gone(&ruby->process->memory))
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
				     .first_line = ruby_code_line(code, 0),
				     .language = LANGUAGE_RUBY,
				     .tier = frame->kind == RUBY_COMPILED ? TIER_BASELINE
									  : TIER_INTERPRETED,
			     });
	return NAMING_LASTING;
}

static char *thread_name(void *state, pid_t inner_tid, const char *kernel_name)
{
	struct ruby *ruby = state;

	return ruby_thread_name(&ruby->threads, &ruby->heap, inner_tid, kernel_name);
}

static void describe(void *state, FILE *out)
{
	const struct ruby *ruby = state;

	fprintf(out, "Ruby %s%s, with offsets from the headers of that release\n",
		ruby->binary->version, ruby->ranges[RUBY_RANGE_YJIT].end ? " running YJIT" : "");
	trust_describe(&ruby->trust, "The offsets fit its built-in methods",
		       "It has not started yet, so the offsets are not checked", out);
	if (!ruby->binary->collector.objspace)
		fputs("Its collector was not recognised, so each sample costs more\n", out);
}

const struct runtime_ops ruby_runtime = {
	.name = "Ruby",
	.traits = { .rank = RANK_KNOWN, .has_frames_on_heap = true },
	.match = match,
	.usual_name = "ruby",
	.analyze = analyze,
	.free_analysis = free_analysis,
	.describe_file = describe_file,
	.attach = attach,
	.refresh = refresh,
	.memory = memory,
	.shrink = shrink,
	.symbolize = symbolize,
	.thread_name = thread_name,
	.describe = describe,
	.destroy = destroy,
};
