#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define OWN __attribute__((noinline, noipa))

struct item {
    long key, value;
};

OWN long value_of(const struct item *item) { return item->value * 3; }
OWN long look_up(const struct item *item) { return value_of(item) + 1; }
OWN long descend(long depth) { return depth < 0 ? 0 : descend(depth + 1) ^ descend(depth + 2); }
OWN void give_up(int signal) { (void)signal; abort(); }

int main(int argc, char **argv)
{
    static char spare[1 << 16];

    if (strstr(argv[1], "handled")) {
        sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, NULL);
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = give_up, .sa_flags = SA_ONSTACK}, NULL);
    }
    if (strstr(argv[1], "overflow"))
        return (int)descend(argc) + 1;
    return (int)look_up(NULL) + 1;
}
