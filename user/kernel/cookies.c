#include "kernel/cookies.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

#include "kernel/features.h"
#include "kernel/image.h"
#include "kernel/kernel.h"

struct cookies cookies_of(const struct kernel *kernel, bool are_needed)
{
	return (struct cookies){ .are_ours = are_needed &&
					     features_lack_helper(BPF_FUNC_get_attach_cookie),
				 .map_fd = kernel_map(kernel, "cookies") };
}

static int load_giver(struct bpf_object *object, int map_fd, u64 cookie, int next_fd)
{
	int err = bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"),
					     &cookie, sizeof(cookie));

	err = err ?: bpf_map__reuse_fd(bpf_object__find_map_by_name(object, "cookies"), map_fd);
	err = err ?: bpf_object__load(object);
	return err
		       ?: bpf_map_update_elem(bpf_object__find_map_fd_by_name(object, "next"),
					      &(u32){ 0 }, &next_fd, BPF_ANY);
}

int cookies_prepare(struct cookies *cookies, const struct bpf_program **program, u64 *cookie)
{
	struct bpf_program *giver;
	struct bpf_object *object;
	int err;

	if (!cookies->are_ours)
		return 0;
	err = image_open_one(IMAGE_COOKIE_GIVERS, bpf_program__type(*program), &object, &giver);
	if (err)
		return err;
	vec_push(&cookies->givers, object);
	err = load_giver(object, cookies->map_fd, *cookie, bpf_program__fd(*program));
	if (!err) {
		*program = giver;
		*cookie = 0;
	}
	return err;
}

void cookies_deinit(struct cookies *cookies)
{
	vec_for_each(object, &cookies->givers)
		bpf_object__close(*object);
	vec_free(&cookies->givers);
}
