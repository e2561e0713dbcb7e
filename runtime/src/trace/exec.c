/* ---- Children that the recorder cannot follow ----
 *
 * Where it can watch them with ptrace, it gives back our variables to a child that is started without. Where it
 * cannot, only the parent knows of that child. So each way to start one is wrapped, to tell the recorder. */

#if defined(__GLIBC__) && !defined(__UCLIBC__)

#include <spawn.h>
#include <stdarg.h>

BTT_COLD int btt_has_variable(char *const *environment, const char *name, const char *part)
{
    for (; environment && *environment; environment++) {
        if (strncmp(*environment, name, strlen(name)) == 0 && strstr(*environment, part))
            return 1;
    }
    return 0;
}

/* The child's ID is 0 if it is not known. This may run between vfork and exec. */
BTT_COLD void btt_note_child(const char *program, char *const *environment, pid_t child)
{
    int error = errno;
    struct btt_request *request;
    struct btt_arena *arena;

    if (btt_start.state == BTT_UNREAD || btt_start.state == BTT_UNWANTED || btt_start.path || !program ||
        (btt_has_variable(environment, "BACKTRAIL_RECORDER=", "") && btt_has_variable(environment, "LD_PRELOAD=", "backtrail-hooks-")))
        return;
    if ((arena = btt_attach_arena(btt_start.arena_id)) != NULL) {
        /* A search of PATH tries many that are not there. */
        if (!arena->watching && (!strchr(program, '/') || access(program, X_OK) == 0) && (request = btt_new_request(NULL)) != NULL) {
            request->pid = (uint32_t)child;
            memcpy(request->path, program, strnlen(program, sizeof request->path - 1));
            btt_ask(arena, request, BTT_UNFOLLOWED);
            shmdt(request);
        }
        shmdt(arena);
    }
    errno = error;
}

/* An older posix_spawn, which some C libraries would give to dlsym, behaves differently. */
BTT_COLD void *btt_next_starter(const char *name)
{
    void *function = strstr(name, "spawn") ? dlvsym(RTLD_NEXT, name, "GLIBC_2.15") : NULL;

    if (function)
        return function;
    function = dlsym(RTLD_NEXT, name);
    dlerror();
    return function;
}

/* The next definition is found at the start, since dlsym is not safe after a fork. */
#define BTT_WRAP(type, name, parameters, arguments, program, environment, child)   \
    static type (*btt_next_##name) parameters;                                     \
    __attribute__((constructor)) BT_PRIVATE void btt_find_##name(void)             \
    {                                                                              \
        *(void **)&btt_next_##name = btt_next_starter(#name);                      \
    }                                                                              \
    BT_PRIVATE type btt_own_##name parameters                                      \
    {                                                                              \
        if (!btt_next_##name)                                                      \
            btt_find_##name();                                                     \
        btt_note_child(program, environment, child);                               \
        return btt_next_##name arguments;                                          \
    }                                                                              \
    BT_PUBLIC type name parameters { return btt_own_##name arguments; }

#define BTT_SPAWN_PARAMETERS \
    (pid_t *id, const char *path, const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *how, char *const argv[], char *const envp[])

BTT_WRAP(int, execve, (const char *path, char *const argv[], char *const envp[]), (path, argv, envp), path, envp, getpid())
BTT_WRAP(int, execvpe, (const char *path, char *const argv[], char *const envp[]), (path, argv, envp), path, envp, getpid())
BTT_WRAP(int, execv, (const char *path, char *const argv[]), (path, argv), path, environ, getpid())
BTT_WRAP(int, execvp, (const char *path, char *const argv[]), (path, argv), path, environ, getpid())
BTT_WRAP(int, fexecve, (int file, char *const argv[], char *const envp[]), (file, argv, envp), argv[0], envp, getpid())
BTT_WRAP(int, posix_spawn, BTT_SPAWN_PARAMETERS, (id, path, actions, how, argv, envp), path, envp, 0)
BTT_WRAP(int, posix_spawnp, BTT_SPAWN_PARAMETERS, (id, path, actions, how, argv, envp), path, envp, 0)
BTT_WRAP(int, system, (const char *command), (command), "/bin/sh", environ, 0)
BTT_WRAP(FILE *, popen, (const char *command, const char *mode), (command, mode), "/bin/sh", environ, 0)

/* Makes an array of a list of arguments, and leaves the list just after its end. */
#define BTT_WRAP_LIST(name, call)                                                  \
    BT_PUBLIC int name(const char *path, const char *first, ...)                   \
    {                                                                              \
        size_t count = 1, i;                                                       \
        char **argv;                                                               \
        va_list list;                                                              \
        int result;                                                                \
                                                                                   \
        for (va_start(list, first); va_arg(list, char *);)                         \
            count++;                                                               \
        va_end(list);                                                              \
        argv = (char **)__builtin_alloca((count + 1) * sizeof *argv);              \
        argv[0] = (char *)first;                                                   \
        for (va_start(list, first), i = 1; i <= count; i++)                        \
            argv[i] = va_arg(list, char *);                                        \
        result = call;                                                             \
        va_end(list);                                                              \
        return result;                                                             \
    }

/* These call our own definitions, and never one that the program has. */
BTT_WRAP_LIST(execl, btt_own_execv(path, argv))
BTT_WRAP_LIST(execlp, btt_own_execvp(path, argv))
BTT_WRAP_LIST(execle, btt_own_execve(path, argv, va_arg(list, char **)))

#endif
