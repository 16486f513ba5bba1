#include "script/compile.h"

#include "kernel/features.h"
#include "script/other_tasks.h"

bool script_compile(struct script *script, const struct probe_scope *scope)
{
	script->lacks = (struct kernel_gaps){
		.atomics = features_lack_atomics(),
		.cookies = features_lack_helper(BPF_FUNC_get_attach_cookie),
		.loops = features_lack_loops(),
		.map_loops = features_lack_helper(BPF_FUNC_for_each_map_elem),
		.override = script->source.unsafe && features_lack_helper(BPF_FUNC_override_return),
	};
	return script_find_sites(script, scope) && script_widen_sites(script) &&
	       script_check(script) && script_generate(script);
}
