/* Gathers an object's frame layouts from every source that it has. */
#include <errno.h>

#include "arch/elf_machine.h"
#include "arch/frame_state.h"
#include "arch/rule.h"
#include "base/log.h"
#include "object/cfi_builder.h"
#include "object/cfi_triage.h"
#include "object/derive.h"
#include "object/dwarf_frame.h"
#include "object/golang.h"
#include "object/greenlet.h"
#include "object/symbols.h"

#define FUNCTION_LIMIT (4U << 20)
#define ROWS_PER_FUNCTION_LIMIT (1U << 20)
#define CIE_SIZE_LIMIT 64 /* an .eh_frame of this size may rightly have no FDE */
#define CONTEXT_START_SIZE_LIMIT 128

/* In the order of trust, where two describe one function. */
enum source {
	SOURCE_GO,
	SOURCE_EH_FRAME,
	SOURCE_DEBUG_FRAME,
	SOURCE_MINI_DEBUG_FRAME,
	SOURCE_DEBUG_FILE,
	SOURCE_COUNT,
};

struct described_function {
	struct address_range range;
	u32 key; /* where its source keeps it */
	u8 source;
};

struct layouts {
	struct object *object;
	struct golang *golang;			     /* or NULL */
	struct frame_section sections[SOURCE_COUNT]; /* empty for SOURCE_GO */
	VEC(struct described_function) functions;    /* sorted and disjoint */
	struct described_rows described;	     /* of the function that is being added */
};

static void add_function(struct layouts *layouts, struct described_function function)
{
	const struct elf_file *file = layouts->object->file;
	/* By its end: a signal trampoline's FDE starts a byte early. */
	const struct address_range *code = elf_file_code_at(file, function.range.end - 1);

	/* This leaves out the FDEs of functions that the linker discarded. */
	if (!code || function.range.start + 1 < code->start ||
	    layouts->functions.count >= FUNCTION_LIMIT)
		return;
	function.range.start = MAX(function.range.start, file->code.items[0].start);
	vec_push(&layouts->functions, function);
}

static int compare_functions(const void *left, const void *right)
{
	const struct described_function *a = left, *b = right;

	return COMPARE(a->range.start, b->range.start) ?: COMPARE(a->source, b->source);
}

static void sort_functions(struct layouts *layouts)
{
	struct described_function *last = NULL;

	vec_sort(&layouts->functions, compare_functions);
	vec_for_each(function, &layouts->functions) {
		if (last && function->range.start == last->range.start)
			continue;
		if (last)
			last->range.end = MIN(last->range.end, function->range.start);
		last = last ? last + 1 : function;
		*last = *function;
	}
	layouts->functions.count = last ? last - layouts->functions.items + 1 : 0;
}

static void layouts_init(struct layouts *layouts, struct object *object)
{
	struct frame_section *sections = layouts->sections;
	const struct elf_file *mini = object_mini_file(object);
	struct go_function go;

	*layouts = (struct layouts){ .object = object, .golang = golang_create(object->file) };
	frame_section_init_eh(&sections[SOURCE_EH_FRAME], object->file);
	frame_section_init_debug(&sections[SOURCE_DEBUG_FRAME], object->file);
	frame_section_init_debug(&sections[SOURCE_MINI_DEBUG_FRAME], mini);
	frame_section_init_debug(&sections[SOURCE_DEBUG_FILE], object->debug);
	for (int source = 0; source < SOURCE_COUNT; source++) {
		struct frame_fde fde;

		for (u64 at = 0; frame_section_next(&sections[source], &at, &fde);)
			add_function(layouts, (struct described_function){
						      { fde.start, fde.end }, fde.offset, source });
	}
	for (u32 i = 0; layouts->golang && golang_function(layouts->golang, i, &go); i++) {
		if (go.heights && go.range.start < go.range.end)
			add_function(layouts,
				     (struct described_function){ go.range, i, SOURCE_GO });
	}
	sort_functions(layouts);
}

static void layouts_deinit(struct layouts *layouts)
{
	for (int source = 0; source < SOURCE_COUNT; source++)
		frame_section_deinit(&layouts->sections[source]);
	golang_destroy(layouts->golang);
	vec_free(&layouts->functions);
	vec_free(&layouts->described.rows);
}

struct row_sink {
	struct described_rows *described;
	struct address_range range;
};

static void add_row(void *arg, u64 address, const struct frame_row *row)
{
	struct row_sink *sink = arg;

	if (address >= sink->range.end || sink->described->rows.count >= ROWS_PER_FUNCTION_LIMIT)
		return;
	vec_push(&sink->described->rows, { MAX(address, sink->range.start), frame_row_rule(row) });
	sink->described->saves_scratch |= frame_row_saves_scratch(row);
}

