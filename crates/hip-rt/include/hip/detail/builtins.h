// What AMD's compiler has built in, and programs use without asking.
#pragma once

// Sleeps for units of 64 cycles.
#define __builtin_amdgcn_s_sleep(units) __nanosleep(64 * (units))
