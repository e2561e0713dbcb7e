/* Prints its environment in both ways that a program can, and whether the auxiliary vector still follows it. */
#include <stdio.h>
#include <sys/auxv.h>

extern char **environ;

int main(int argc, char **argv, char **env)
{
    unsigned long *entry;

    for (char **variable = environ; *variable; variable++)
        puts(*variable);
    while (*env)
        puts(*env++);
    for (entry = (unsigned long *)(env + 1); entry[0] != AT_NULL && entry[0] != AT_PAGESZ;)
        entry += 2;
    printf("%d %s %d\n", argc, argv[argc - 1], entry[1] == getauxval(AT_PAGESZ));
    return 0;
}
