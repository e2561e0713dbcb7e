/* Preloaded into debuginfod, which has no option to listen on loopback alone. */
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int fd, const struct sockaddr *address, socklen_t size) {
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_addr.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}};
    int off = 0;

    v4.sin_port = v6.sin6_port = ((const struct sockaddr_in *)address)->sin_port;
    if (address->sa_family == AF_INET)
        return syscall(SYS_bind, fd, &v4, sizeof v4);
    if (address->sa_family != AF_INET6)
        return syscall(SYS_bind, fd, address, size);
    setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    return syscall(SYS_bind, fd, &v6, sizeof v6);
}
