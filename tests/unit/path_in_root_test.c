/* The lookup for kernels without openat2() must find what the kernel's own does. */
#include "os/path_in_root.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "unit.h"

static const struct {
	const char *path, *target;
} links[] = {
	{ "a/up", "../../../.." },	{ "a/absolute", "/a/b" }, { "a/b/near", "../file" },
	{ "a/outside", "/etc/passwd" }, { "loop", "loop" },	  { "a/dangling", "none" },
};

static const char *const parts[] = { "a",    "b",	 "..",	 ".",	    "",
				     "file", "up",	 "near", "outside", "absolute",
				     "loop", "dangling", "etc" };

static int make_tree(const char *folder)
{
	int root = open(folder, O_PATH | O_DIRECTORY);

	assert_int_equal(mkdirat(root, "a", 0700) | mkdirat(root, "a/b", 0700), 0);
	for (const char *const *file = (const char *[]){ "file", "a/file", "a/b/file", NULL };
	     *file; file++)
		assert_int_equal(mknodat(root, *file, S_IFREG | 0600, 0), 0);
	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		assert_int_equal(symlinkat(links[i].target, root, links[i].path), 0);
	return root;
}

/* The inode of the regular file that was opened, or 0. */
static u64 file_found(int opened)
{
	AUTO_CLOSE int fd = opened;
	struct stat status;

	return fd >= 0 && !fstat(fd, &status) && S_ISREG(status.st_mode) ? status.st_ino : 0;
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int kind UNUSED,
			struct FTW *place UNUSED)
{
	return remove(path);
}

TEST(random_paths_lead_where_the_kernel_leads_them)
{
	char folder[] = "/tmp/unspool-root-XXXXXX";
	AUTO_CLOSE int root = make_tree(mkdtemp(folder));
	u64 seed = 1, found = 0;

	for (int round = 0; round < 20000; round++) {
		char path[128] = "";
		u64 expected;

		for (u64 left = 1 + random_below(&seed, 5); left--;)
			snprintf(path + strlen(path), sizeof(path) - strlen(path), "/%s",
				 parts[random_below(&seed, ARRAY_SIZE(parts))]);
		expected = file_found(path_open_in_root(root, path));
		if (file_found(path_open_in_root_by_steps(root, path)) != expected)
			fail_msg("%s", path);
		found += expected != 0;
	}
	assert_true(found > 300);
	assert_int_equal(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_paths_lead_where_the_kernel_leads_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
