mkdir build board dumps
for name in null_write overflow; do cc -g examples/$name.c -o $name; done
dump dumps/1 ./null_write; dump dumps/2 ./null_write; dump dumps/3 ./overflow
cp null_write build/server; dump core.4182 build/server

coredumpctl() { [ "$1" = list ] || cat core.4182; }
