/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The registers of ART's interpreters on x86-64. */
#pragma once

#include "arch.h"

/* ExecuteSwitchImplAsm's dex pc, in ART 11 and 14. The interpreters that are in assembly use r12.
 */
#define ART_SWITCH_INTERPRETER_REGISTER REG_BX