/* glibc's roots say what they are only after their first instruction, a mark for branches. */
static void extend_root(cfi_row_list *rows)
{
	if (rows->count > 1 && rows->items[1].rule.kind == CFI_ROOT &&
	    rows->items[1].address - rows->items[0].address == sizeof(u32))
		rows->items[0].rule = rows->items[1].rule;
}

/* `triage` may be NULL. */
static void add_fde(struct layouts *layouts, const struct described_function *function,
		    struct cfi_triage *triage, struct cfi_builder *builder)
{
	struct described_rows *described = &layouts->described;

	described->rows.count = described->saves_scratch = 0;
	frame_section_rows(&layouts->sections[function->source], function->key, add_row,
			   &(struct row_sink){ described, function->range });
	builder->too_large |= described->rows.count == ROWS_PER_FUNCTION_LIMIT;
	if (triage)
		cfi_triage_function(triage, function->range, described);
	if (HAS_LINK_REGISTER)
		extend_root(&described->rows);
	vec_for_each(row, &described->rows)
		cfi_builder_add(builder, &builder->lower, row->address, row->rule);
	cfi_builder_add(builder, &builder->lower, function->range.end, cfi_rule_of_kind(CFI_NONE));
}

static void add_root(struct cfi_builder *builder, u64 start, u64 end)
{
	cfi_builder_add(builder, &builder->lower, MAX(start, builder->base),
			cfi_rule_of_kind(CFI_ROOT));
	cfi_builder_add(builder, &builder->lower, end, cfi_rule_of_kind(CFI_NONE));
}

/* In a library, the header's entry may be just the first function. */
static bool is_program(const struct elf_file *file)
{
	return file->header.e_type == ET_EXEC || elf_file_segment(file, PT_INTERP) ||
	       elf_file_dynamic(file, DT_FLAGS_1) & DF_1_PIE;
}

static bool may_contain_libc(struct object *object)
{
	struct object_symbol symbol;

	return !elf_file_dynamic(object->file, DT_NEEDED) ||
	       object_find_export(object, "makecontext", &symbol);
}

static void add_functions(struct layouts *layouts, struct cfi_builder *builder)
{
	const struct elf_file *file = layouts->object->file;
	u64 entry = is_program(file) ? file->header.e_entry : 0;
	bool has_libc = may_contain_libc(layouts->object);
	CLEANUP(cfi_triage_deinit) struct cfi_triage triage;

	cfi_triage_init(&triage, file);
	vec_for_each(function, &layouts->functions) {
		u64 start = function->range.start, end = function->range.end;

		if (function->source == SOURCE_GO)
			golang_add_rules(layouts->golang, function->key, builder);
		else if (entry && start == entry)
			add_root(builder, start, end);
		else if (has_libc && end - start <= CONTEXT_START_SIZE_LIMIT &&
			 elf_file_starts_context(file, start))
			add_root(builder, start - 1, end); /* it is returned to, and never called */
		else
			add_fde(layouts, function, &triage, builder);
	}
}

static void find_gaps(const struct layouts *layouts, struct derivation *derivation)
{
	const struct described_function *functions = layouts->functions.items;
	size_t next = 0;

	vec_for_each(code, &derivation->file->code) {
		u64 at = code->start;

		for (; next < layouts->functions.count && functions[next].range.start < code->end;
		     next++) {
			if (at < functions[next].range.start)
				vec_push(&derivation->gaps, { at, functions[next].range.start });
			at = MAX(at, functions[next].range.end);
		}
		if (at < code->end)
			vec_push(&derivation->gaps, { at, code->end });
	}
}

static void add_label(void *arg, u64 address, bool is_global)
{
	struct derivation *derivation = arg;
	const struct address_range *gaps = derivation->gaps.items;
	size_t n = count_up_to(gaps, derivation->gaps.count, sizeof(*gaps), address);

	if (n && address < gaps[n - 1].end)
		vec_push(&derivation->labels, { address, is_global });
}

/* Analyses the code that no function describes. `builder` may be NULL. */
static void derive_gaps(const struct layouts *layouts, struct cfi_builder *builder)
{
	struct object *object = layouts->object;
	CLEANUP(derivation_deinit)
	struct derivation derivation = { .file = object->file, .builder = builder };

	find_gaps(layouts, &derivation);
	symbols_each_function(object, add_label, &derivation);
	derive_rules(&derivation);
	vec_free(&object->derived);
	vec_for_each(function, &derivation.functions)
		vec_push(&object->derived, *function);
	object->tried_derived = true;
}

/* The part of the file that is there but cannot be read, or NULL. */
static const char *find_damage(struct layouts *layouts)
{
	const struct elf_file *file = layouts->object->file;
	struct frame_section *eh_frame = &layouts->sections[SOURCE_EH_FRAME];
	struct frame_fde fde;
	u64 at = 0;

	if (file->header.e_shnum && file->header.e_shstrndx && !file->section_names)
		return "section headers";
	if (eh_frame->bytes.size > CIE_SIZE_LIMIT && !eh_frame->ends_at_terminator &&
	    !frame_section_next(eh_frame, &at, &fde))
		return ".eh_frame";
	return NULL;
}

