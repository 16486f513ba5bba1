/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What both halves of the hook for C++ know of the Itanium ABI's exceptions. */
#pragma once

/* An _Unwind_Exception begins with eight letters for its vendor and language, read as a number. */
#define CXX_CLASS_GNU 0x474e5543432b2b00ULL  /* "GNUCC++\0" */
#define CXX_CLASS_LLVM 0x434c4e47432b2b00ULL /* "CLNGC++\0" */
#define CXX_CLASS_DEPENDENT 1 /* added to those in what std::rethrow_exception() throws */

/* The `data` of a FRAME_CLASS says what its address is of. */
enum cxx_class_place {
	CXX_AT_NAME,
	CXX_AT_POINTER_TO_NAME,
};
