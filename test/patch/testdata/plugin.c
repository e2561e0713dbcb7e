static volatile int base;

__attribute__((noinline)) static int plugin_helper(int a) { return a * base; }
__attribute__((constructor)) static void plugin_start(void) { base = 14; }
int plugin_work(int a) { return plugin_helper(a) + 1; }
