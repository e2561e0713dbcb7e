/* The hooks that people write by hand. */
#include <stdio.h>

__attribute__((no_instrument_function)) void __cyg_profile_func_enter(void *function, void *site) { printf(FORMAT, "Enter", site, function); }
__attribute__((no_instrument_function)) void __cyg_profile_func_exit(void *function, void *site) { printf(FORMAT, "Exit", site, function); }
