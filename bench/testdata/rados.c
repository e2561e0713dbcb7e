// Crashes inside Ceph's libraries, by handing them a bad argument.
#include <stddef.h>

int rados_create(void **cluster, const char *id);
int rados_conf_set(void *cluster, const char *option, const char *value);
int rados_conf_parse_argv(void *cluster, int argc, const char **argv);

int main(void) {
    void *cluster;
    const char *argv[] = {"rados", "--id", (const char *)16};
    rados_create(&cluster, NULL);
    return rados_conf_parse_argv(cluster, 3, argv);
}
