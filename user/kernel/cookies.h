/* Gives a script's programs their cookies where the kernel cannot: see bpf/dispatch/cookie.c. */
#pragma once

#include "base/vec.h"

struct bpf_object;
struct bpf_program;

/* When it is all zero, the kernel gives the cookies. */
struct cookies {
	bool are_ours;
	int map_fd; /* borrowed: kernel_cookie_map() */
	VEC(struct bpf_object *) givers;
};

/*
 * Call it before `*program` is attached with `*cookie`. It may replace them with a program that
 * gives the cookie and with 0. That program works until cookies_deinit().
 */
int cookies_prepare(struct cookies *cookies, const struct bpf_program **program, u64 *cookie);
void cookies_deinit(struct cookies *cookies);
