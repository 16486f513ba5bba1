#include "kernel/requirements.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/log.h"
#include "base/util.h"
#include "os/procfs.h"

#define VERSION(major, minor, patch) ((major) << 24 | (minor) << 16 | (patch))
#define BTF_PATH "/sys/kernel/btf/vmlinux"

PRINTF_LIKE(4, 5)
static void judge(struct requirement *out, const char *name, bool met, const char *fmt, ...)
{
	va_list args;

	out->name = name;
	out->met = met;
	va_start(args, fmt);
	vsnprintf(out->text, sizeof(out->text), fmt, args);
	va_end(args);
}

static u32 parse_version(const char *text)
{
	char *at;
	u32 major = strtoul(text, &at, 10);
	u32 minor = *at == '.' ? strtoul(at + 1, &at, 10) : 0;

	return VERSION(major, minor, *at == '.' ? (u32)strtoul(at + 1, NULL, 10) : 0);
}

/* Reading user memory from an interrupt can deadlock these; commit d319f344561d mends it. */
static bool can_freeze(u32 version)
{
	return (version >= VERSION(5, 19, 0) && version <= VERSION(6, 1, 35)) ||
	       (version >= VERSION(6, 2, 0) && version < VERSION(6, 3, 10));
}

void requirement_of_kernel(const char *release, const char *version, struct requirement *out)
{
	/* Debian's release hides the patch level, as in "6.1.0-18-amd64"; its version has it. */
	const char *debian = strstr(version, "Debian ");
	u32 number = parse_version(debian ? debian + strlen("Debian ") : release);

	if (number < VERSION(6, 1, 0))
		judge(out, "kernel", false, "Linux %s is too old; unspool needs 6.1.36 or later",
		      release);
	else if (can_freeze(number) && !getenv("UNSPOOL_ALLOW_UNSAFE_KERNEL"))
		judge(out, "kernel", false,
		      "Linux %s can freeze when BPF reads user memory; upgrade to 6.1.36, 6.3.10 or later, or set UNSPOOL_ALLOW_UNSAFE_KERNEL=1 if it has the fix d319f344561d",
		      release);
	else
		judge(out, "kernel", true, "Linux %s", release);
}

bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2] = { 0 };

	syscall(SYS_capget, &header, sets);
	return sets[capability / 32].effective >> capability % 32 & 1;
}

static void judge_privileges(struct requirement *out)
{
	if (has_capability(CAP_SYS_ADMIN) ||
	    (has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
		judge(out, "privileges", true, "enough to load BPF programs");
	else
		judge(out, "privileges", false,
		      "no privileges to load BPF programs; run as root (sudo), or with CAP_BPF and CAP_PERFMON (`unspool doctor` lists all capabilities)");
}

/* The kernel answers these arguments with EINVAL or E2BIG, so these errors are a filter's. */
static bool is_filtered(long number)
{
	return syscall(number, -1L, -1L, -1L, -1L, -1L) < 0 && (errno == ENOSYS || errno == EPERM);
}

/* Container runtimes build their default filter from the capabilities that a container has. */
static void judge_seccomp(struct requirement *out)
{
	static const struct {
		long number;
		const char *name, *remedy;
	} calls[] = {
		{ SYS_bpf, "bpf", "add CAP_SYS_ADMIN to the container" },
		{ SYS_perf_event_open, "perf_event_open",
		  "add both CAP_SYS_ADMIN and CAP_PERFMON to the container" },
		{ SYS_pidfd_open, "pidfd_open", "upgrade the container runtime" },
		{ SYS_openat2, "openat2", "upgrade the container runtime" },
	};

	if (prctl(PR_GET_SECCOMP) != SECCOMP_MODE_FILTER) {
		judge(out, "seccomp", true, "no filter");
		return;
	}
	judge(out, "seccomp", true, "the filter allows what sampling needs");
	for (size_t i = 0; i < ARRAY_SIZE(calls) && out->met; i++)
		if (is_filtered(calls[i].number))
			judge(out, "seccomp", false,
			      "a seccomp filter refuses the system call %s (%s); %s, or allow the call in its seccomp profile or the unit's SystemCallFilter",
			      calls[i].name, strerror(errno), calls[i].remedy);
}

static void judge_btf(struct requirement *out)
{
	if (access(BTF_PATH, R_OK) == 0)
		judge(out, "BTF", true, BTF_PATH);
	else
		judge(out, "BTF", false,
		      "the kernel has no BTF at " BTF_PATH
		      "; mount /sys, or boot a kernel with CONFIG_DEBUG_INFO_BTF=y");
}

/* Pids from the kernel are looked up in /proc, so both must be of one namespace. */
static void judge_proc(struct requirement *out)
{
	char self[16] = "";

	if (readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	    strtol(self, NULL, 10) == getpid())
		judge(out, "/proc", true, "of this pid namespace");
	else
		judge(out, "/proc", false,
		      "/proc is missing or belongs to another pid namespace; mount it again (unshare --mount-proc)");
}

void requirements_list(struct requirement out[REQUIREMENT_COUNT])
{
	struct utsname system;

	uname(&system);
	requirement_of_kernel(system.release, system.version, &out[0]);
	judge_privileges(&out[1]);
	judge_seccomp(&out[2]);
	judge_btf(&out[3]);
	judge_proc(&out[4]);
}

int requirements_check(void)
{
	struct requirement all[REQUIREMENT_COUNT];

	requirements_list(all);
	for (int i = 0; i < REQUIREMENT_COUNT; i++) {
		if (!all[i].met)
			return log_failure(-EPERM, "%s", all[i].text);
	}
	return 0;
}
