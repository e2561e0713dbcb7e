/* Holds secrets in memory and in the environment, and text that a terminal or a browser might obey. */
#include <stdlib.h>
#include <string.h>

struct login { char password[16]; int tries; };

void a_name_that_a_test_replaces_(struct login login, const char *typed, char **envp)
{
    char markup[] = "</script><script>alert(1)</script><!-- \033[2J \xe2\x80\xae";
    char *inherited = getenv("TOKEN"), *first = envp[0], *later, *tail, *argument = envp[-2];
    setenv("LATER", "environment-secret-two", 1);
    later = getenv("LATER");
    tail = strchr(inherited, '-') + 1;
    tail[-1] = 0;
    struct { char *inside; } holder = {inherited};
#line 1 "<b>\033]0;title\007.c"
    *(volatile int *)0 = login.tries;
}

int main(int argc, char **argv, char **envp)
{
    struct login login = {"memory-secret", 3};
    a_name_that_a_test_replaces_(login, "typed-secret", envp);
    return 0;
}
