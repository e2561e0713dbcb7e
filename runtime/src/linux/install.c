/* ---- backtrail_install, and installing on being preloaded ---- */

#include <sys/stat.h>

/* Calls what the handler may call. The first call of a function goes through the
 * loader, and the crash may be in the loader, or have ruined its data. */
BT_PRIVATE void bt_bind_functions(void)
{
    static char buffer[2];
    volatile size_t size = 1;
    volatile uintptr_t result;
    memset(buffer, 0, size);
    memcpy(buffer, buffer + 1, size);
    memmove(buffer, buffer + size, size);
    result = strlen(buffer + size) + (uintptr_t)time(NULL) + (uintptr_t)bt_probe(BT_PAGE);
#if BT_THREADS
    result = (uintptr_t)pthread_self();
#endif
    (void)result;
}

/* Indexes the program's tables now. Memory that the handler mapped might land at the very address that faulted. */
BT_PRIVATE void bt_prepare_program(void)
{
    bt_walk walk;
    bt_find_program();
    bt_start_walk(&walk, 0);
    bt_find_module(&walk, bt_lasting[0].inside);
}

/* Keeps the folder as an absolute path, since the program may move, and creates it if need be. */
BT_PRIVATE int bt_set_dump_folder(const char *folder)
{
    char path[sizeof bt_report.folder] = "";
    if (folder != NULL) {
        if (folder[0] != '/' && folder[0] != 0 && getcwd(path, sizeof path - 1) == NULL)
            return -1;
        if (strlen(path) + strlen(folder) + 3 > sizeof path)
            return errno = ENAMETOOLONG, -1;
        bt_append(bt_append(path + strlen(path), path[0] != 0 && path[1] != 0 ? "/" : ""), folder);
        if (path[0] != 0 && path[strlen(path) - 1] != '/')
            bt_append(path + strlen(path), "/");
    }
    bt_append(bt_report.folder, path);
    if (folder == NULL || mkdir(path, 0700) == 0)
        return 0;
    return errno == EEXIST ? access(path, W_OK | X_OK) : -1;
}

BT_PRIVATE void bt_take_signals(void)
{
    static int taken;
    struct sigaction ours;
    size_t i;
    if (!__sync_bool_compare_and_swap(&taken, 0, 1))
        return;
    memset(&ours, 0, sizeof ours);
    ours.sa_sigaction = bt_handle;
    sigfillset(&ours.sa_mask);
    for (i = 0; i < BT_COUNT(bt_signals); i++) {
        sigaction(bt_signals[i].number, NULL, &bt_chain[i].earlier);
        ours.sa_flags = SA_SIGINFO | SA_ONSTACK | (bt_chain[i].earlier.sa_flags & SA_RESTART);
        sigaction(bt_signals[i].number, &ours, NULL);
    }
}

BT_PRIVATE int bt_install(const char *dump_dir)
{
    bt_prepare_program();
    bt_bind_functions();
    bt_take_signals();
    return bt_protect_thread() | bt_set_dump_folder(dump_dir);
}

BT_PUBLIC int backtrail_install(const char *dump_dir)
{
    return bt_install(dump_dir);
}

#ifndef BACKTRAIL_AUTO_INSTALL
/* Reports whether LD_PRELOAD names the library that we are in. */
BT_PRIVATE int bt_is_preloaded(void)
{
    const char *list = getenv("LD_PRELOAD"), *name, *slash;
    bt_module_list modules;
    bt_walk walk;
    bt_start_walk(&walk, 0);
    if (list == NULL || !bt_in_code(&walk, BT_ADDRESS((uintptr_t)bt_install)) || walk.module.base == bt_process.program)
        return 0;
    name = bt_module_name(&walk, &modules);
    slash = strrchr(name, '/');
    return strstr(list, slash != NULL ? slash + 1 : name) != NULL;
}
#endif

BT_PRIVATE __attribute__((constructor)) void bt_on_load(void)
{
    int saved = errno, trusted = getuid() == geteuid() && getgid() == getegid();
    const char *folder = trusted ? getenv("BACKTRAIL_DUMP_DIR") : NULL;
    bt_find_program();
    if ((uintptr_t)environ > (uintptr_t)&saved)
        bt_process.environment = (uintptr_t)environ;
#ifndef BACKTRAIL_AUTO_INSTALL
    if (bt_is_preloaded())
#endif
        bt_install(folder != NULL && folder[0] != 0 ? folder : NULL);
    errno = saved;
}
