/* peak FILE COMMAND...: runs a command, adds its peak resident kibibytes to a file, and passes its status on. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    struct rusage usage;
    int status;
    FILE *log;
    if (argc < 3) return 2;
    if (fork() == 0) return execvp(argv[2], argv + 2);
    if (wait3(&status, 0, &usage) < 0 || !(log = fopen(argv[1], "a"))) return 2;
    fprintf(log, "%ld\n", usage.ru_maxrss);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
