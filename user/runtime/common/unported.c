#include "runtime/common/unported.h"

#include <errno.h>

int unported_attach(struct process *process, enum owner owner, const char *title, char **why)
{
	/* Any data makes the runtime one of the process's owners, which is all that a walk asks. */
	const u64 nothing = 0;

	process_publish_data(process, owner, &nothing, sizeof(nothing));
	*why = xformat(
		"%s is not supported on %s, so its stacks have only native frames, and are marked",
		title, ARCH_NAME);
	return -EOPNOTSUPP;
}
