// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * Notes when CPUs and modules come and go. These are raw tracepoints, so that they load also on a
 * kernel that has no modules.
 */
#include "maps.h"

/* Every step of taking a CPU up or down ends here. */
SEC("raw_tp/cpuhp_exit")
int follow_cpus(void *ctx UNUSED)
{
	struct control *control = the_control();

	if (control)
		__sync_fetch_and_add(&control->cpu_changes, 1);
	return 0;
}

SEC("raw_tp/module_load")
int follow_modules(void *ctx UNUSED)
{
	struct control *control = the_control();

	if (control)
		control->module_loaded_at = bpf_ktime_get_ns();
	return 0;
}
