#include "script/cost.h"

#include <errno.h>

#include "base/log.h"
#include "kernel/kernel.h"
#include "script/compile.h"
#include "script/elf_writer.h"
#include "script/maps.h"

#define MAP_ENTRIES 16

static int load(const struct script *script, const struct script_maps *maps, u32 *count)
{
	struct kernel_options options = { .owners = ALL_RUNTIMES, .count_instructions = true };
	AUTO_FREE char *image = NULL;
	AUTO(kernel) struct kernel *kernel = NULL;
	int error = script_write_elf(script, maps->fds, &image, &options.script_size);

	if (error)
		return log_failure(error, "cannot write the script's object: %s", strerror(-error));
	options.script = image;
	error = kernel_create(&options, &kernel);
	if (!error)
		*count = kernel_verified_instructions(kernel, script->blocks->sites->program->name);
	return error;
}

int script_verified_instructions(const char *text, u32 *count)
{
	struct script_source source = { .name = "script", .text = text, .length = strlen(text) };
	AUTO(script) struct script *script = script_create(&source);

	script->config.max_keys = MAP_ENTRIES;
	if (!script_parse(script) ||
	    !script_compile(script, &(struct probe_scope){ .tracefs = -ENOENT }))
		return log_failure(-EINVAL, "%s", script->error);

	CLEANUP(script_maps_deinit) struct script_maps maps;

	return script_maps_init(&maps, script) ?: load(script, &maps, count);
}
