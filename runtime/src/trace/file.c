/* ---- Chunks that are parts of the file named by BACKTRAIL_TRACE ---- */

/* Marks the programs that this one executes, so that they add to its trace. */
#define BTT_RUN_VARIABLE "BACKTRAIL_TRACE_RUN"
#define BTT_LARGEST_CHUNK (256 * 1024)
/* Out of the way of programs that count on getting the lowest descriptor. */
#define BTT_HIGH_DESCRIPTOR 500

static struct {
    char path[BTT_PATH_MAX];
    int fd;
    dev_t device;
    ino_t inode;
} btt_file;

BTT_COLD int btt_is_our_file(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && status.st_dev == btt_file.device && status.st_ino == btt_file.inode;
}

BTT_COLD int btt_open_high(const char *path, int flags)
{
    int fd = open(path, flags | O_RDWR | O_CLOEXEC, 0666), high = fcntl(fd, F_DUPFD_CLOEXEC, BTT_HIGH_DESCRIPTOR);

    if (fd < 0 || high < 0)
        return fd;
    close(fd);
    return high;
}

/* Maps a stretch of the file. Writing zeros first makes a full disk an error now
 * and not a SIGBUS later, and the limit is checked since passing it is a signal. */
BTT_COLD void *btt_map_file(uint64_t offset, size_t size, int fresh)
{
    static char zeros[16 * 1024];
    size_t done = 0, into = (size_t)offset & ((size_t)getpagesize() - 1);
    uint64_t end = offset + size;
    struct rlimit limit;
    char *memory;

    if ((off_t)end < 0 || (uint64_t)(off_t)end != end || getrlimit(RLIMIT_FSIZE, &limit) != 0 || end > limit.rlim_cur)
        return NULL;
    while (fresh && done < size) {
        size_t part = size - done < sizeof zeros ? size - done : sizeof zeros;
        ssize_t written = pwrite(btt_file.fd, zeros, part, (off_t)(offset + done));

        if (written <= 0)
            return NULL;
        done += (size_t)written;
    }
    memory = (char *)mmap(NULL, into + size, PROT_READ | PROT_WRITE, MAP_SHARED, btt_file.fd, (off_t)(offset - into));
    return memory == MAP_FAILED ? NULL : memory + into;
}

BTT_COLD struct btt_chunk *btt_file_take(uint32_t size)
{
    struct btt_chunk *chunk = NULL;

    if (!btt_is_our_file(btt_file.fd)) /* The program closed every descriptor. */
        btt_file.fd = btt_open_high(btt_file.path, 0);
    if (btt_is_our_file(btt_file.fd)) {
        uint64_t block = btt_add_to_word(&btt.header->blocks, size / BTT_BLOCK);

        chunk = (struct btt_chunk *)btt_map_file(block * BTT_BLOCK, size, 1);
    }
    if (chunk)
        chunk->size = BT_LITTLE32(size);
    else
        btt_fail(BTT_FLAG_WRITE_FAILED);
    return chunk;
}

BTT_COLD void btt_file_release(struct btt_chunk *chunk)
{
    size_t into = (uintptr_t)chunk & ((size_t)getpagesize() - 1);

    munmap((char *)chunk - into, into + BT_LITTLE32(chunk->size));
}

BTT_COLD struct btt_header *btt_open_header(const char *path, int flags)
{
    struct stat status;

    btt_file.fd = btt_open_high(path, flags);
    if (fstat(btt_file.fd, &status) != 0 || (!flags && status.st_size < BTT_BLOCK))
        return NULL;
    btt_file.device = status.st_dev;
    btt_file.inode = status.st_ino;
    return (struct btt_header *)btt_map_file(0, BTT_BLOCK, flags != 0);
}

BTT_COLD void btt_spell_token(char text[9], uint32_t token)
{
    int i;

    for (i = 0; i < 8; i++, token >>= 4)
        text[i] = (char)('a' + (token & 15));
    text[8] = '\0';
}

/* Returns the header of the trace that an ancestor of this process began. */
BTT_COLD struct btt_header *btt_join_file(void)
{
    const char *run = getenv(BTT_RUN_VARIABLE);
    struct btt_header *header = run ? btt_open_header(btt_file.path, 0) : NULL;
    char token[9];

    if (header) {
        btt_spell_token(token, header->token);
        if (BT_LITTLE32(header->version) <= BTT_VERSION_WITH_GAPS && strcmp(run, token) == 0)
            return header;
        munmap(header, BTT_BLOCK);
    }
    if (run)
        close(btt_file.fd);
    return NULL;
}

/* Replaces an earlier trace only once the new one has its header. */
BTT_COLD struct btt_header *btt_create_file(void)
{
    static char temporary[BTT_PATH_MAX + 16];
    uint32_t token = (uint32_t)btt_nanoseconds() ^ (uint32_t)getpid() << 16;
    size_t length = strlen(btt_file.path);
    struct btt_header *header;

    memcpy(temporary, btt_file.path, length);
    temporary[length] = '.';
    btt_spell_token(temporary + length + 1, token);
    header = btt_open_header(temporary, O_CREAT | O_EXCL);
    if (header) {
        memcpy(header->magic, BTT_MAGIC, sizeof header->magic);
        header->version = BT_LITTLE32(BTT_VERSION);
        header->blocks = BT_LITTLE32(1);
        header->token = token;
        if (rename(temporary, btt_file.path) == 0) {
            setenv("BACKTRAIL_TRACE", btt_file.path, 1);
            setenv(BTT_RUN_VARIABLE, temporary + length + 1, 1);
            return header;
        }
    }
    if (btt_file.fd >= 0) {
        close(btt_file.fd);
        unlink(temporary);
    }
    return NULL;
}

/* Writes path so that it holds after a chdir, and reports whether it fits. */
BTT_COLD int btt_absolute(char to[BTT_PATH_MAX], const char *path)
{
    size_t length = 0, size = strlen(path) + 1;

    if (path[0] != '/' && getcwd(to, BTT_PATH_MAX)) {
        length = strlen(to);
        to[length++] = '/';
    }
    if (length + size > BTT_PATH_MAX)
        return 0;
    memcpy(to + length, path, size);
    return 1;
}

BTT_COLD void btt_open_file(const char *path)
{
    static const char complaint[] = "backtrail: cannot write the file that BACKTRAIL_TRACE names, so no call is recorded\n";
    struct stat status;
    int usable = stat(path, &status) == 0 ? S_ISREG(status.st_mode) && realpath(path, btt_file.path)
                                          : btt_absolute(btt_file.path, path);

    /* A child that runs as another user must not replace the trace that it cannot add to. */
    if (usable && !(btt.header = btt_join_file()) && !(getenv(BTT_RUN_VARIABLE) && access(btt_file.path, W_OK) != 0 && errno == EACCES))
        btt.header = btt_create_file();
    if (!btt.header)
        syscall(SYS_write, STDERR_FILENO, complaint, sizeof complaint - 1);
}
