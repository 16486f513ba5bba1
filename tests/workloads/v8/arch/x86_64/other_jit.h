/* The code that stands for another JIT's. */
#pragma once

static const unsigned char calls_third_argument[] = {
	0x55,		  /* push rbp */
	0x48, 0x89, 0xe5, /* mov rbp, rsp */
	0xff, 0xd2,	  /* call rdx */
	0x5d,		  /* pop rbp */
	0xc3,		  /* ret */
};
