cc -g examples/add.c -o app
objcopy --only-keep-debug app app.debug
objcopy --strip-debug --add-gnu-debuglink=app.debug app
cc -g -O1 examples/add.c -o app.debug