/* What a Go program loses because its tables cannot be read in full, or NULL. */
static const char *find_go_loss(const struct layouts *layouts)
{
	if (layouts->golang)
		return golang_knows_inlined_calls(layouts->golang) ? NULL : "inlined calls";
	return object_is_go(layouts->object) ? "names or callers" : NULL;
}

static void warn_of_losses(struct layouts *layouts)
{
	struct object *object = layouts->object;
	const char *damage = find_damage(layouts), *go_loss = find_go_loss(layouts);

	object->warned = (damage || go_loss) && !object->silent;
	if (object->warned && damage)
		log_warning(
			"%s is a corrupt ELF file (unreadable %s): its frames may lack names or callers; reinstall or rebuild it",
			object->path, damage);
	else if (object->warned)
		log_warning(
			"%s has Go tables of an unknown layout: its frames may lack %s; build it with Go 1.18 to 1.27",
			object->path, go_loss);
}

int object_build_cfi(struct object *object, struct cfi_table **out)
{
	const struct elf_file *file = object->file;
	CLEANUP(cfi_builder_deinit) struct cfi_builder builder = { 0 };
	CLEANUP(layouts_deinit) struct layouts layouts = { 0 };

	if (file->header.e_machine != machine_elf_number())
		return -EOPNOTSUPP;
	cfi_builder_init(&builder, file->code.count ? file->code.items[0].start : 0);
	layouts_init(&layouts, object);
	warn_of_losses(&layouts);
	add_functions(&layouts, &builder);
	derive_gaps(&layouts, &builder);
	greenlet_override_rules(object, &builder);
	return cfi_builder_finish(&builder, out);
}

int cfi_build_eh_frame(const void *eh_frame, size_t size, u64 address, struct cfi_table **out)
{
	CLEANUP(cfi_builder_deinit) struct cfi_builder builder = { 0 };
	CLEANUP(layouts_deinit) struct layouts layouts = { 0 };
	struct frame_section *section = &layouts.sections[SOURCE_EH_FRAME];
	struct frame_fde fde;

	if (size > SECTION_SIZE_LIMIT)
		return -EFBIG;
	section->bytes = (struct blob){ xdup(eh_frame, size), size };
	section->address = address;
	for (u64 at = 0; frame_section_next(section, &at, &fde);)
		vec_push(&layouts.functions,
			 { { fde.start, fde.end }, fde.offset, SOURCE_EH_FRAME });
	sort_functions(&layouts);
	cfi_builder_init(&builder,
			 layouts.functions.count ? layouts.functions.items[0].range.start : 0);
	vec_for_each(function, &layouts.functions)
		add_fde(&layouts, function, NULL, &builder);
	return cfi_builder_finish(&builder, out);
}

/* How many functions start at or before an address. */
static size_t count_functions(struct object *object, u64 address)
{
	if (!object->tried_functions) {
		CLEANUP(layouts_deinit) struct layouts layouts;
		struct address_range *ranges;

		layouts_init(&layouts, object);
		ranges = vec_extend(&object->functions, layouts.functions.count);
		vec_for_each(function, &layouts.functions)
			*ranges++ = function->range;
		object->tried_functions = true;
	}
	return count_up_to(object->functions.items, object->functions.count,
			   sizeof(struct address_range), address);
}

bool object_function_bounds(struct object *object, u64 address, u64 *start, u64 *end)
{
	size_t n = count_functions(object, address);

	if (!n || address >= object->functions.items[n - 1].end)
		return false;
	*start = object->functions.items[n - 1].start;
	*end = object->functions.items[n - 1].end;
	return true;
}

u64 object_next_function(struct object *object, u64 address)
{
	size_t n = count_functions(object, address);

	return n < object->functions.count ? object->functions.items[n].start : ~0ULL;
}

bool object_derived_bounds(struct object *object, u64 address, struct address_range *bounds)
{
	size_t n;

	if (!object->tried_derived && object->file->header.e_machine == machine_elf_number()) {
		CLEANUP(layouts_deinit) struct layouts layouts;

		layouts_init(&layouts, object);
		derive_gaps(&layouts, NULL);
	}
	n = count_up_to(object->derived.items, object->derived.count, sizeof(*bounds), address);
	if (!n || address >= object->derived.items[n - 1].end)
		return false;
	*bounds = object->derived.items[n - 1];
	return true;
}

void object_silence(struct object *object)
{
	object->silent = true;
}

bool object_has_warned(const struct object *object)
{
	return object->warned;
}
