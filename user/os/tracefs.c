#include "os/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "os/files.h"

int tracefs_open(void)
{
	/* Our own mount is writable where a container's is not, but needs CAP_SYS_ADMIN. */
	AUTO_CLOSE int context = fsopen("tracefs", FSOPEN_CLOEXEC);
	AUTO_CLOSE int root = -1;

	if (context >= 0 && fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
		root = fsmount(context, FSMOUNT_CLOEXEC, 0);
	if (root < 0)
		root = open("/sys/kernel/tracing", O_PATH | O_DIRECTORY | O_CLOEXEC);
	return root < 0 || faccessat(root, "events", F_OK, AT_EACCESS) ? -errno : take_fd(&root);
}

int tracefs_event_id(int tracefs, const char *category, const char *name)
{
	AUTO_FREE char *path = xformat("events/%s/%s/id", category, name);
	AUTO_FREE char *text = NULL;
	int err = file_read_in_root(tracefs, path, 32, &text, NULL);

	return err ?: (int)strtol(text, NULL, 10);
}
