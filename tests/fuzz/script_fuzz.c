/*
 * Compiles any bytes as a script, as far as its ELF object. What follows a first NUL is the format
 * of its tracepoints, and what follows a second is the operands of its USDT probes.
 */
#include "script/elf_writer.h"
#include "script/machine.h"

static void describe(struct script *script, struct site *site, const char *format,
		     const char *operands)
{
	enum probe_kind kind = site->probe->type->kind;

	if (kind == PROBE_TRACEPOINT)
		tracepoint_parse_format(script, site, script_format(script, "%s", format));
	else if (kind == PROBE_USDT)
		machine_add_usdt_fields(script, site, operands, NULL, 0);
	else if (site->probe->type->has_function &&
		 site->probe->type->program_type == BPF_PROG_TYPE_KPROBE)
		machine_add_call_fields(script, site, CALLS_AS_C,
					kind == PROBE_URETPROBE || kind == PROBE_KRETPROBE);
}

/* Stands in for script_find_sites(), which would open whatever files the script names. */
static void invent_sites(struct script *script, const char *format, const char *operands)
{
	struct site_search search = { .script = script };

	for (struct block *block = script->blocks; block; block = block->next) {
		search.tail = &block->sites;
		for (search.probe = block->probes; search.probe && !script->error;
		     search.probe = search.probe->next) {
			const struct probe_type *type = search.probe->type;

			if (type->find_sites == perf_find_timer)
				perf_find_timer(&search);
			else
				describe(script, site_add(&search, "site"), format, operands);
		}
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static char *const parameters[] = { "12", "word", "-3" };
	static char *const options[] = { "--help" };
	static const int map_fds[SLOT_COUNT];
	AUTO_FREE char *text = memcpy(xcalloc(size + 3, 1), data, size);
	const char *format = text + strlen(text) + 1, *operands = format + strlen(format) + 1;
	struct script_source source = { .name = "input",
					.text = text,
					.length = strlen(text),
					.parameters = parameters,
					.parameter_count = ARRAY_SIZE(parameters),
					.options = options,
					.option_count = ARRAY_SIZE(options),
					.unsafe = true };
	AUTO(script) struct script *script = script_create(&source);
	AUTO_FREE char *image = NULL;

	script->lacks.loops = script->lacks.atomics = size % 2;
	if (script_parse(script))
		invent_sites(script, format, operands);
	if (!script->error && script_check(script) && script_generate(script) &&
	    script_write_elf(script, map_fds, &image, &size))
		abort();
	return 0;
}
