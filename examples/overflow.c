/* A strcpy that runs over its buffer and smashes the stack. */
#include <stdio.h>
#include <string.h>

__attribute__((noinline)) int parse_header(const char *line)
{
    char name[16];
    strcpy(name, line);
    return (int)strcspn(name, ":");
}

__attribute__((noinline)) int parse_request(const char *line)
{
    return parse_header(line) + 1;
}

__attribute__((noinline)) int serve(const char *line)
{
    int length = parse_request(line);
    printf("the name is %d bytes long\n", length);
    return length;
}

__attribute__((noinline)) int accept_client(int client, const char *line)
{
    char greeting[64];
    snprintf(greeting, sizeof greeting, "client %d", client);
    puts(greeting);
    return serve(line) + client;
}

int main(int argc, char **argv)
{
    accept_client(1, "Host: a");
    accept_client(2, argc > 1 ? argv[1] : "X-Forwarded-For-The-Original-Client-Address-And-Port-Number: 192.0.2.1");
    return 0;
}
