/* For LD_PRELOAD: makes uname() report FAKE_RELEASE and FAKE_VERSION. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

int uname(struct utsname *name)
{
	int result = syscall(SYS_uname, name);

	snprintf(name->release, sizeof(name->release), "%s", getenv("FAKE_RELEASE"));
	snprintf(name->version, sizeof(name->version), "%s", getenv("FAKE_VERSION"));
	return result;
}
