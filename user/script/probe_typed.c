/* Sites whose arguments have their types from the kernel's BTF: fentry, fexit and rawtracepoint. */
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>

#include "kernel/features.h"
#include "script/kernel_types.h"
#include "script/probe.h"

#define TRACEPOINT_PREFIX "btf_trace_"

/* A function of the kernel, or the typedef of a tracepoint's callback. */
struct candidate {
	const char *name;
	const struct btf *btf;
	u32 id;
};

typedef VEC(struct candidate) candidate_list;

static bool is_tracepoint(const struct site_search *search)
{
	return search->probe->type->kind == PROBE_RAWTRACEPOINT;
}

static void list_candidates(const struct site_search *search, const struct btf *btf,
			    candidate_list *out)
{
	const char *prefix = is_tracepoint(search) ? TRACEPOINT_PREFIX : "";

	for (u32 id = kernel_btf_first_id(btf); id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		const char *name = btf__name_by_offset(btf, type->name_off);

		if ((is_tracepoint(search) ? btf_is_typedef(type) : btf_is_func(type)) &&
		    starts_with(name, prefix))
			vec_push(out, { name + strlen(prefix), btf, id });
	}
}

static const struct btf_type *prototype_of(const struct btf *btf, u32 id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	while (!btf_is_func_proto(type) && type->type)
		type = btf__type_by_id(btf, type->type);
	return type;
}

/* A tracepoint's typedef has no names for its parameters, but one of these functions mostly has. */
static const struct btf_type *named_prototype(const struct candidate *tracepoint)
{
	static const char *const prefixes[] = { "__probestub_", "__traceiter_", "__bpf_trace_" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		AUTO_FREE char *name = xformat("%s%s", prefixes[i], tracepoint->name);
		int id = btf__find_by_name_kind(tracepoint->btf, name, BTF_KIND_FUNC);

		if (id > 0)
			return prototype_of(tracepoint->btf, id);
	}
	return prototype_of(tracepoint->btf, tracepoint->id);
}

/* The context is an array of words. Returns how many of them this value takes. */
static int add_value(struct script *script, struct site *site, const struct btf *btf, u32 type,
		     const char *name, int word)
{
	struct field *field = site_add_field(script, site, name);

	field->in_record = strcmp(name, "retval") != 0;
	field->type = kernel_type(script, btf, type);
	field->declaration =
		script_format(script, "%s %s", kernel_type_text(script, btf, type), name);
	if (field->type.kind != TYPE_VOID)
		field->location = (struct location){ .kind = LOCATION_CONTEXT, .offset = word * 8 };
	return MAX(howmany(btf__resolve_size(btf, type), 8), 1);
}

static void add_fields(struct site_search *search, struct site *site, const struct candidate *found)
{
	struct script *script = search->script;
	const struct btf *btf = found->btf;
	/* A tracepoint's callback first gets its own data, which a program does not. */
	int first = is_tracepoint(search), word = 0;
	const struct btf_type *prototype =
		first ? named_prototype(found) : prototype_of(btf, found->id);

	for (int i = first; i < btf_vlen(prototype); i++) {
		const struct btf_param *parameter = &btf_params(prototype)[i];
		const char *name = btf__name_by_offset(btf, parameter->name_off);

		if (!search->listing)
			site_add_field(script, site, script_format(script, "arg%d", i - first))
				->location =
				(struct location){ .kind = LOCATION_CONTEXT, .offset = word * 8 };
		word += *name ? add_value(script, site, btf, parameter->type, name, word) : 1;
	}
	if (search->probe->type->kind == PROBE_FEXIT && prototype->type)
		add_value(script, site, btf, prototype->type, "retval", word);
}

/*
 * A program is verified for its function, and one that the kernel refuses would take the whole
 * script with it. So an empty one is tried first.
 */
static int try_function(const struct site_search *search, const struct candidate *found)
{
	const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					 { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .attach_btf_id = found->id,
		    .expected_attach_type = search->probe->type->kind == PROBE_FEXIT
						    ? BPF_TRACE_FEXIT
						    : BPF_TRACE_FENTRY);
	AUTO_CLOSE int module = kernel_btf_open(found->btf);

	options.attach_btf_obj_fd = MAX(module, 0);

	AUTO_CLOSE int fd =
		bpf_prog_load(BPF_PROG_TYPE_TRACING, NULL, "GPL", code, ARRAY_SIZE(code), &options);

	/* Without the right to load any program, a later step has more to say. */
	return fd < 0 && !features_missing_for_walk() ? fd : 0;
}

static void add_site(struct site_search *search, const struct candidate *found)
{
	int error = search->listing || is_tracepoint(search) ? 0 : try_function(search, found);

	if (error) {
		site_missing(
			search,
			script_format(
				search->script, "the kernel cannot attach to %s (%s); %s",
				found->name, strerror(-error),
				error == -EPERM
					? "this machine does not allow fentry and fexit"
					: "it may be inlined, or take arguments that only a kprobe can"));
		return;
	}

	struct site *site = site_add(search, found->name);

	site->function = found->name;
	if (!search->skip_fields)
		add_fields(search, site, found);
}

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return strcmp(a->name, b->name) ?: COMPARE(a->id, b->id);
}

void typed_find_sites(struct site_search *search)
{
	const struct probe *probe = search->probe;
	const char *module = probe->part_count > 1 ? probe->parts[0] : "*";
	const char *pattern = probe->parts[probe->part_count - 1];
	AUTO_VEC candidate_list all = { 0 }, matches = { 0 };
	AUTO_VEC name_list names = { 0 };
	const struct btf *btf;

	for (size_t i = 0; (btf = kernel_btf(i)); i++) {
		if (probe_matches(module, kernel_btf_name(i)))
			list_candidates(search, btf, &all);
	}
	vec_for_each(each, &all) {
		vec_push(&names, each->name);
		if (probe_matches(pattern, each->name))
			vec_push(&matches, *each);
	}
	if (!matches.count && !probe_has_wildcard(pattern))
		site_missing(search,
			     script_format(search->script, "the kernel's BTF has no %s%s",
					   probe->text,
					   script_nearest(search->script, pattern, &names)));
	/* libbpf attaches by name, to the first of that name. */
	vec_sort(&matches, compare_candidates);
	vec_for_each(each, &matches) {
		if (!search->script->error &&
		    (each == matches.items || strcmp(each[-1].name, each->name) != 0))
			add_site(search, each);
	}
}
